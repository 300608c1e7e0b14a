package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

const maxFields = 64

// A field is one pair of a map that carries its own signature: a commit or a label.
type field struct {
	name    []byte
	value   []byte
	encoded []byte // name and value as they arrived
}

// appendFields appends the fields of an encoded map, in canonical order.
func appendFields(fields []field, object []byte) ([]field, error) {
	s := dagcbor.NewScanner(object)
	n := s.Map()
	if n > maxFields {
		return nil, fmt.Errorf("more than %d fields", maxFields)
	}
	for range n {
		from := s.Rest()
		name, value := s.Text(), s.Raw()
		fields = append(fields, field{name, value, from[:len(from)-len(s.Rest())]})
	}
	if s.Err() != nil {
		return nil, s.Err()
	}
	if len(s.Rest()) > 0 {
		return nil, errors.New("bytes follow the map")
	}
	slices.SortFunc(fields, func(a, b field) int {
		return cmp.Or(len(a.name)-len(b.name), bytes.Compare(a.name, b.name))
	})
	for i := 1; i < len(fields); i++ {
		if bytes.Equal(fields[i-1].name, fields[i].name) {
			return nil, errors.New("a field is repeated")
		}
	}
	return fields, nil
}

// signedFields reports whether the field sig is the key's signature of the others. Their bytes are
// reused, not encoded again, so that no default or null is gained or lost.
func (k *Key) signedFields(fields []field) bool {
	at := slices.IndexFunc(fields, func(f field) bool { return string(f.name) == "sig" })
	if at < 0 {
		return false
	}
	message := appendHead(make([]byte, 0, 512), cborMap, len(fields)-1)
	for i, f := range fields {
		if i != at {
			message = append(message, f.encoded...)
		}
	}
	sig := dagcbor.NewScanner(fields[at].value)
	return k.signed(message, sig.Bytes())
}

// CBOR's major types, in place in an item's first byte.
const (
	cborUint  = 0 << 5
	cborBytes = 2 << 5
	cborArray = 4 << 5
	cborMap   = 5 << 5
)

// appendHead appends the shortest start of a CBOR item.
func appendHead(dst []byte, major byte, n int) []byte {
	switch {
	case n < 24:
		return append(dst, major|byte(n))
	case n < 1<<8:
		return append(dst, major|24, byte(n))
	case n < 1<<16:
		return append(dst, major|25, byte(n>>8), byte(n))
	default:
		return append(dst, major|26, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
	}
}
