// Package syntax checks atproto's identifiers and tidies what people type.
//
// The Is functions run on every firehose frame, so they take strings or bytes alike, use no
// regular expressions and allocate nothing. They are as strict as the specifications; Account,
// Subject and ServerURL are the forgiving ones, for input from a person.
package syntax

const (
	maxDID       = 2048
	maxHandle    = 253
	maxNSID      = 317
	maxSegment   = 63
	maxRecordKey = 512
	minCID       = 8
	maxCID       = 256
)

// InvalidHandle stands for a handle that does not resolve in both directions.
const InvalidHandle = "handle.invalid"

// class is a set of ASCII character classes.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	hyphen
	didMark
	keyMark
	cidMark

	letter = lower | upper
	alnum  = letter | digit
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		lower:   "abcdefghijklmnopqrstuvwxyz",
		upper:   "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		digit:   "0123456789",
		hyphen:  "-",
		didMark: "._:%-",
		keyMark: "._:~-",
		cidMark: "+=",
	} {
		for _, b := range []byte(members) {
			table[b] |= c
		}
	}
	return table
}()

func is(b byte, c class) bool { return classes[b]&c != 0 }

func all[T ~string | ~[]byte](s T, c class) bool {
	for i := range len(s) {
		if !is(s[i], c) {
			return false
		}
	}
	return true
}

// IsDID reports whether s is a DID, of any method.
func IsDID[T ~string | ~[]byte](s T) bool {
	if len(s) < len("did:m:v") || len(s) > maxDID || string(s[:4]) != "did:" {
		return false
	}
	i := 4
	for i < len(s) && is(s[i], lower) {
		i++
	}
	last := s[len(s)-1]
	return i > 4 && i < len(s) && s[i] == ':' && last != ':' && last != '%' && all(s[i+1:], alnum|didMark)
}

// IsHandle reports whether s is a handle, in any case. It says nothing of reserved endings.
func IsHandle[T ~string | ~[]byte](s T) bool {
	if len(s) > maxHandle {
		return false
	}
	count, last := segments(s)
	return count >= 2 && is(s[last], letter)
}

// IsNSID reports whether s is a namespaced identifier, such as a collection's name.
func IsNSID[T ~string | ~[]byte](s T) bool {
	if len(s) > maxNSID {
		return false
	}
	count, last := segments(s)
	return count >= 3 && is(s[0], letter) && is(s[last], letter) && all(s[last:], alnum)
}

// segments counts the dot-separated DNS labels of s and finds where the last begins.
// The count is 0 if any is malformed.
func segments[T ~string | ~[]byte](s T) (count, last int) {
	start := 0
	for i := 0; i <= len(s); i++ {
		if i < len(s) && is(s[i], alnum|hyphen) {
			continue
		}
		if i < len(s) && s[i] != '.' || i == start || i-start > maxSegment || s[start] == '-' || s[i-1] == '-' {
			return 0, 0
		}
		count, last, start = count+1, start, i+1
	}
	return count, last
}

// IsCIDText reports whether s looks like a version 1 CID in some base. It does not decode it.
func IsCIDText(s string) bool {
	isVersion0 := len(s) == 46 && s[:2] == "Qm"
	return len(s) >= minCID && len(s) <= maxCID && !isVersion0 && all(s, alnum|cidMark)
}

// IsRecordKey reports whether s may name a record within a collection.
func IsRecordKey[T ~string | ~[]byte](s T) bool {
	if len(s) <= 2 && (string(s) == "" || string(s) == "." || string(s) == "..") {
		return false
	}
	return len(s) <= maxRecordKey && all(s, alnum|keyMark)
}
