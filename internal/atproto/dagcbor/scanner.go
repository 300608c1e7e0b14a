// Package dagcbor reads DAG-CBOR in place and converts records to and from atproto JSON.
//
// Every frame of the firehose passes through a [Scanner], and most are dropped after a few fields, so
// it is written by hand: it returns slices of its input and never allocates. It is fuzzed against
// fxamacker/cbor, which does the work wherever speed does not matter.
//
// It holds input to DAG-CBOR's shape (definite lengths, text keys, no tag but links) and not to its
// canonical form. Real records have unsorted keys, floats and invalid UTF-8, and since hashes and
// signatures cover the bytes as received, accepting them weakens nothing.
package dagcbor

import (
	"encoding/binary"
	"errors"
	"math"
)

// maxDepth is how many maps and arrays may enclose one another within an item.
const maxDepth = 128

var (
	errTruncated = errors.New("not DAG-CBOR: truncated")
	errMalformed = errors.New("not DAG-CBOR: indefinite length or unknown kind of value")
	errKey       = errors.New("not DAG-CBOR: a map key is not a string")
	errLink      = errors.New("not DAG-CBOR: a tag is not a valid link")
	errDepth     = errors.New("nested more than 128 deep")
	errType      = errors.New("a value has the wrong type")
	errRange     = errors.New("an integer does not fit in 64 signed bits")
)

// CBOR's major types, which are the top three bits of an item's first byte.
const (
	majorUint = iota
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
)

// The first bytes of the simple values that DAG-CBOR has, and of the floats.
const (
	headFalse   = 0xf4
	headTrue    = 0xf5
	headNull    = 0xf6
	headFloat16 = 0xf9
	headFloat32 = 0xfa
	headFloat64 = 0xfb
)

const linkTag = 42

// Type is the kind of a value.
type Type uint8

// TypeInvalid also stands for the end of the input, and for anything after an error.
const (
	TypeInvalid Type = iota
	TypeMap
	TypeArray
	TypeText
	TypeBytes
	TypeLink
	TypeInt
	TypeBool
	TypeNull
	TypeFloat
)

var majorTypes = [8]Type{TypeInt, TypeInt, TypeBytes, TypeText, TypeArray, TypeMap, TypeLink, TypeInvalid}

// A Scanner reads values one after another. After the first error every method returns a zero
// value, so a caller reads a whole structure and checks Err once. Copying a Scanner saves its position.
type Scanner struct {
	buf []byte
	pos int
	err error
}

// NewScanner returns a Scanner at the start of b.
func NewScanner(b []byte) Scanner { return Scanner{buf: b} }

// Err returns the first error met.
func (s *Scanner) Err() error { return s.err }

// Rest returns the input not yet read.
func (s *Scanner) Rest() []byte { return s.buf[s.pos:] }

// fail moves to the end of the input, so that later reads fail without having to test s.err.
func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.buf)
}

// Peek returns the type of the next value without reading it.
func (s *Scanner) Peek() Type {
	if s.pos >= len(s.buf) {
		return TypeInvalid
	}
	switch first := s.buf[s.pos]; first {
	case headFalse, headTrue:
		return TypeBool
	case headNull:
		return TypeNull
	case headFloat16, headFloat32, headFloat64:
		return TypeFloat
	default:
		return majorTypes[first>>5]
	}
}

// head reads an item's first byte and the number that goes with it.
func (s *Scanner) head() (first byte, arg uint64) {
	if s.pos >= len(s.buf) {
		s.fail(errTruncated)
		return 0, 0
	}
	first = s.buf[s.pos]
	s.pos++
	info := first & 31
	if info < 24 {
		return first, uint64(info)
	}
	if info > 27 {
		s.fail(errMalformed)
		return 0, 0
	}
	switch b := s.take(1 << (info - 24)); len(b) {
	case 1:
		return first, uint64(b[0])
	case 2:
		return first, uint64(binary.BigEndian.Uint16(b))
	case 4:
		return first, uint64(binary.BigEndian.Uint32(b))
	case 8:
		return first, binary.BigEndian.Uint64(b)
	}
	return 0, 0
}

