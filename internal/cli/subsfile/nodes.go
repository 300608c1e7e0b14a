package subsfile

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// A reader takes objects, lists and text from a file's nodes. It follows aliases and fills in variables.
type reader struct {
	report
	getenv func(string) string
	budget int   // Each node that is read takes from this, so that aliases cannot multiply the work without bound.
	lines  lines // These are of the subscription that is being read.
}

// maxValues is the budget for a file of some size. A file without aliases never uses it up.
func maxValues(size int) int { return 8*size + 16<<20 }

// yamlTags are those that YAML gives a value by itself. Any other is the start of an expression such as !has(record.reply).
var yamlTags = []string{"", nullTag, "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!seq", "!!map", "!!merge"}

const nodeCost = 4 // besides the length of its text

// resolve returns the node that an alias stands for, or nil after reporting a node that cannot be used.
func (r *reader) resolve(n *yaml.Node, path string) *yaml.Node {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.budget < 0 {
		r.count = max(r.count, 1)
		return nil
	}
	switch r.budget -= nodeCost + len(n.Value); {
	case r.budget < 0:
		r.add(line, "the aliases repeat too much; put a long list of accounts in a set")
	case !slices.Contains(yamlTags, n.Tag):
		r.add(line, "%s: YAML drops a word that begins with !; put quotes around the whole value", path)
	case n.Style == 0 && (strings.HasPrefix(n.Value, "//") || strings.HasPrefix(n.Value, "/*")):
		r.add(line, commentAdvice)
	default:
		return n
	}
	return nil
}

type pair struct{ key, value *yaml.Node }

// pairs returns the fields of an object, and after them those that it takes from others with "<<".
func (r *reader) pairs(n *yaml.Node, path string) (all []pair) {
	seen, merged := map[string]*yaml.Node{}, map[*yaml.Node]bool{}
	for objects := []*yaml.Node{n}; len(objects) > 0; objects = objects[1:] {
		object := r.resolve(objects[0], path)
		if object == nil || merged[object] {
			continue
		}
		if merged[object] = true; object.Kind != yaml.MappingNode {
			r.add(objects[0].Line, `%s: must be an object, with fields written as "name: value"`, path)
			continue
		}
		for i := 0; i+1 < len(object.Content); i += 2 {
			key := r.resolve(object.Content[i], path)
			if key == nil {
				continue
			}
			switch value := r.resolve(object.Content[i+1], fieldName(key.Value)); {
			case value == nil:
			case key.Value == "<<":
				objects = append(objects, r.items(value, path)...)
			case seen[key.Value] == object:
				r.add(key.Line, "%s: given twice", fieldName(key.Value))
			case seen[key.Value] == nil:
				all, seen[key.Value] = append(all, pair{key, value}), object
			}
		}
	}
	return all
}

func fieldName(typed string) string { return syntax.Clean(typed, 64) }

// items takes a single value as a list of one.
func (r *reader) items(n *yaml.Node, path string) []*yaml.Node {
	switch n = r.resolve(n, path); {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// text returns a value as it was typed, so that the language no, or the keyword 007, is not taken for something else.
func (r *reader) text(n *yaml.Node, path, want string) (text string, ok bool) {
	line, before := n.Line, r.count
	switch n = r.resolve(n, path); {
	case n == nil:
		return "", false
	case n.Kind == yaml.MappingNode:
		r.add(line, `%s: must be %s, not an object; put quotes around a value that holds ": " or begins with {`, path, want)
	case n.Kind != yaml.ScalarNode:
		r.add(line, "%s: must be %s, not a list", path, want)
	case isNull(n):
		r.add(line, noValue, path)
	default:
		text = variable.ReplaceAllStringFunc(n.Value, func(found string) string { return r.expand(found, path, line) })
	}
	return text, r.count == before
}

const noValue = "%s: has no value; give one or leave it out, and put quotes around one that begins with #"

var (
	variable     = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variableName = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
)

// expand refuses an empty variable too, because that is how a CI system or a compose file passes on one that is unset.
func (r *reader) expand(found, path string, line int) string {
	if found == "$${" {
		return "${"
	}
	name := variableName.FindStringSubmatch(found)
	if name == nil {
		r.add(line, "%s: write a variable as ${NAME}, with no default, or $${ for the text ${", path)
		return ""
	}
	value := r.getenv(name[1])
	if strings.TrimSpace(value) == "" {
		r.add(line, "%s: the variable %s is not set, or is empty", path, name[1])
	}
	return value
}

// escape is the inverse of expanding variables.
func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }
