package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/match"
)

func newCustom(source string) (*Renderer, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New(`the format "custom" needs an expression, such as {"text": record.text}`)
	}
	body, err := match.CompileBody(source)
	if err != nil {
		return nil, err
	}
	r := &Renderer{format: Custom, body: body}
	for _, field := range body.ContextFields {
		part, err := include.ParseParts([]string{field})
		if err != nil && field != "missing" {
			return nil, fmt.Errorf("in context, %w", err)
		}
		r.parts |= part
	}
	return r, nil
}

// renderCustom takes events up to the first that does not give null.
func (r *Renderer) renderCustom(events [][]byte) (m Message) {
	for i, event := range events {
		m.Taken = i + 1
		value, err := r.body.Eval(event)
		if err == nil {
			m.Body, m.ContentType, err = bodyOf(value)
		}
		if err != nil {
			m.Body, m.ContentType, m.Err = nil, "", fmt.Errorf("the body expression failed: %w", err)
		}
		if m.Body != nil || m.Err != nil {
			break
		}
	}
	return m
}

func bodyOf(value ref.Val) (body []byte, contentType string, err error) {
	switch value := value.(type) {
	case types.Null:
		return nil, "", nil
	case types.String:
		return append([]byte{}, value...), contentText, nil
	case traits.Mapper, traits.Lister:
		body, err = appendJSON(nil, value)
		return body, contentJSON, err
	}
	return nil, "", fmt.Errorf("it must give a map, a list, a string or null, but gave %s", value.Type().TypeName())
}

// appendJSON differs from CEL's own conversion in keeping large integers exact, and its output the same from run to run.
func appendJSON(b []byte, value ref.Val) ([]byte, error) {
	switch value := value.(type) {
	case *types.Err:
		return nil, value
	case types.Null:
		return append(b, "null"...), nil
	case types.String:
		return dagcbor.AppendString(b, string(value)), nil
	case types.Bytes:
		return dagcbor.AppendString(b, base64.StdEncoding.EncodeToString(value)), nil
	case types.Bool, types.Int, types.Uint:
		return append(b, marshal(value)...), nil
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, errors.New("JSON cannot hold NaN or infinity")
		}
		return append(b, marshal(value)...), nil
	case types.Timestamp, types.Duration:
		return appendJSON(b, value.ConvertToType(types.StringType))
	case *types.Optional:
		if !value.HasValue() {
			return appendJSON(b, types.NullValue)
		}
		return appendJSON(b, value.GetValue())
	case traits.Iterable:
		return appendItems(b, value)
	}
	return nil, fmt.Errorf("JSON cannot hold a %s", value.Type().TypeName())
}

func appendItems(b []byte, items traits.Iterable) (_ []byte, err error) {
	brackets := "[]"
	object, isMap := items.(traits.Mapper)
	if isMap {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for it, first := items.Iterator(), true; it.HasNext() == types.True; first = false {
		if !first {
			b = append(b, ',')
		}
		item := it.Next()
		if isMap {
			key, ok := item.(types.String)
			if !ok {
				return nil, fmt.Errorf("the keys of a JSON object are strings, but one is of the type %s", item.Type().TypeName())
			}
			b, item = append(dagcbor.AppendString(b, string(key)), ':'), object.Get(key)
		}
		if b, err = appendJSON(b, item); err != nil {
			return nil, err
		}
	}
	return append(b, brackets[1]), nil
}
