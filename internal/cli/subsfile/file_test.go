package subsfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"

	"github.com/hookd/hookd/match"
)

func getenv(name string) string {
	return map[string]string{"HOST": "bot.example", "FIVE": "5", "ODD": "a: b # ${HOST}", "BLANK": " "}[name]
}

// summary has all that a file means.
func summary(t *testing.T, text string) string {
	t.Helper()
	f, err := Parse("f", []byte(text), getenv)
	if err != nil {
		t.Errorf("%q: %v", text, err)
		return ""
	}
	var parts []string
	for _, s := range f.subscriptions {
		encoded, _ := json.Marshal(s.request)
		parts = append(parts, string(encoded))
	}
	for _, s := range f.sets {
		for _, m := range s.members {
			parts = append(parts, s.name+"="+m.account)
		}
	}
	return strings.Join(parts, " ")
}

const (
	asYAML = `# A comment.
subscriptions:
  - name: bot # Another.
    url: https://${HOST}/hook
    filters:
      - keywords: [😀]
    batch: {maxEvents: 5}
sets:
  Team:
    - "@Alice.example"
`
	asJSON = "{\n\t\"subscriptions\": [\n\t\t{\"name\":\t\"bot\", \"url\": \"https://${HOST}/hook\", \"filters\": [{\"keywords\": [\"😀\"]}], \"batch\": {\"maxEvents\": 5}}\n\t],\n" +
		"\t\"sets\": {\"team\": [\"alice.example\"]}\n}\n"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"name":"bot","url":"https://bot.example/hook","filters":[{"keywords":["😀"]}],"batch":{"maxEvents":5}} team=alice.example`
	for _, text := range []string{
		asYAML, asJSON, "---\n" + asYAML + "---\n", "# A comment.\n" + asJSON,
		strings.NewReplacer("😀", `\ud83d\ude00`, "/hook", `\/hook`).Replace(asJSON),
		strings.Replace(asJSON, "5}}", "5,},},", 1),
		strings.Replace(asYAML, "{maxEvents: 5}", "\n      maxEvents: ${FIVE}\n    backfill: null", 1),
		strings.Replace(asYAML, "[😀]", "😀", 1),
		"x-base: &base {batch: {maxEvents: 5}, name: other}\n" + strings.Replace(asYAML, "batch: {maxEvents: 5}", "<<: *base", 1),
	} {
		utf16, _ := encoding.UTF16(encoding.LittleEndian, encoding.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), utf16} {
			if got := summary(t, saved); got != want {
				t.Errorf("%q gives %s", saved, got)
			}
		}
	}
}

func TestTextStaysAsItWasTyped(t *testing.T) {
	got := summary(t, `subscriptions: [{name: 2026, filters: {langs: no, keywords: [1.10, 007, true, "${ODD}", "$${HOST}", $5]}}]`)
	if want := `{"name":"2026","filters":[{"keywords":["1.10","007","true","a: b # ${HOST}","${HOST}","$5"],"langs":["no"]}]}`; got != want {
		t.Errorf("got %s", got)
	}
}

const start = "subscriptions:\n- name: a\n"

var mistakes = map[string]string{
	"":                                         "line 1: the file is empty",
	"- name: a":                                "line 1: the file: must be an object",
	"\nsubs: []":                               "line 2: subs: unknown field",
	"subscriptions:\n  a: {}":                  "line 1: subscriptions: must be a list",
	"sets: {}\n---\nsets: {}":                  "line 2: a second document",
	"sets: {}\nsets: {}":                       "line 2: sets: given twice",
	"sets:\n  a: []\n  A: []":                  "line 3: sets.a: is on line 2 too",
	"sets:\n  a:\n":                            "line 2: sets.a: has no value",
	"sets:\n  a:\n  - bob\n":                   "line 3: sets.a[0]: ",
	"sets:\n  a:\n  - @bob.test\n":             "line 3: .*quotes around a value that begins with @",
	"sets:\n\ta: []":                           "line 2: .*spaces, not tabs",
	"sets:\n  caf\xe9: []":                     "line 2: .*UTF-8",
	"// A comment.\n{\n\"sets\": {}}":          "line 1: a comment begins with #",
	"```yaml\nsets: {}\n```":                   "line 1: .*Markdown",
	"subscriptions:\n- name:\u00a0a\n  url: b": "line 2: .*no-break space",
	"subscriptions:\n- url: x":                 "line 2: name: required",
	"subscriptions:\n- id: a":                  "line 2: id: .*write name",
	start + "- name: a":                        `line 3: "a" is on line 2 too`,
	start + "  filter: []":                     "line 3: filter: unknown field; the known ones are .*filters",
	start + " url: x":                          "line 3: .*indentation",
	start + "  url: ${NONE}":                   "line 3: url: the variable NONE is not set",
	start + "  url: ${BLANK}":                  "line 3: url: the variable BLANK is not set, or is empty",
	start + "  url: ${HOST:-x}":                "line 3: url: write a variable as",
	start + "  url: ${HOST":                    "line 3: url: write a variable as",
	start + "  include: [${HOST}]":             "line 3: .*quotes around a value with",
	start + "  headers:\n    K: #abc":          "line 4: headers.K: has no value",
	start + "  backfill: true":                 "line 3: backfill: must be an object",
	start + "  backfill: {since: 3d}":          "line 3: backfill.since: must be a date",
	start + "  batch: {maxBytes: 1MB}":         "line 3: batch.maxBytes: must be a whole number",
	start + "  body: {text: x}":                "line 3: body: must be text, not an object",

	start + "  filters:\n  - keywords:\n    - #tag":  `line 5: filters\[0\].keywords\[0\]: has no value.*#`,
	start + "  filters:\n  - keywords: [#tag]":       "line 4: .*quotes around a value that begins with @, #",
	start + "  filters:\n  - dids: null":             `line 4: filters\[0\].dids: has no value`,
	start + "  filters:\n  - where: ''":              `line 4: filters\[0\].where: has no value`,
	start + "  filters:\n  - where: !has(record.a)":  "line 4: where: YAML drops",
	start + "  filters:\n  - where: ! has(record.a)": "line 4: where: YAML drops",
	start + "  filters:\n  - where: !!a b":           "line 4: where: YAML drops",
	start + "  filters:\n  - where: a ? b : c":       "line 4: .*quotes around a value that holds",

	"{\n\"sets\": {\n\"a\": [\n\"bob\"]}}":           "line 4: sets.a[0]: ",
	"{\n\"sets\": {}\n\"subscriptions\": []}":        "line 3: .*commas",
	"{\n// A comment.\n\"sets\": {}}":                "line 2: .*a comment begins with #",
	"{\"sets\": {\"a\": [\n// Bob.\n\"bob.test\"]}}": "line 2: .*a comment begins with #",
}

