package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestFilesOfAccounts(t *testing.T) {
	const both = "[a.test did:web:b.test]"
	parses(t, parseAccounts, map[string]string{
		"a.test\ndid:web:b.test\n":                             both,
		"# Team\r\n\r\n @A.test # the first\r\ndid:web:b.test": both,
		"\"a.test\";\r\"did:web:b.test\";\r":                   both,
		"https://bsky.app/profile/a.test, did:web:b.test":      both,
		"": "[]", "handle\na.test": refused, "Alice,a.test": refused,
	})
	if _, err := parseAccounts("a.test\r\n\r\nbob\r\n"); err == nil || !strings.HasPrefix(err.Error(), `line 3: "bob"`) {
		t.Errorf("the error is %v", err)
	}
}

func FuzzAccounts(f *testing.F) {
	f.Add("# Team\r\n@A.test, \"did:web:b.test\";https://bsky.app/profile/c.test")
	f.Fuzz(func(t *testing.T, text string) {
		accounts, _ := parseAccounts(text)
		if again, err := parseAccounts(strings.Join(accounts, "\n")); err != nil || !slices.Equal(again, accounts) {
			t.Errorf("%q is %q, which reads back as %q, %v", text, accounts, again, err)
		}
	})
}
