package render

import "time"

// An item is one event as a chat shows it: a card if it has an author, and otherwise a line. Its texts are clean, but not
// escaped, and its URLs are safe.
type item struct {
	author     *account
	paragraphs []paragraph
	pictures   []picture
	thumbnail  string    // of a link card
	url        string    // the record's page, or empty
	time       time.Time // zero if unknown
	summary    string    // a card in one line, for a notification
	color      int
}

// These are the colours of an item's edge, as 0xRRGGBB.
const (
	blue  = 0x1185fe
	grey  = 0x8b98a5
	green = 0x2eb67d
	amber = 0xecb22e
	red   = 0xe01e5a
)

type account struct {
	name    string // as its owner typed it; may be empty
	handle  string // verified; may be empty
	did     string // shortened if it is very long
	profile string // may be empty
	avatar  string // may be empty
}

type picture struct {
	url, alt string
	webP     bool
}

type paragraph struct {
	style style
	spans []span
}

type style uint8

const (
	styleText  style = iota
	styleQuote       // one line
	styleCode        // one span of JSON, which has no backquote
)

// A span is text, or a link. A link shows its whole URL, unless it has a label. Labels are never a stranger's free text.
type span struct {
	text       string
	bold       bool
	url, label string
}

func text(s string) span { return span{text: s} }

func bold(s string) span { return span{text: s, bold: true} }

// link is plain text if there is no URL.
func link(label, url string) span {
	if url == "" {
		return text(label)
	}
	return span{url: url, label: label}
}

func line(color int, spans ...span) item {
	return item{color: color, paragraphs: []paragraph{{spans: spans}}}
}

func (it *item) add(s style, spans ...span) {
	if len(spans) > 0 {
		it.paragraphs = append(it.paragraphs, paragraph{s, spans})
	}
}

// id is the handle with its @, or else the DID.
func (a account) id() string {
	if a.handle == "" {
		return a.did
	}
	return "@" + a.handle
}

// title names the account in plain text. The handle is always there, because anyone can take any name.
func (a account) title() string {
	if a.name == "" {
		return a.id()
	}
	return a.name + " (" + a.id() + ")"
}

func (a account) spans() []span {
	if a.name == "" {
		return []span{link(a.id(), a.profile)}
	}
	return []span{bold(a.name), text(" "), link(a.id(), a.profile)}
}
