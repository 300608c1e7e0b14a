package syntax

import (
	"os"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/sharedtest"
)

func isURI(s string) bool {
	_, err := ParseURI(s)
	return err == nil
}

func TestPublicVectors(t *testing.T) {
	check := func(file string, valid func(string) bool, want bool) {
		text, err := os.ReadFile(sharedtest.Path(t, "testdata/interop/syntax/"+file+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		count := 0
		for line := range strings.SplitSeq(string(text), "\n") {
			if line == "" || strings.HasPrefix(line, "# ") { // some invalid values begin with a bare #
				continue
			}
			if count++; valid(line) != want {
				t.Errorf("%s: %.100q", file, line)
			}
		}
		if count == 0 {
			t.Errorf("%s holds no vectors", file)
		}
	}
	for name, valid := range map[string]func(string) bool{
		"atidentifier": func(s string) bool { return isURI("at://" + s) },
		"aturi":        isURI,
		"cid":          IsCIDText,
		"datetime":     IsDatetime[string],
		"did":          IsDID[string],
		"handle":       IsHandle[string],
		"nsid":         IsNSID[string],
		"recordkey":    IsRecordKey[string],
		"tid":          IsTID[string],
	} {
		check(name+"_syntax_valid", valid, true)
		check(name+"_syntax_invalid", valid, false)
	}
	check("datetime_parse_invalid", IsDatetime[string], false)
}
