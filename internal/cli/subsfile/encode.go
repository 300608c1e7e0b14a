package subsfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// encode writes a node as the JSON of one of the API's types. The type decides how text is read, so a variable can
// give a number, and a field that the API gains needs nothing here. path is the API's name for the value.
func (r *reader) encode(out *bytes.Buffer, n *yaml.Node, t reflect.Type, path string, line int) {
	r.lines[path] = line
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t.Kind() == reflect.Slice:
		out.WriteByte('[')
		for i, item := range r.items(n, path) {
			separate(out)
			r.encode(out, item, t.Elem(), fmt.Sprintf("%s[%d]", path, i), item.Line)
		}
		out.WriteByte(']')
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		r.encodeObject(out, n, t, path)
	default:
		r.encodeScalar(out, n, t, path)
	}
}

func separate(out *bytes.Buffer) {
	if last := out.Bytes()[out.Len()-1]; last != '[' && last != '{' {
		out.WriteByte(',')
	}
}

func (r *reader) encodeObject(out *bytes.Buffer, n *yaml.Node, t reflect.Type, path string) {
	out.WriteByte('{')
	for _, p := range r.pairs(n, cmp.Or(path, "a subscription")) {
		at := strings.TrimPrefix(path+"."+fieldName(p.key.Value), ".")
		switch field, known := fieldOf(t, p.key.Value); {
		case field == nil:
			r.add(p.key.Line, "%s: unknown field; the known ones are %s", at, strings.Join(known, ", "))
		case isNull(p.value) && (p.value.Value == "" || strings.HasPrefix(path, "filters")): // Without the field, a filter would match more.
			r.add(p.key.Line, noValue, at)
		case !isNull(p.value):
			separate(out)
			writeJSON(out, p.key.Value)
			out.WriteByte(':')
			r.encode(out, p.value, field, at, p.key.Line)
		}
	}
	out.WriteByte('}')
}

// fieldOf returns the type of an object's field, or else the names that it has.
func fieldOf(t reflect.Type, name string) (_ reflect.Type, known []string) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	for _, field := range reflect.VisibleFields(t) {
		switch tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag {
		case "":
		case name:
			return field.Type, nil
		default:
			known = append(known, tag)
		}
	}
	return nil, known
}

func (r *reader) encodeScalar(out *bytes.Buffer, n *yaml.Node, t reflect.Type, path string) {
	switch t.Kind() {
	case reflect.Bool:
		encodeParsed(r, out, n, path, "true or false", parseBool)
	case reflect.Int, reflect.Int64:
		encodeParsed(r, out, n, path, "a whole number, in digits only", func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) })
	case reflect.Float64:
		encodeParsed(r, out, n, path, "a number, such as 0.5", parseFinite)
	case reflect.Struct:
		encodeParsed(r, out, n, path, "a date such as 2026-01-02, or a time with a zone, such as 2026-01-02T15:04:05Z", parseTime)
	default:
		text, ok := r.text(n, path, "text")
		if ok && strings.TrimSpace(text) == "" && strings.HasPrefix(path, "filters") { // The API would not be sent an empty where.
			r.add(n.Line, noValue, path)
		}
		writeJSON(out, text)
	}
}

func encodeParsed[T any](r *reader, out *bytes.Buffer, n *yaml.Node, path, want string, parse func(string) (T, error)) {
	text, ok := r.text(n, path, want)
	value, err := parse(strings.TrimSpace(text))
	if ok && err != nil {
		r.add(n.Line, "%s: must be %s", path, want)
	}
	writeJSON(out, value)
}

// writeJSON leaves out a value that has no JSON, and decoding the request then fails.
func writeJSON[T any](out *bytes.Buffer, value T) {
	encoded, _ := json.Marshal(value)
	out.Write(encoded)
}

func parseBool(typed string) (bool, error) {
	switch strings.ToLower(typed) {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(typed)
}

func parseFinite(typed string) (float64, error) {
	n, err := strconv.ParseFloat(typed, 64)
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, strconv.ErrRange
	}
	return n, err
}

// parseTime takes a date as its start in UTC, so that a file means the same on every machine.
func parseTime(typed string) (t time.Time, err error) {
	typed = strings.Replace(strings.ToUpper(typed), " ", "T", 1)
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		if t, err = time.Parse(layout, typed); err == nil {
			break
		}
	}
	return t, err
}
