package render

import (
	"fmt"
	"slices"
	"strings"
)

const (
	slackBlocks = 50

	// slackBytes is not documented. Slack is reported to refuse blocks of about 13,000 characters in all.
	slackBytes = 12_000
)

// A stranger's text goes only into rich text and plain text, which Slack shows as they are.
type slackMessage struct {
	Text        string       `json:"text"` // for notifications
	Mrkdwn      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

// A slackBlock is a block, or an element of one.
type slackBlock struct {
	Type     string       `json:"type"`
	Elements []slackBlock `json:"elements,omitempty"`
	Text     string       `json:"text,omitempty"`
	URL      string       `json:"url,omitempty"`
	ImageURL string       `json:"image_url,omitempty"`
	AltText  string       `json:"alt_text,omitempty"`
	Emoji    *bool        `json:"emoji,omitempty"`
	Verbatim bool         `json:"verbatim,omitempty"`
	Style    slackStyle   `json:"style,omitzero"`
}

type slackStyle struct {
	Bold bool `json:"bold"`
}

var (
	slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackSections = [...]string{styleText: "rich_text_section", styleQuote: "rich_text_quote", styleCode: "rich_text_preformatted"}
)

func encodeSlack(items []item) (body []byte, fits bool) {
	summary := items[0].summary
	if summary == "" {
		summary = oneLine(plain(items[0].paragraphs[0].spans), maxExcerpt)
	}
	if len(items) > 1 {
		summary += fmt.Sprintf(" (and %d more)", len(items)-1)
	}
	m := slackMessage{Text: slackEntities.Replace(massMentions.Replace(summary))}
	for i, it := range items {
		if i > 0 && (it.author != nil || items[i-1].author != nil) {
			m.Blocks = append(m.Blocks, slackBlock{Type: "divider"})
		}
		m.Blocks = append(m.Blocks, slackItem(it)...)
	}
	body = marshal(m)
	return body, len(m.Blocks) <= slackBlocks && len(body) <= slackBytes
}

func slackItem(it item) (blocks []slackBlock) {
	if it.author != nil {
		blocks = append(blocks, slackAuthor(*it.author))
	}
	paragraphs := it.paragraphs
	var images []slackBlock
	for _, p := range it.pictures {
		if p.webP { // Slack refuses the whole message for one.
			paragraphs = append(slices.Clip(paragraphs), paragraph{spans: []span{text("🖼️ "), link("See a picture", it.url)}})
		} else {
			images = append(images, slackBlock{Type: "image", ImageURL: p.url, AltText: massMentions.Replace(p.alt)})
		}
	}
	if len(paragraphs) > 0 {
		blocks = append(blocks, slackRichText(paragraphs))
	}
	blocks = append(blocks, images...)

	var footer []string
	if it.url != "" {
		footer = append(footer, "<"+it.url+"|Open on Bluesky>")
	}
	if !it.time.IsZero() {
		footer = append(footer, fmt.Sprintf("<!date^%d^{date_short_pretty} at {time}|%s>", it.time.Unix(), it.time.Format("2 Jan 2006 15:04 UTC")))
	}
	if len(footer) > 0 {
		blocks = append(blocks, slackBlock{Type: "context", Elements: []slackBlock{slackMarkup(strings.Join(footer, " · "))}})
	}
	return blocks
}

// slackMarkup is only for hookd's own words, handles and bsky.app's URLs.
func slackMarkup(markup string) slackBlock {
	return slackBlock{Type: "mrkdwn", Text: markup, Verbatim: true}
}

func slackAuthor(a account) slackBlock {
	plainText := func(s string) slackBlock {
		return slackBlock{Type: "plain_text", Text: slackEntities.Replace(massMentions.Replace(s)), Emoji: new(false)}
	}
	var elements []slackBlock
	if a.avatar != "" {
		elements = append(elements, slackBlock{Type: "image", ImageURL: a.avatar, AltText: "Avatar"})
	}
	if a.name != "" {
		elements = append(elements, plainText(a.name))
	}
	if a.handle != "" && a.profile != "" {
		elements = append(elements, slackMarkup("<"+a.profile+"|"+massMentions.Replace(a.id())+">"))
	} else {
		elements = append(elements, plainText(a.id()))
	}
	return slackBlock{Type: "context", Elements: elements}
}

// slackRichText joins neighbours of one style, so that a link card is one quote.
func slackRichText(paragraphs []paragraph) slackBlock {
	var sections []slackBlock
	for i, p := range paragraphs {
		spans := p.spans
		switch {
		case i == 0 || p.style != paragraphs[i-1].style:
			sections = append(sections, slackBlock{Type: slackSections[p.style]})
		case p.style == styleQuote:
			spans = append([]span{text("\n")}, spans...)
		default:
			spans = append([]span{text("\n\n")}, spans...)
		}
		section := &sections[len(sections)-1]
		for _, s := range spans {
			element := slackBlock{Type: "text", Text: massMentions.Replace(s.text), Style: slackStyle{s.bold}}
			if s.url != "" {
				element = slackBlock{Type: "link", URL: s.url, Text: massMentions.Replace(s.label)}
			}
			section.Elements = append(section.Elements, element)
		}
	}
	return slackBlock{Type: "rich_text", Elements: sections}
}
