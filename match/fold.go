package match

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// A folder puts text in the form in which keywords are compared: NFKC, case folded, without invisible
// characters, trimmed, and with one space for each run of white space. It reuses its buffers.
type folder struct {
	a, b []byte
	iter *norm.Iter
}

func foldString(s string) string { return string(new(folder).append(nil, []byte(s))) }

func (f *folder) append(dst, text []byte) []byte {
	for _, b := range text {
		if b >= utf8.RuneSelf {
			text = f.unicode(text)
			break
		}
	}
	start, space := len(dst), false
	for _, b := range text {
		if b == ' ' || b >= '\t' && b <= '\r' {
			space = len(dst) > start
			continue
		}
		if space {
			dst, space = append(dst, ' '), false
		}
		dst = append(dst, lowerASCII(b))
	}
	return dst
}

// caseFolder has no state, so it can be shared.
var caseFolder transform.Transformer = cases.Fold()

// unicode returns bytes that are valid until the next call.
func (f *folder) unicode(text []byte) []byte {
	f.a = f.a[:0]
	for _, r := range string(text) {
		if r = plainRune(r); r >= 0 {
			f.a = utf8.AppendRune(f.a, r)
		}
	}
	f.b = f.appendNFKC(f.b[:0], f.a)
	f.a, _, _ = transform.Append(caseFolder, f.a[:0], f.b) // valid UTF-8 cannot fail

	// Folding can undo a composition, and turns the Turkish İ into an i with a second dot.
	f.b = f.b[:0]
	for rest, more := f.a, true; more; {
		var part []byte
		part, rest, more = bytes.Cut(rest, []byte("i\u0307"))
		f.b = append(f.b, part...)
		if more {
			f.b = append(f.b, 'i')
		}
	}
	f.a = f.appendNFKC(f.a[:0], f.b)
	return f.a
}

// appendNFKC is norm.NFKC.Append without the allocation.
func (f *folder) appendNFKC(dst, text []byte) []byte {
	normal := norm.NFKC.QuickSpan(text)
	dst = append(dst, text[:normal]...)
	if normal == len(text) {
		return dst
	}
	if f.iter == nil {
		f.iter = new(norm.Iter)
	}
	for f.iter.Init(norm.NFKC, text[normal:]); !f.iter.Done(); {
		dst = append(dst, f.iter.Next()...)
	}
	return dst
}

func plainRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf, isFlagTag(r):
		return r
	case r == '’', r == '‘': // what phones type for an apostrophe
		return '\''
	case r == '™': // NFKC would make it two more letters of the word before
		return '®'
	case unicode.IsSpace(r):
		return ' '
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return -1
	}
	return r
}