func (s *Scanner) take(n uint64) []byte {
	if n > uint64(len(s.buf)-s.pos) {
		s.fail(errTruncated)
		return nil
	}
	start := s.pos
	s.pos += int(n)
	return s.buf[start:s.pos:s.pos]
}

func (s *Scanner) str(major byte) []byte {
	first, n := s.head()
	if first>>5 != major {
		s.fail(errType)
		return nil
	}
	return s.take(n)
}

func (s *Scanner) count(major byte) int {
	first, n := s.head()
	if first>>5 != major {
		s.fail(errType)
		return 0
	}
	if n > uint64(len(s.buf)-s.pos) {
		s.fail(errTruncated)
		return 0
	}
	return int(n)
}

// Map reads the start of a map and returns how many pairs follow: never more than there are bytes left.
func (s *Scanner) Map() int { return s.count(majorMap) }

// Array reads the start of an array and returns how many values follow: never more than there are bytes left.
func (s *Scanner) Array() int { return s.count(majorArray) }

// Text reads a string, which may not be valid UTF-8.
func (s *Scanner) Text() []byte { return s.str(majorText) }

// Bytes reads a byte string.
func (s *Scanner) Bytes() []byte { return s.str(majorBytes) }

// Link reads a link and returns its binary CID, which is not empty and otherwise unchecked: see [IsCID].
func (s *Scanner) Link() []byte {
	first, tag := s.head()
	if first>>5 != majorTag {
		s.fail(errType)
		return nil
	}
	return s.tagged(tag)
}

func (s *Scanner) tagged(tag uint64) []byte {
	if first, n := s.head(); tag == linkTag && first>>5 == majorBytes {
		if b := s.take(n); len(b) > 1 && b[0] == 0 {
			return b[1:]
		}
	}
	s.fail(errLink)
	return nil
}

// Int reads an integer.
func (s *Scanner) Int() int64 {
	first, n := s.head()
	switch {
	case first>>5 > majorNegative:
		s.fail(errType)
	case n > math.MaxInt64:
		s.fail(errRange)
	case first>>5 == majorNegative:
		return -1 - int64(n)
	default:
		return int64(n)
	}
	return 0
}

// Bool reads a boolean.
func (s *Scanner) Bool() bool {
	first, _ := s.head()
	if first != headTrue && first != headFalse {
		s.fail(errType)
	}
	return first == headTrue
}

// Null reads the next value only if it is null, and reports whether it was.
func (s *Scanner) Null() bool {
	if s.pos < len(s.buf) && s.buf[s.pos] == headNull {
		s.pos++
		return true
	}
	return false
}

// Skip passes over one value, checking its shape and depth.
func (s *Scanner) Skip() { s.skip(maxDepth) }

// Raw is Skip, and returns the value's encoding.
func (s *Scanner) Raw() []byte {
	start := s.pos
	if s.Skip(); s.err != nil {
		return nil
	}
	return s.buf[start:s.pos:s.pos]
}

func (s *Scanner) skip(levels int) {
	first, arg := s.head()
	switch major := first >> 5; major {
	case majorUint, majorNegative:
	case majorBytes, majorText:
		s.take(arg)
	case majorArray, majorMap:
		if levels == 0 {
			s.fail(errDepth)
		}
		for ; arg > 0 && s.err == nil; arg-- {
			if major == majorMap {
				s.key()
			}
			s.skip(levels - 1)
		}
	case majorTag:
		s.tagged(arg)
	default:
		switch first {
		case headFalse, headTrue, headNull, headFloat16, headFloat32, headFloat64:
		default:
			s.fail(errMalformed)
		}
	}
}

func (s *Scanner) key() []byte {
	first, n := s.head()
	if first>>5 != majorText {
		s.fail(errKey)
		return nil
	}
	return s.take(n)
}
