package render

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf16"
)

const (
	discordEmbeds      = 10
	discordDescription = 4096 // characters in one embed's
	discordCharacters  = 6000 // in all the embeds of a message

	// discordBytes is not documented. Discord is reported to answer 500 once a message is stored as about 10,000 bytes.
	discordBytes = 9000
)

// Everything is in embeds, because Discord neither pings anyone nor previews a link for what is in one.
type discordMessage struct {
	Embeds          []discordEmbed `json:"embeds"`
	AllowedMentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
}

type discordEmbed struct {
	Author      discordAuthor `json:"author,omitzero"`
	Description string        `json:"description,omitempty"`
	URL         string        `json:"url,omitempty"`
	Color       int           `json:"color,omitempty"`
	Timestamp   time.Time     `json:"timestamp,omitzero"`
	Image       discordImage  `json:"image,omitzero"`
	Thumbnail   discordImage  `json:"thumbnail,omitzero"`
}

// Discord reads no markup in an author's name.
type discordAuthor struct {
	Name    string `json:"name"`
	URL     string `json:"url,omitempty"`
	IconURL string `json:"icon_url,omitempty"`
}

type discordImage struct {
	URL string `json:"url"`
}

var (
	// discordSyntax finds each character that can start or end markup, a mention, an emoji's name, a link or a list.
	discordSyntax = regexp.MustCompile("[\\\\*_~`|<>\\[\\]#@:+-]")
	discordNumber = regexp.MustCompile(`(?m)^( *[0-9]+)\.`)

	// Escapes do not work in a link's label, so one with any other character is shown as text.
	discordLabel = regexp.MustCompile(`^(did:plc:)?[A-Za-z0-9][A-Za-z0-9 .-]*$`)
)

func encodeDiscord(items []item) (body []byte, fits bool) {
	var m discordMessage
	urls, repeated := map[string]bool{}, false
	for i, it := range items {
		description := discordMarkup(it)
		if i > 0 && it.author == nil && items[i-1].author == nil && it.color == items[i-1].color {
			m.Embeds[len(m.Embeds)-1].Description += "\n" + description
			continue
		}
		embed := discordEmbed{Description: description, URL: it.url, Color: it.color, Timestamp: it.time.Truncate(time.Second), Thumbnail: discordImage{it.thumbnail}}
		if a := it.author; a != nil {
			embed.Author = discordAuthor{massMentions.Replace(a.title()), a.profile, a.avatar}
		}
		// Of the embeds that have one URL, Discord shows only the first, with the pictures of them all.
		repeated, urls[it.url] = repeated || it.url != "" && urls[it.url], true
		m.Embeds = append(m.Embeds, embed)
		for n, p := range it.pictures {
			if n > 0 {
				m.Embeds = append(m.Embeds, discordEmbed{URL: it.url})
			}
			m.Embeds[len(m.Embeds)-1].Image.URL = p.url
		}
	}
	body = marshal(m)
	return body, !repeated && len(body) <= discordBytes && m.withinLimits()
}

func (m discordMessage) withinLimits() bool {
	total := 0
	for _, embed := range m.Embeds {
		description := characters(embed.Description)
		if description > discordDescription {
			return false
		}
		total += description + characters(embed.Author.Name)
	}
	return total <= discordCharacters && len(m.Embeds) <= discordEmbeds
}

// characters counts as JavaScript does, which is never less than any other way.
func characters(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

func discordMarkup(it item) string {
	paragraphs := it.paragraphs
	if it.url != "" {
		paragraphs = append(paragraphs[:len(paragraphs):len(paragraphs)], paragraph{spans: []span{link("Open on Bluesky", it.url)}})
	}
	var b strings.Builder
	for i, p := range paragraphs {
		switch {
		case i > 0 && p.style == styleText && paragraphs[i-1].style != styleCode:
			b.WriteString("\n\n")
		case i > 0:
			b.WriteString("\n")
		}
		switch p.style {
		case styleCode:
			b.WriteString("```json\n" + massMentions.Replace(p.spans[0].text) + "\n```")
			continue
		case styleQuote:
			b.WriteString("> ")
		}
		for _, s := range p.spans {
			b.WriteString(discordSpan(s))
		}
	}
	return b.String()
}

func discordSpan(s span) string {
	// Discord does not make a link of a label that begins with @everyone or @here, as a handle may.
	label, isHandle := strings.CutPrefix(s.label, "@")
	switch {
	case s.bold:
		return "**" + discordEscape(s.text) + "**"
	case s.url == "":
		return discordEscape(s.text)
	case s.label == "":
		return "<" + s.url + ">"
	case !discordLabel.MatchString(label):
		return discordEscape(s.label)
	case isHandle && massMentions.Replace(s.label) != s.label:
		return `\@[` + label + "](" + s.url + ")"
	}
	return "[" + s.label + "](" + s.url + ")"
}

func discordEscape(s string) string {
	return discordNumber.ReplaceAllString(discordSyntax.ReplaceAllString(massMentions.Replace(s), `\$0`), `$1\.`)
}
