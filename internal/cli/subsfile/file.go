// Package subsfile keeps a server's subscriptions and sets in a file. [Parse] reads one, [NewPlan] compares it with
// a server, [Plan.Apply] makes the server match it, and [Export] writes one.
//
// This package checks only the file's shape. The server checks the values and compares them with what it stores,
// because only it knows their normal forms and the secrets.
package subsfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/wire"
)

// A File says which subscriptions and sets its owner should have.
type File struct {
	name          string
	subscriptions []subscription
	sets          []set
}

type subscription struct {
	request wire.SubscriptionRequest
	lines   lines
}

// ref is what the API finds it by. Only a subscription that has no name needs its id.
func (s subscription) ref() string {
	if s.request.ID == "" && s.request.Name != nil {
		return strings.TrimSpace(*s.request.Name)
	}
	return s.request.ID
}

type set struct {
	name    string
	line    int
	members []member
}

type member struct {
	account string // a DID or a handle, in normal form
	line    int
}

// Parse reads a YAML or JSON file, whose name is for messages. getenv gives the value of each ${VAR}.
// The error is a [Problems].
func Parse(name string, content []byte, getenv func(string) string) (*File, error) {
	f := &File{name: name}
	r := &reader{report: report{file: name}, getenv: getenv, budget: maxValues(len(content))}
	root, problem := parseText(content)
	if problem != nil {
		r.add(problem.line, "%s", problem.cause)
		return nil, r.err()
	}
	for _, p := range r.pairs(root, "the file") {
		switch key := p.key.Value; {
		case strings.HasPrefix(key, "x-"): // This is room for YAML anchors, as in a compose file.
		case key != "subscriptions" && key != "sets":
			r.add(p.key.Line, "%s: unknown field; the file may have subscriptions and sets", fieldName(key))
		case isNull(p.value): // Every entry may have been commented out.
		case key == "sets":
			f.sets = r.sets(p.value)
		case p.value.Kind != yaml.SequenceNode:
			r.add(p.key.Line, `subscriptions: must be a list, in which each begins with "- name:"`)
		default:
			f.subscriptions = r.subscriptions(p.value)
		}
	}
	return f, r.err()
}

func (r *reader) subscriptions(list *yaml.Node) (all []subscription) {
	seen := map[string]int{}
	for _, node := range list.Content {
		r.lines = lines{}
		s, before := subscription{lines: r.lines}, r.count
		var encoded bytes.Buffer
		if r.encode(&encoded, node, reflect.TypeOf(s.request), "", node.Line); r.count > before {
			continue
		}
		if err := json.Unmarshal(encoded.Bytes(), &s.request); err != nil {
			r.add(node.Line, "%v", err)
			continue
		}
		switch ref := s.ref(); {
		case s.request.ID != "" && !strings.HasPrefix(ref, wire.IDPrefix):
			r.add(s.lines.of("id"), "id: the server chooses ids, which begin with %s; write name in its place", wire.IDPrefix)
		case ref == "":
			r.add(node.Line, "name: required, because a subscription is found by its name")
		case s.request.ID == "" && strings.HasPrefix(ref, wire.IDPrefix):
			r.add(s.lines.of("name"), "name: must not begin with %s, as ids do", wire.IDPrefix)
		case seen[ref] != 0:
			r.add(node.Line, "%s is on line %d too; each subscription needs a name of its own", syntax.Quote(ref), seen[ref])
		default:
			all, seen[ref] = append(all, s), node.Line
		}
	}
	return all
}

func (r *reader) sets(mapping *yaml.Node) (all []set) {
	seen := map[string]int{}
	for _, p := range r.pairs(mapping, "sets") {
		name, err := sets.OwnName(p.key.Value)
		switch {
		case err != nil:
			r.add(p.key.Line, "sets: %v", err)
		case seen[name] != 0:
			r.add(p.key.Line, "sets.%s: is on line %d too", name, seen[name])
		case isNull(p.value):
			r.add(p.key.Line, "sets.%s: has no value; list its members, or write [] for none", name)
		default:
			all, seen[name] = append(all, set{name, p.key.Line, r.members(p.value, "sets."+name)}), p.key.Line
		}
	}
	return all
}

func (r *reader) members(list *yaml.Node, path string) (all []member) {
	for i, node := range r.items(list, path) {
		at := fmt.Sprintf("%s[%d]", path, i)
		typed, ok := r.text(node, at, "an account")
		if !ok {
			continue
		}
		account, err := syntax.Account(typed)
		if err != nil {
			r.add(node.Line, "%s: %v", at, err)
		}
		all = append(all, member{account, node.Line})
	}
	return all
}

// ownSets maps each set:NAME in a subscription's filters to the field that names it.
func (s subscription) ownSets() map[string]string {
	fields := map[string]string{}
	for i, f := range s.request.Filters {
		for field, values := range map[string][]string{"didsIn": f.DIDsIn, "didsNotIn": f.DIDsNotIn, "subjectsIn": f.SubjectsIn} {
			for j, typed := range values {
				if name, err := sets.Parse(typed); err == nil && name.Kind == sets.Own {
					fields[name.Value] = fmt.Sprintf("filters[%d].%s[%d]", i, field, j)
				}
			}
		}
	}
	return fields
}
