package dagcbor

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

// library has the scanner's leniency, and none of its own limits that the scanner lacks.
var library = must(cbor.DecOptions{
	IndefLength: cbor.IndefLengthForbidden, UTF8: cbor.UTF8DecodeInvalid, MaxNestedLevels: 2 * maxDepth,
	MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
}.DecMode())

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func link(cid []byte) cbor.Tag { return cbor.Tag{Number: linkTag, Content: append([]byte{0}, cid...)} }

func nested(depth int) string { return "\xa1\x61v" + strings.Repeat("\x81", depth-1) + "\x01" }

var sample = must(canonical.Marshal(map[string]any{
	"$type": "app.bsky.feed.post", "text": strings.Repeat("A \"quoted\" line, 日本語 🦋\n", 4), "langs": []string{"en", "ja"},
	"embed": map[string]any{"ref": link(Sum(nil)), "size": 70000, "low": math.MinInt64, "raw": []byte{1, 2}, "alt": nil, "ok": true},
}))

// read decodes one value through the scanner's methods into the types that the library uses.
func read(s *Scanner) any {
	switch s.Peek() {
	case TypeMap:
		m := map[any]any{}
		for range s.Map() {
			key := string(s.Text())
			m[key] = read(s)
		}
		return m
	case TypeArray:
		list := []any{}
		for range s.Array() {
			list = append(list, read(s))
		}
		return list
	case TypeText:
		return string(s.Text())
	case TypeBytes:
		return s.Bytes()
	case TypeLink:
		return link(s.Link())
	case TypeBool:
		return s.Bool()
	case TypeNull:
		s.Null()
		return nil
	case TypeInt:
		if ahead := *s; ahead.Int() < 0 {
			return s.Int()
		} else if ahead.Err() == nil {
			return uint64(s.Int())
		}
	}
	var wideOrFloat any
	_ = library.Unmarshal(s.Raw(), &wideOrFloat)
	return wideOrFloat
}

// inModel reports whether a value from the library has only what DAG-CBOR does.
func inModel(v any, levels int) bool {
	switch v := v.(type) {
	case map[any]any:
		for key, value := range v {
			if _, text := key.(string); !text || !inModel(value, levels-1) {
				return false
			}
		}
		return levels > 0
	case []any:
		for _, value := range v {
			if !inModel(value, levels-1) {
				return false
			}
		}
		return levels > 0
	case cbor.Tag:
		b, _ := v.Content.([]byte)
		return v.Number == linkTag && len(b) > 1 && b[0] == 0
	case nil, bool, string, []byte, uint64, int64, float64:
		return true
	case big.Int:
		return v.BitLen() <= 64
	}
	return false
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{string(sample), nested(128), nested(129), "\x3b\xff\xff\xff\xff\xff\xff\xff\xff", "\xf9\x7e\x00\x01", "\x9f\xff", "\xf7", "\xa1\x01\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		rest, libraryErr := library.UnmarshalFirst(data, &want)
		s := NewScanner(data)
		raw := s.Raw()
		if s.Err() != nil {
			// The library folds some things that DAG-CBOR lacks, such as undefined, into things that it has.
			if libraryErr == nil && inModel(want, maxDepth) && bytes.HasPrefix(data, must(canonical.Marshal(want))) {
				t.Fatalf("refused valid DAG-CBOR: %v", s.Err())
			}
			return
		}
		if libraryErr != nil || !bytes.Equal(rest, s.Rest()) || len(raw)+len(rest) != len(data) {
			t.Fatalf("took %d bytes; the library left %d of %d: %v", len(raw), len(rest), len(data), libraryErr)
		}
		s = NewScanner(raw)
		got := read(&s)
		// NaN equals only its own encoding.
		same := reflect.DeepEqual(got, want) || bytes.Equal(must(canonical.Marshal(got)), must(canonical.Marshal(want)))
		if !same || s.Err() != nil || len(s.Rest()) > 0 {
			t.Fatalf("read %#v (%v), want %#v", got, s.Err(), want)
		}
	})
}

func TestSkipRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		in   string
		want error
	}{
		"nothing":             {"", errTruncated},
		"short text":          {"\x63ab", errTruncated},
		"short length":        {"\x59\x01", errTruncated},
		"vast array":          {"\x9b\xff\xff\xff\xff\xff\xff\xff\xff\x01", errTruncated},
		"vast bytes":          {"\x5b\x80\x00\x00\x00\x00\x00\x00\x00", errTruncated},
		"indefinite array":    {"\x9f\x01\xff", errMalformed},
		"undefined":           {"\xf7", errMalformed},
		"integer key":         {"\xa1\x01\x01", errKey},
		"another tag":         {"\xc2\x42\x00\x01", errLink},
		"link without a zero": {"\xd8\x2a\x42\x01\x01", errLink},
		"128 deep":            {nested(128), nil},
		"129 deep":            {nested(129), errDepth},
	} {
		s := NewScanner([]byte(tc.in))
		if s.Skip(); !errors.Is(s.Err(), tc.want) {
			t.Errorf("%s: got %v, want %v", name, s.Err(), tc.want)
		}
	}
}

func TestFirstErrorSticks(t *testing.T) {
	s := NewScanner([]byte("\x1b\x80\x00\x00\x00\x00\x00\x00\x00\x61a\xf6\xf5"))
	if s.Null() || s.Int() != 0 || s.Text() != nil || s.Null() || s.Bool() || s.Map() != 0 || s.Raw() != nil || s.Peek() != TypeInvalid {
		t.Error("read a value after an error")
	}
	if !errors.Is(s.Err(), errRange) {
		t.Errorf("got %v, want the first error", s.Err())
	}
}

func TestCountsNeverExceedTheInput(t *testing.T) {
	s := NewScanner([]byte("\x9a\x7f\xff\xff\xff\x01"))
	if n := s.Array(); n != 0 || s.Err() == nil {
		t.Errorf("got %d, %v", n, s.Err())
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 4096)
	if n := testing.AllocsPerRun(10, func() {
		s := NewScanner(sample)
		s.Skip()
		must(AppendJSON(buf, sample))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSkip(b *testing.B) {
	b.Run("scanner", func(b *testing.B) {
		for b.Loop() {
			s := NewScanner(sample)
			s.Skip()
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			var fields map[string]cbor.RawMessage
			if err := library.Unmarshal(sample, &fields); err != nil {
				b.Fatal(err)
			}
		}
	})
}
