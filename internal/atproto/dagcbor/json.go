package dagcbor

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
	"github.com/ipfs/go-cid"
)

var (
	errNotMap    = errors.New("not a DAG-CBOR map")
	errTrailing  = errors.New("not DAG-CBOR: bytes follow the record")
	errDuplicate = errors.New("a map has duplicate keys")
	errNotFinite = errors.New("a float is NaN or infinite, which JSON cannot hold")
)

// AppendJSON appends a record as atproto JSON, with its keys in their order and its integers exact.
// On failure it returns dst as it was, and an error that quotes nothing from the record.
func AppendJSON(dst, record []byte) ([]byte, error) {
	s := NewScanner(record)
	if s.Peek() != TypeMap {
		return dst, errNotMap
	}
	out := s.appendValue(dst, maxDepth)
	if len(s.Rest()) > 0 {
		s.fail(errTrailing)
	}
	if s.err != nil {
		return dst, s.err
	}
	return out, nil
}

func (s *Scanner) appendValue(dst []byte, levels int) []byte {
	kind := s.Peek()
	if levels == 0 && (kind == TypeMap || kind == TypeArray) {
		s.fail(errDepth)
		return dst
	}
	switch kind {
	case TypeMap:
		return s.appendMap(dst, levels-1)
	case TypeArray:
		dst = append(dst, '[')
		for i, n := 0, s.Array(); i < n && s.err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = s.appendValue(dst, levels-1)
		}
		return append(dst, ']')
	case TypeText:
		return AppendString(dst, s.Text())
	case TypeBytes:
		dst = base64.RawStdEncoding.AppendEncode(append(dst, `{"$bytes":"`...), s.Bytes())
		return append(dst, `"}`...)
	case TypeLink:
		return append(s.appendLink(append(dst, `{"$link":"`...)), `"}`...)
	case TypeInt:
		return s.appendInt(dst)
	case TypeBool:
		return strconv.AppendBool(dst, s.Bool())
	case TypeNull:
		s.Null()
		return append(dst, "null"...)
	case TypeFloat:
		return s.appendFloat(dst)
	default:
		s.Skip() // Skip sets the error that describes this value
		return dst
	}
}

// appendMap compares keys as written, since two different invalid ones can become the same string.
func (s *Scanner) appendMap(dst []byte, levels int) []byte {
	type span struct{ start, end int }
	compare := func(a, b span) int {
		if longer := (a.end - a.start) - (b.end - b.start); longer != 0 {
			return longer
		}
		return bytes.Compare(dst[a.start:a.end], dst[b.start:b.end])
	}
	keys, ascending := make([]span, 0, 16), true

	dst = append(dst, '{')
	for i, n := 0, s.Map(); i < n && s.err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		start := len(dst)
		dst = AppendString(dst, s.key())
		keys = append(keys, span{start, len(dst)})
		ascending = ascending && (i == 0 || compare(keys[i-1], keys[i]) < 0)
		dst = s.appendValue(append(dst, ':'), levels)
	}
	if !ascending && s.err == nil {
		slices.SortFunc(keys, compare)
		for i := 1; i < len(keys); i++ {
			if compare(keys[i-1], keys[i]) == 0 {
				s.fail(errDuplicate)
			}
		}
	}
	return append(dst, '}')
}

func (s *Scanner) appendLink(dst []byte) []byte {
	link := s.Link()
	if IsCID(link) {
		return AppendCID(dst, link)
	}
	other, err := cid.Cast(link)
	if err != nil {
		s.fail(errLink)
		return dst
	}
	return append(dst, other.String()...)
}

func (s *Scanner) appendInt(dst []byte) []byte {
	first, n := s.head()
	switch {
	case first>>5 == majorUint:
		return strconv.AppendUint(dst, n, 10)
	case n == math.MaxUint64:
		return append(dst, "-18446744073709551616"...)
	default:
		return strconv.AppendUint(append(dst, '-'), n+1, 10)
	}
}

func (s *Scanner) appendFloat(dst []byte) []byte {
	var f float64
	if err := cbor.Unmarshal(s.Raw(), &f); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		s.fail(errNotFinite)
		return dst
	}
	return strconv.AppendFloat(dst, f, 'g', -1, 64)
}

// AppendString appends s as a JSON string. Each byte that is not valid UTF-8 becomes U+FFFD.
func AppendString[T ~string | ~[]byte](dst []byte, s T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(s[i:min(i+utf8.UTFMax, len(s))]))
			// JavaScript and some line readers take U+2028 and U+2029 for line ends.
			if size > 1 && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		} else if r >= ' ' && r != '"' && r != '\\' {
			i++
			continue
		}
		dst = append(dst, s[copied:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, '\\', 'n')
		case utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		default:
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		copied = i
	}
	return append(append(dst, s[copied:]...), '"')
}