func TestMistakesGetTheirLineAndCause(t *testing.T) {
	for text, want := range mistakes {
		_, err := Parse("f", []byte(text), getenv)
		if got := fmt.Sprint(err); !strings.Contains(got, want) && !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAliasesAreBounded(t *testing.T) {
	repeat := func(item string) string { return "[" + strings.Repeat(item+",", 1000) + "]" }
	text := fmt.Sprintf("x-a: &a %s\nx-b: &b {dids: *a}\nx-c: &c {name: a, filters: %s}\nsubscriptions: %s",
		repeat(strings.Repeat("a", 100)), repeat("*b"), repeat("*c"))
	if _, err := Parse("f", []byte(text), getenv); !strings.Contains(fmt.Sprint(err), "repeat too much") {
		t.Errorf("got %v", err)
	}
	if got := summary(t, "subscriptions: [&a {name: a, <<: *a}]"); got != `{"name":"a"}` {
		t.Errorf("an object that merges itself gives %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(asYAML)
	f.Add(asJSON)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Parse("f", []byte(text), getenv)
		if problems, _ := errors.AsType[Problems](err); err != nil && (len(problems) == 0 || !regexp.MustCompile(`^f, line [1-9]`).MatchString(problems[0])) {
			t.Errorf("no line in %v", err)
		}
	})
}

func FuzzExportIsReadBack(f *testing.F) {
	for _, text := range []string{"no", "null", "1e3", "#tag", "a: b", "${HOST}", "$${", "! x", "// x", "a\nb\n", "\x1b\u0085\u202e\u2028\ufeff\ufffd", `"'\`, "<<"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.TrimSpace(text) == "" {
			t.Skip()
		}
		e := Exported{Subscriptions: []exportedSubscription{{Name: "a", Filters: []match.Filter{{Keywords: []string{text}}}}}}
		asYAML, _ := e.YAML()
		asJSON, _ := e.JSON()
		if strings.ContainsFunc(string(asYAML), func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Errorf("%q has a control character", asYAML)
		}
		for _, content := range [][]byte{asYAML, asJSON} {
			if file, err := Parse("f", content, getenv); err != nil || file.subscriptions[0].request.Filters[0].Keywords[0] != text {
				t.Errorf("%q is not read back from %q: %v", text, content, err)
			}
		}
	})
}
