package api

import (
	"bytes"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

// nulls holds the JSON pointers at which a body said null, which a Go pointer cannot tell from absence.
type nulls map[jsontext.Pointer]bool

// decode fills request from body, where no body counts as {}. encoding/json is unsuitable: it ignores
// case, lets a repeated field win, and names neither the index nor the path of a fault.
func decode(body []byte, request any) (nulls, error) {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body) // Windows saves files with a byte order mark.
	if err != nil {
		return nil, invalid("the body is not text: %v", err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, nil
	}
	cleared, err := scanBody(body)
	if err == nil {
		err = json.Unmarshal(body, request, json.RejectUnknownMembers(true), json.WithUnmarshalers(lenientTimes))
	}
	if syn, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(syn.Err, jsontext.ErrDuplicateName) {
			return nil, invalid("%s: given twice", pathOf(syn.JSONPointer))
		}
		line := 1 + bytes.Count(body[:min(syn.ByteOffset, int64(len(body)))], []byte("\n"))
		return nil, invalid("the body is not valid JSON: line %d: %v", line, syn.Err)
	}
	if sem, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, invalid("%s: %s", pathOf(sem.JSONPointer), describeMismatch(sem))
	}
	return cleared, err
}

var errTime = errors.New(`must be an RFC 3339 time with a zone, such as "2026-01-02T15:04:05Z"`)

// lenientTimes also reads what SQL, Python and date(1) print: a space for the T, and a zone without its colon.
// Every time in a request is a `since`, so one before 1970 means the same as 1970, which can be stored.
var lenientTimes = json.UnmarshalFunc(func(value []byte, t *time.Time) error {
	var typed string
	if json.Unmarshal(value, &typed) != nil {
		return errTime
	}
	typed = strings.Replace(strings.ToUpper(strings.TrimSpace(typed)), " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if parsed, err := time.Parse("2006-01-02T15:04:05"+zone, typed); err == nil {
			if *t = parsed; parsed.Unix() < 0 {
				*t = time.Unix(0, 0)
			}
			return nil
		}
	}
	return errTime
})

// scanBody finds what unmarshalling would hide, which is nulls and a blank `where`. It also checks sizes before they take memory.
func scanBody(body []byte) (nulls, error) {
	cleared := nulls{}
	d := jsontext.NewDecoder(bytes.NewBuffer(body))
	for values := 1; ; values++ {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		depth := d.StackDepth()
		container, length := d.StackIndex(depth)
		switch kind := token.Kind(); {
		case values == 1 && kind != '{':
			return nil, invalid("the body must be a JSON object, not %s", kindNames[kind])
		case depth == 0:
			return cleared, nil
		case values > maxBodyValues:
			return nil, invalid("the body holds more than %d values; spread them over several subscriptions", maxBodyValues)
		case depth > 8:
			return nil, invalid("%s: nested too deeply", pathOf(d.StackPointer()))
		case container == '[' && length > wire.MaxListLength && depth == 2: // Only a set's lists are this long and this shallow.
			if field := d.StackPointer().Parent(); length > wire.MaxPutMembers || field != "/members" {
				return nil, invalid("%s: too many; a set is put with up to %d members, and changed by up to %d in each call", pathOf(field), wire.MaxPutMembers, wire.MaxListLength)
			}
		case container == '[' && length > wire.MaxListLength:
			return nil, invalid("%s: at most %d values are allowed; put the rest in another filter, or use a set", pathOf(d.StackPointer().Parent()), wire.MaxListLength)
		case container == '[' && depth == 2 && length > maxFilters && d.StackPointer().Parent() == "/filters":
			return nil, invalid("filters: at most %d are allowed", maxFilters)
		case kind == 'n':
			at := d.StackPointer()
			if jsontext.Pointer("/filters").Contains(at) {
				return nil, invalid("%s: must not be null; give a value, or remove the whole filter", pathOf(at))
			}
			cleared[at] = true
		case kind == '"' && depth == 3 && strings.TrimSpace(token.String()) == "" && d.StackPointer().LastToken() == "where":
			return nil, invalid("%s: must not be empty; give an expression", pathOf(d.StackPointer()))
		}
	}
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "a list",
}

func describeMismatch(e *json.SemanticError) string {
	var want string
	switch t := e.GoType; {
	case errors.Is(e.Err, json.ErrUnknownName):
		return "unknown field; the known ones are " + strings.Join(fieldNames(t), ", ")
	case errors.Is(e.Err, errTime):
		return errTime.Error()
	case errors.Is(e.Err, strconv.ErrRange):
		return "the number is too large"
	case e.JSONKind == '0' && (t.Kind() == reflect.Int || t.Kind() == reflect.Int64):
		return "must be a whole number, written in digits only"
	case t.Kind() == reflect.String:
		want = "a string"
	case t.Kind() == reflect.Slice:
		want = "a list"
	case t.Kind() == reflect.Bool:
		want = "true or false"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		want = "an object"
	default:
		want = "a number"
	}
	return "must be " + want + ", not " + kindNames[e.JSONKind]
}

// fieldNames leaves out the embedded wire.Ref, unless that is all there is.
func fieldNames(t reflect.Type) (names []string) {
	if t == reflect.TypeFor[putRequest]() {
		t = reflect.TypeFor[wire.SubscriptionRequest]() // The others are taken, but are no use to write.
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// pathOf writes /filters/0/dids as filters[0].dids.
func pathOf(p jsontext.Pointer) string {
	var path string
	for token := range p.Tokens() {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil && path != "" {
			path += "[" + token + "]"
		} else {
			path += "." + syntax.Clean(token, 64)
		}
	}
	return strings.TrimPrefix(path, ".")
}
