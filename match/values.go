package match

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// This file turns the JSON of a queued event into CEL's values, for a Body.

// eventValue converts an event or its commit, and leaves out the context.
func eventValue(object gjson.Result, record func() ref.Val) ref.Val {
	fields := map[ref.Val]ref.Val{}
	for key, value := range object.ForEach {
		switch name := types.String(key.Str); name {
		case "context":
		case "commit":
			fields[name] = eventValue(value, record)
		case "record":
			fields[name] = record()
		default:
			fields[name] = valueOf(value, new(math.MaxInt))
		}
	}
	return newSortedMap(fields)
}

// valueOf converts JSON, and counts its values down from *left. It gives up once that is below zero.
func valueOf(value gjson.Result, left *int) ref.Val {
	*left--
	switch {
	case value.IsObject():
		return objectOf(value, left)
	case value.IsArray():
		var items []ref.Val
		value.ForEach(func(_, item gjson.Result) bool {
			items = append(items, valueOf(item, left))
			return *left >= 0
		})
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case value.Type == gjson.Number:
		if n, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			return types.Int(n)
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(value.Value())
}

func objectOf(object gjson.Result, left *int) ref.Val {
	fields := map[ref.Val]ref.Val{}
	object.ForEach(func(key, value gjson.Result) bool {
		fields[types.String(key.Str)] = valueOf(value, left)
		return *left >= 0
	})
	return newSortedMap(fields)
}

// A sortedMap gives its keys in order. CEL's own order is random, so a retry could have had another body.
type sortedMap struct {
	traits.Mapper
	keys traits.Lister
}

func newSortedMap(fields map[ref.Val]ref.Val) sortedMap {
	keys := slices.SortedFunc(maps.Keys(fields), func(a, b ref.Val) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return sortedMap{types.NewRefValMap(types.DefaultTypeAdapter, fields), types.NewRefValList(types.DefaultTypeAdapter, keys)}
}

func sortKey(key ref.Val) string {
	if text, ok := key.(types.String); ok {
		return string(text)
	}
	return fmt.Sprint("\xff", key.Type(), key)
}

func (m sortedMap) Iterator() traits.Iterator { return m.keys.Iterator() }

func (m sortedMap) IsZeroValue() bool { return m.Size() == types.IntZero }

// sortIfMap gives a map that an expression has written out the same order as those of the event.
func sortIfMap(value ref.Val) ref.Val {
	if fields, ok := value.Value().(map[ref.Val]ref.Val); ok {
		return newSortedMap(fields)
	}
	return value
}
