package match

import "github.com/hookd/hookd/internal/atproto/dagcbor"

// maxListed is how many of a record's links, and of its languages, are looked at.
const maxListed = 1_000

// embeds is a set of the things that a post may embed, in the order of embedNames.
type embeds uint8

const (
	embedImage embeds = 1 << iota
	embedVideo
	embedLink
	embedQuote
)

var embedNames = [...]string{"image", "video", "link", "quote"}

var embedsByType = map[string]embeds{
	"app.bsky.embed.images":          embedImage,
	"app.bsky.embed.gallery":         embedImage, // the only type of item that its lexicon has
	"app.bsky.embed.video":           embedVideo,
	"app.bsky.embed.external":        embedLink,
	"app.bsky.embed.record":          embedQuote,
	"app.bsky.embed.recordWithMedia": embedQuote,
}

// A textField is a part of a record in which keywords may be looked for.
type textField int

const (
	fieldText textField = iota
	fieldAlt
	fieldCard
	fieldOther // every string that is in none of those
	textFieldCount
)

// anyField is in the place of fieldOther, which can only be asked for along with the rest.
const anyField = "any"

var keywordFieldNames = [textFieldCount]string{"text", "alt", "card", anyField}

// postContent is what keywordFields, domains, langs and embeds look at. It has a scan of its own, so
// that filters without those fields do not pay for it. The slices alias the record's bytes.
type postContent struct {
	texts  [textFieldCount][][]byte // none for fieldText, which content has
	links  [][]byte
	langs  [][]byte
	embeds embeds
}

func (p *postContent) reset() {
	for i := range p.texts {
		p.texts[i] = emptied(p.texts[i])
	}
	p.links, p.langs, p.embeds = emptied(p.links), emptied(p.langs), 0
}

// postPlace is the position of that scan in a record.
type postPlace uint8

const (
	inOther postPlace = iota
	inTop
	inText
	inLangs
	inFacets
	inFeatures
	inLink
	inEmbed
	inEmbedType
	inImages
	inAlt
	inCard
	inCardText
)

// field follows the app.bsky lexicons.
func (p postPlace) field(key []byte) postPlace {
	switch p {
	case inTop:
		switch string(key) {
		case "text":
			return inText
		case "langs":
			return inLangs
		case "facets", "descriptionFacets": // the second in lists, feeds and starter packs
			return inFacets
		case "embed":
			return inEmbed
		}
	case inEmbed:
		switch string(key) {
		case "$type":
			return inEmbedType
		case "media": // beside a quote
			return inEmbed
		case "images", "items": // the second in a gallery
			return inImages
		case "alt": // of a video
			return inAlt
		case "external":
			return inCard
		}
	}
	switch {
	case p == inFacets && string(key) == "features":
		return inFeatures
	case (p == inFeatures || p == inCard) && string(key) == "uri":
		return inLink
	case p == inImages && string(key) == "alt":
		return inAlt
	case p == inCard && (string(key) == "title" || string(key) == "description"):
		return inCardText
	}
	return inOther
}

// element leaves the elements of the lexicons' lists in the place of their list.
func (p postPlace) element() postPlace {
	if p == inLangs || p == inFacets || p == inFeatures || p == inImages {
		return p
	}
	return inOther
}

// scan reads one value, and reports whether it is worth going on.
func (p *postContent) scan(s *dagcbor.Scanner, at postPlace, depth int) bool {
	if depth > maxDepth {
		return false
	}
	switch s.Peek() {
	case dagcbor.TypeMap:
		for range s.Map() {
			if !p.scan(s, at.field(s.Text()), depth+1) {
				return false
			}
		}
	case dagcbor.TypeArray:
		for range s.Array() {
			if !p.scan(s, at.element(), depth+1) {
				return false
			}
		}
	case dagcbor.TypeText:
		if text := s.Text(); len(text) > 0 && at != inText {
			p.noteString(text, at)
		}
	default:
		s.Skip()
	}
	return s.Err() == nil
}

func (p *postContent) noteString(s []byte, at postPlace) {
	field := fieldOther
	switch {
	case at == inAlt:
		field = fieldAlt
	case at == inCardText:
		field = fieldCard
	case at == inEmbedType:
		p.embeds |= embedsByType[string(s)]
	case at == inLink && len(p.links) < maxListed:
		p.links = append(p.links, s)
	case at == inLangs && len(p.langs) < maxListed:
		p.langs = append(p.langs, s)
	}
	p.texts[field] = append(p.texts[field], s)
}
