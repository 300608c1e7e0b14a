package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/net/idna"
)

const (
	maxURL    = 1500 // bytes; Discord takes 2,048 and Slack 3,000
	maxFacets = 200
	ellipsis  = "…"
)

var (
	blankLines = regexp.MustCompile(`\n[ \n]*\n`)
	bareURL    = regexp.MustCompile(`https?://[^\s\pZ<>"]*[^\s\pZ<>".,:;!?'\]]`)
	hostName   = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]$`)

	// A word joiner, which is invisible, keeps these from being a mention even where a service looks for one in plain text.
	massMentions = strings.NewReplacer("@everyone", "@\u2060everyone", "@here", "@\u2060here", "@channel", "@\u2060channel")
)

// clean drops control characters and those that change the direction of text, and leaves at most one blank line in a row.
func clean(untrusted string) string {
	return blankLines.ReplaceAllString(strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\u2028', r == '\u2029':
			return '\n'
		case r == '\t':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, untrusted), "\n\n")
}

// cut keeps at most limit bytes, and marks the cut.
func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return strings.TrimRight(s[:limit], " \n") + ellipsis
}

// oneLine is a stranger's text on one line, cut after limit bytes.
func oneLine(untrusted string, limit int) string {
	return cut(strings.Join(strings.Fields(clean(cut(untrusted, 4*limit))), " "), limit)
}

// safeURL returns a stranger's web address in a form that holds no markup and shows where it leads, or "" if it has none.
// So it has no user name, and its host is in ASCII.
func safeURL(untrusted string) string {
	if len(untrusted) > maxURL {
		return ""
	}
	u, err := url.Parse(untrusted)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || len(u.Port()) > len("65535") {
		return ""
	}
	host, err := idna.Lookup.ToASCII(u.Hostname())
	if ip, _ := netip.ParseAddr(host); err != nil || !ip.Is4() && !hostName.MatchString(host) {
		return ""
	}
	if u.Port() != "" {
		host += ":" + u.Port()
	}
	safe := []byte(u.Scheme + "://" + host)
	u.Scheme, u.User, u.Host = "", nil, ""
	for _, b := range []byte(u.String()) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"*<>[\\]^`{|}", b) >= 0 {
			safe = fmt.Appendf(safe, "%%%02X", b)
		} else {
			safe = append(safe, b)
		}
	}
	if len(safe) > maxURL {
		return ""
	}
	return string(safe)
}

// A facetLink makes the bytes from start to end of a post's text a link.
type facetLink struct {
	start, end int
	url        string
}

// linksOf returns the links that lie within text, in order.
func linksOf(record gjson.Result, text string) (links []facetLink) {
	seen := 0
	for _, facet := range record.Get("facets").ForEach {
		start, end := int(facet.Get("index.byteStart").Int()), int(facet.Get("index.byteEnd").Int())
		target := safeURL(facet.Get("features.#.uri|0").Str)
		if target != "" && 0 <= start && start < end && end <= len(text) && utf8.RuneStart(text[start]) && (end == len(text) || utf8.RuneStart(text[end])) {
			links = append(links, facetLink{start, end, target})
		}
		if seen++; seen == maxFacets {
			break
		}
	}
	slices.SortStableFunc(links, func(a, b facetLink) int { return cmp.Compare(a.start, b.start) })
	return links
}

// postText returns a post's text in about room bytes. Apps shorten a link's text, so it is replaced by the whole URL.
// If the text is something else, it stays, and the URL follows it.
func postText(record gjson.Result, room int) []span {
	whole := record.Get("text").Str
	source := cut(whole, 4*room)
	var spans []span
	done := 0
	for _, l := range linksOf(record, strings.TrimSuffix(source, ellipsis)) {
		switch {
		case l.start < done:
			continue
		case abbreviates(source[l.start:l.end], l.url):
			spans = append(appendText(spans, source[done:l.start]), span{url: l.url})
		default:
			spans = append(appendText(spans, source[done:l.end]), text(" ("), span{url: l.url}, text(")"))
		}
		done = l.end
	}
	return cutSpans(appendText(spans, source[done:]), room)
}

func abbreviates(shown, target string) bool {
	bare := func(s string) string {
		for _, prefix := range []string{"https://", "http://", "www."} {
			s = strings.TrimPrefix(s, prefix)
		}
		return s
	}
	shown = bare(strings.ToLower(strings.TrimRight(shown, "./"+ellipsis)))
	return strings.Contains(shown, ".") && strings.HasPrefix(bare(strings.ToLower(target)), shown)
}

// appendText appends a stranger's text, with links for the URLs that are written out in it.
func appendText(spans []span, untrusted string) []span {
	s, done := clean(untrusted), 0
	for _, at := range bareURL.FindAllStringIndex(s, maxFacets) {
		written := s[at[0]:at[1]]
		if !strings.Contains(written, "(") {
			written = strings.TrimRight(written, ")")
		}
		if target := safeURL(written); target != "" && !strings.HasSuffix(written, ellipsis) {
			spans = append(spans, text(s[done:at[0]]), span{url: target})
			done = at[0] + len(written)
		}
	}
	return append(spans, text(s[done:]))
}

// cutSpans keeps about room bytes, and never a part of a link. It drops empty spans, and the space at both ends.
func cutSpans(spans []span, room int) (kept []span) {
	for i, s := range spans {
		if len(kept) == 0 {
			s.text = strings.TrimLeftFunc(s.text, unicode.IsSpace)
		}
		if i == len(spans)-1 {
			s.text = strings.TrimRightFunc(s.text, unicode.IsSpace)
		}
		size := len(s.text) + len(s.url)
		switch {
		case size > room && s.url != "":
			return append(kept, text(ellipsis))
		case size > room:
			return append(kept, text(cut(s.text, room)))
		case size > 0:
			kept, room = append(kept, s), room-size
		}
	}
	return kept
}

// plain is what spans show, without their formatting.
func plain(spans []span) string {
	var b strings.Builder
	for _, s := range spans {
		b.WriteString(cmp.Or(s.text, s.label, s.url))
	}
	return b.String()
}
