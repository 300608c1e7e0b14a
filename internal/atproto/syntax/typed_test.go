package syntax

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var typedSubjects = map[string]string{
	"alice.example":               "at://alice.example",
	"\t @Alice.Example. \n":       "at://alice.example",
	"\u202a@alice.example\u202c":  "at://alice.example",
	"AT://Alice.example/":         "at://alice.example",
	"DID:PLC:ABC/":                "at://did:plc:abc",
	"did:web:LocalHost%3a80":      "at://did:web:localhost%3A80",
	"did:key:zQ3s":                "at://did:key:zQ3s",
	"at://a.example/a.b.c/Key":    "at://a.example/a.b.c/Key",
	"bsky.app/profile/a.example/": "at://a.example",

	"https://bsky.app/profile/did%3Aplc%3Aabc/followers":   "at://did:plc:abc",
	"https://bsky.app/profile/A.example/post/3k?ref=share": "at://a.example/app.bsky.feed.post/3k",
	"https://bsky.app/profile/a.example/post/3k/liked-by":  "at://a.example/app.bsky.feed.post/3k",
	"https://www.bsky.app/profile/a.example/feed/cats#top": "at://a.example/app.bsky.feed.generator/cats",
	"http://bsky.app/profile/a.example/lists/3k":           "at://a.example/app.bsky.graph.list/3k",
}

func TestSubjectsAsTyped(t *testing.T) {
	for typed, want := range typedSubjects {
		if got, err := Subject(typed); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v; want %s", typed, got, err, want)
		}
	}
}

func TestRefusedAccountsNameTheCause(t *testing.T) {
	for typed, cause := range map[string]string{
		" ":                      "empty",
		"Alice":                  "alice.bsky.social?",
		"alice@example.com":      "email address",
		"a.example, b.example":   "is not a handle",
		"did:plc:":               "not a valid DID",
		"https://a.example/me":   "bsky.app/profile/",
		"at://a.example/a.b.c":   "whole collection",
		"at://a.example/a.b.c/d": `its account is "a.example"`,
		"at://a.example/post/d":  "not a collection",

		"bsky.app/profile/a.example/other/1": "not the page of",
	} {
		if _, err := Account(typed); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v; want ...%s...", typed, err, cause)
		}
	}
}

var typedServers = map[string]string{
	"\tRelay.Example/ \n":        "https://relay.example",
	"relay.example:8443":         "https://relay.example:8443",
	"localhost:2583":             "http://localhost:2583",
	"[::1]:2583":                 "http://[::1]:2583",
	"WS://relay.example/a/":      "http://relay.example/a",
	"wss://a.example/xrpc/b?c=1": "https://a.example",

	"": "", "::1": "", "a.example:": "", "a.example:65536": "", "ftp://a.example": "", "https://user:hunter2@a.example": "", "https://user:hunter2@": "",
}

func TestServerURL(t *testing.T) {
	for typed, want := range typedServers {
		got, err := ServerURL(typed)
		if got != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestCleanAndQuote(t *testing.T) {
	for _, tc := range [][2]string{
		{Clean("a\r\n\x1b[2J\u202eb\xff", 100), "a  [2Jb\ufffd"},
		{Clean("aé", 2), "a"},
		{Quote("a\n\u202e"), `"a\n\u202e"`},
		{Quote("a" + strings.Repeat("é", 100)), `"a` + strings.Repeat("é", 49) + `..."`},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}

// What is accepted has a normal form that is read as itself, and what is refused gets one clean line.
func FuzzTyped(f *testing.F) {
	for _, seeds := range []map[string]string{typedSubjects, typedServers} {
		for typed := range seeds {
			f.Add(typed)
		}
	}
	subject := func(typed string) (string, error) {
		u, err := Subject(typed)
		return u.String(), err
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, tidy := range []func(string) (string, error){Account, subject, ServerURL} {
			normal, err := tidy(typed)
			if err != nil {
				if !utf8.ValidString(err.Error()) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
					t.Errorf("the message is %q", err)
				}
			} else if again, err := tidy(normal); again != normal || err != nil {
				t.Errorf("%q became %q, and that %q, %v", typed, normal, again, err)
			}
		}
	})
}
