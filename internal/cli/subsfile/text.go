package subsfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// This file turns a file's bytes into a tree of nodes, each of which knows its line.

// A syntaxError never repeats the file's text, which may be a secret.
type syntaxError struct {
	line  int
	cause string
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func parseText(content []byte) (*yaml.Node, *syntaxError) {
	text, _, _ := transform.String(encoding.BOMOverride(transform.Nop), string(content)) // These replace bad bytes, and do not fail.
	text = lineEnds.Replace(text)
	// YAML takes nearly all JSON, but not the pair of escapes that Python and others write for an emoji.
	if utf8.ValidString(text) && json.Valid([]byte(text)) {
		return parseJSON([]byte(text)), nil
	}
	for i, line := range strings.Split(text, "\n") { // The library would not say on which line.
		if !utf8.ValidString(line) || strings.ContainsFunc(line, isControl) {
			return nil, &syntaxError{i + 1, "it has a control character, or is not UTF-8; save the file as UTF-8"}
		}
	}
	return parseYAML(text)
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' }

func parseYAML(text string) (root *yaml.Node, _ *syntaxError) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &syntaxError{1, `the file is empty; to have no subscriptions, write "subscriptions: []"`}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explain(err, text)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, &syntaxError{document.Line, "a second document begins; put all the subscriptions in one list"}
		default:
			root = document.Content[0]
		}
	}
}

const commentAdvice = "a comment begins with #, not with // or /*"

// A hint names a usual cause of a syntax error, by what a line holds.
type hint struct {
	pattern *regexp.Regexp
	advice  string
}

// earlyHints are about what the library may read past, so that it fails on a later line.
var earlyHints = []hint{
	{regexp.MustCompile(`^\s*/[/*]`), commentAdvice},
	{regexp.MustCompile("^```"), "remove the ``` that Markdown puts around code"},
	{regexp.MustCompile(`^[\s-]*("?\w+"?:?)?\x{a0}`), "it has a no-break space, as text from a web page may; type a plain one"},
}

var hints = []hint{
	{regexp.MustCompile(`(^|\s)/[/*]`), commentAdvice},
	{regexp.MustCompile(`[\[{,]\s*([^\s"',][^"',]*)?\$\{`), "inside [ ] or { }, put quotes around a value with ${VAR}"},
	{regexp.MustCompile(`(^\s*-\s+|:\s+|[\[,]\s*)[@*!%&` + "`]|[\\[,]\\s*#"), "put quotes around a value that begins with @, #, * or !"},
	{regexp.MustCompile(`^ *\t\s*[\w-]`), "YAML is indented with spaces, not tabs"},
	{regexp.MustCompile(`^[\s-]*\w+: +[^\s"'\[{].*: `), `put quotes around a value that holds ": "`},
	{regexp.MustCompile(`[“”‘’]`), "use straight quotes"},
}

func explain(err error, text string) *syntaxError {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &syntaxError{1, err.Error()}
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	e := &syntaxError{min(max(failure.Mark.Line, 1), len(lines)), failure.Message}
	for i, line := range lines[:e.line] {
		if j := slices.IndexFunc(earlyHints, func(h hint) bool { return h.pattern.MatchString(line) }); j >= 0 {
			return &syntaxError{i + 1, earlyHints[j].advice}
		}
	}
	for _, hint := range hints {
		if hint.pattern.MatchString(lines[e.line-1]) {
			e.cause += "; " + hint.advice
			return e
		}
	}
	if start := failure.ContextMark.Line; start > 0 && start < e.line {
		e.cause += fmt.Sprintf(", %s that begins on line %d; check the indentation, commas, quotes and brackets", failure.ContextMsg, start)
	}
	return e
}

// parseJSON needs valid JSON.
func parseJSON(text []byte) *yaml.Node {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}} // the lists and objects that have not ended, below a holder of the result
	for line, offset := 1, int64(0); ; offset = decoder.InputOffset() {
		token, err := decoder.Token()
		if err != nil {
			return open[0].Content[0]
		}
		line += bytes.Count(text[offset:decoder.InputOffset()], []byte("\n"))
		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line}, open[len(open)-1]
		if _, isString := token.(string); isString {
			node.Style = yaml.DoubleQuotedStyle
		}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag, node.Value = nullTag, "null"
		default:
			node.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, node)
	}
}

const nullTag = "!!null"

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == nullTag }
