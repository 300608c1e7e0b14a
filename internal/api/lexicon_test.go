package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	lexiconDir = "../../docs/lexicons/dev/hookd"
	sharedDefs = "dev.hookd.defs"
)

var update = flag.Bool("update", false, "write the lexicon files afresh")

// The lexicons are openapi.yaml's XRPC operations in another language, so the test translates and compares.
func TestLexiconsAreThoseOfTheRoutes(t *testing.T) {
	defs := lexDefs{}
	want := map[string]lexDefs{sharedDefs: defs}
	for _, m := range methods {
		want[m.nsid()] = lexDefs{"main": defs.method(m)}
	}
	files := must(filepath.Glob(filepath.Join(lexiconDir, "*")))
	for id, defs := range want {
		file := filepath.Join(lexiconDir, strings.TrimPrefix(id, "dev.hookd.")+".json")
		files = slices.DeleteFunc(files, func(f string) bool { return f == file })
		text := append(must(json.MarshalIndent(lexicon{1, id, defs}, "", "  ")), '\n')
		if *update {
			equal(t, file, errors.Join(os.MkdirAll(lexiconDir, 0o755), os.WriteFile(file, text, 0o644)), nil)
		}
		if got, _ := os.ReadFile(file); string(got) != string(text) {
			t.Errorf("%s is missing or out of date; run go test ./internal/api -run Lexicons -update", file)
		}
	}
	if len(files) > 0 {
		t.Errorf("no route has these lexicons: %v", files)
	}
}

type lexicon struct {
	Lexicon int     `json:"lexicon"`
	ID      string  `json:"id"`
	Defs    lexDefs `json:"defs"`
}

type lexDefs map[string]*lexDef

type lexDef struct {
	Type        string   `json:"type"`
	Description string   `json:"description,omitempty"`
	Ref         string   `json:"ref,omitempty"`
	Format      string   `json:"format,omitempty"`
	KnownValues []any    `json:"knownValues,omitempty"`
	Minimum     *float64 `json:"minimum,omitempty"`
	Maximum     *float64 `json:"maximum,omitempty"`
	Default     any      `json:"default,omitempty"`
	MinLength   uint64   `json:"minLength,omitempty"`
	MaxLength   *uint64  `json:"maxLength,omitempty"`
	Items       *lexDef  `json:"items,omitempty"`
	Required    []string `json:"required,omitempty"`
	Nullable    []string `json:"nullable,omitempty"`
	Properties  lexDefs  `json:"properties,omitzero"`
	Parameters  *lexDef  `json:"parameters,omitempty"`
	Input       *lexBody `json:"input,omitempty"`
	Output      *lexBody `json:"output,omitempty"`
}

type lexBody struct {
	Encoding string  `json:"encoding"`
	Schema   *lexDef `json:"schema"`
}

func (defs lexDefs) method(m method) *lexDef {
	const mime = "application/json"
	op := described().Paths.Value("/xrpc/" + m.nsid()).GetOperation(m.xrpcVerb())
	rest := described().Paths.Value(describedPath(m.path)).GetOperation(m.verb)
	def := &lexDef{Type: "query", Description: strings.TrimSpace(op.Summary + ". " + rest.Description)}
	if answer := op.Responses.Status(http.StatusOK).Value.Content[mime].Schema; len(answer.Value.Properties) > 0 {
		def.Output = &lexBody{mime, defs.field("", answer)}
	} else {
		def.Output = &lexBody{mime, defs.object("", answer.Value)}
	}
	if m.xrpcVerb() == http.MethodPost {
		// A procedure takes its id in the query too, but one place is enough for a generated client.
		def.Type, def.Input = "procedure", &lexBody{mime, defs.object(m.name, op.RequestBody.Value.Content[mime].Schema.Value)}
		if input := def.Input.Schema; m.takesID() && m.verb != http.MethodPut {
			input.Required = append([]string{"id"}, input.Required...)
		} else if m.param() == "name" {
			input.Required = append([]string{"name"}, input.Required...)
		}
	}
	for _, p := range op.Parameters {
		if p.Value.In != "query" || def.Input != nil && p.Value.Name == m.param() {
			continue
		}
		def.Parameters = cmp.Or(def.Parameters, &lexDef{Type: "params", Properties: lexDefs{}})
		param := defs.field("", p.Value.Schema)
		param.Description, def.Parameters.Properties[p.Value.Name] = p.Value.Description, param
		if p.Value.Required {
			def.Parameters.Required = append(def.Parameters.Required, p.Value.Name)
		}
	}
	return def
}

func (defs lexDefs) object(name string, s *openapi3.Schema) *lexDef {
	def := &lexDef{Type: "object", Description: s.Description, Required: s.Required, Properties: lexDefs{}}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		def.Properties[key] = defs.field(name+strings.ToUpper(key[:1])+key[1:], s.Properties[key])
		if s.Properties[key].Value.Nullable {
			def.Nullable = append(def.Nullable, key)
		}
	}
	return def
}

// field moves an object into defs, since a lexicon cannot nest one. It goes by name unless it has its own.
func (defs lexDefs) field(name string, ref *openapi3.SchemaRef) *lexDef {
	if own := path.Base(ref.Ref); ref.Ref != "" {
		name = strings.ToLower(own[:1]) + own[1:]
	}
	s := ref.Value
	def := &lexDef{Type: s.Type.Slice()[0], Description: s.Description, Minimum: s.Min, Maximum: s.Max, Default: s.Default}
	switch {
	case len(s.Properties) > 0:
		defs[name] = defs.object(name, s)
		return &lexDef{Type: "ref", Ref: sharedDefs + "#" + name}
	case def.Type == "object":
		def.Type = "unknown"
	case def.Type == "array":
		def.Items, def.MinLength, def.MaxLength = defs.field(name, s.Items), s.MinItems, s.MaxItems
	case def.Type == "number": // XRPC rounds them.
		def.Type = "integer"
	case s.Format == "date-time":
		def.Format = "datetime"
	}
	def.KnownValues = slices.DeleteFunc(slices.Clone(s.Enum), func(v any) bool { return v == nil })
	return def
}
