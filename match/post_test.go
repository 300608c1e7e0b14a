package match

import (
	"net/url"
	"strings"
	"testing"
)

func TestDomainsAsTheyAreTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"Example.com":                       "example.com",
		" www.example.com/ ":                "www.example.com",
		"HTTPS://me@Example.com:8443/a?b#c": "example.com",
		"example.com:80/a":                  "example.com",
		"*.example.com":                     "example.com",
		".example.com.":                     "example.com",
		"Bücher.example":                    "xn--bcher-kva.example",

		"": "", "*": "", "example": "", "https://": "", "ftp://example.com": "", "a.example, b.example": "", "a.example/ b.example": "",
		"a..example": "", "ex*.com": "", strings.Repeat("a.", 127) + "a": "",
	} {
		s, err := Compile([]Filter{{Domains: []string{typed}}})
		if err != nil && (want != "" || !strings.HasPrefix(err.Error(), "filters[0].domains[0]: ")) || err == nil && s.Filters()[0].Domains[0] != want {
			t.Errorf("%q: want %q, got %v", typed, want, err)
		}
	}
}

func TestALinkMatchesTheHostThatABrowserWouldOpen(t *testing.T) {
	s := compile(Filter{Domains: []string{"example.com", "bücher.example"}})
	for link, want := range map[string]bool{
		"https://example.com":                true,
		"HTTP://a.b.EXAMPLE.com.:80/100%":    true,
		"https://other.test@example.com?a=b": true,
		"https://ex%61mple。com/":             true,
		`https:example.com\a`:                true,
		"https://BÜCHER.example":             true,
		"https://xn--bcher-kva.example":      true,

		"https://example.com@other.test":   false,
		`https://other.test\@example.com`:  false,
		"https://other.test/.example.com":  false,
		"https://other.test#@example.com":  false,
		"https://example.com.other.test":   false,
		"https://notexample.com":           false,
		"at://example.com/app.bsky.feed.x": false,
		"mailto:me@example.com":            false,
	} {
		for _, facets := range []string{"facets", "descriptionFacets"} {
			record := `{"` + facets + `": [{"features": [{"uri": "` + strings.ReplaceAll(link, `\`, `\\`) + `"}]}]}`
			if _, got := ask(t, s, post(alice, record)); got != want {
				t.Errorf("%s: got %v", record, got)
			}
		}
	}
	if _, ok := ask(t, s, post(alice, `{"text": "https://example.com", "uri": "https://example.com"}`)); ok {
		t.Error("a URL that is no link matched")
	}
}

// A host is the one that net/url finds wherever that finds a plain one, and a domain's normal form is stable.
func FuzzHost(f *testing.F) {
	f.Add("https://a:b@Example.com.:80/c?d#e")
	f.Add("*.bücher.example")
	f.Fuzz(func(t *testing.T, link string) {
		got := string(appendHost(nil, []byte(link)))
		if u, err := url.Parse(link); err == nil && u.Scheme == "https" && len(u.Host) <= maxHostBytes {
			if host := u.Hostname(); domainPattern.MatchString(host) && got != host {
				t.Errorf("got %q, and net/url %q", got, host)
			}
		}
		if domain, err := normalizeDomain(link); err == nil && must(normalizeDomain(domain)) != domain {
			t.Errorf("%q changes when it is compiled again", domain)
		}
	})
}

func TestPostFieldsThatCannotMatchAreRefused(t *testing.T) {
	for filters, want := range map[string]string{
		`{"keywordFields": ["alt"]}`:                             "keywordFields: this says where",
		`{"keywords": ["a"], "keywordFields": ["title"]}`:        `keywordFields[0]: "title" is not one of text, alt, card, any`,
		`{"embeds": ["gif"]}`:                                    `embeds[0]: "gif" is not one of image, video, link, quote`,
		`{"langs": ["pt_BR", "English"]}`:                        `langs[1]: "English" is not a language tag`,
		`{"langs": ["en"], "kinds": ["account"]}`:                "langs: only a commit",
		`{"embeds": ["video"], "labelers": ["LABELER"]}`:         "embeds: a label event can never",
		`{"domains": ["example.com"], "operations": ["delete"]}`: "operations: a delete has no record",
	} {
		if _, err := Compile(parse(filters)); err == nil || !strings.HasPrefix(err.Error(), "filters[0]."+want) {
			t.Errorf("%s: got %v", filters, err)
		}
	}
}

func TestEachKeywordFieldHasItsOwnLimit(t *testing.T) {
	s := compile(Filter{Keywords: []string{"cat"}, KeywordFields: []string{"any"}})
	filler := func(n int) string { return `"` + strings.Repeat("x", n) + `"` }
	for record, want := range map[string]bool{
		`{"a": [` + filler(maxTextBytes-3) + `, "cat"]}`:                 true,
		`{"a": [` + filler(maxTextBytes-3) + `, "cats"]}`:                false,
		`{"a": [` + filler(maxTextBytes) + `, "cat"]}`:                   false,
		`{"a": ` + filler(2*maxTextBytes) + `, "text": "cat"}`:           true,
		`{"a": ` + filler(2*maxTextBytes) + `, "embed": {"alt": "cat"}}`: true,
		`{"text": ["cat"]}`: true,
		`{"cat": 1}`:        false,
	} {
		if _, got := ask(t, s, post(alice, record)); got != want {
			t.Errorf("...%s: got %v", record[max(0, len(record)-40):], got)
		}
	}
}
