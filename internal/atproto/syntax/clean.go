package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxQuoted = 100

// Clean makes a stranger's text safe for one line of a log or terminal, in at most limit bytes.
// Line breaks and tabs become spaces, other control and direction characters are dropped, and
// invalid bytes become U+FFFD.
func Clean(untrusted string, limit int) string {
	var b strings.Builder
	for _, r := range untrusted {
		switch {
		case unicode.IsSpace(r):
			r = ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			continue
		}
		if b.Len()+utf8.RuneLen(r) > limit {
			break
		}
		b.WriteRune(r)
	}
	return b.String()
}

// Quote shows a stranger's value in a message: escaped, and cut short if it is long.
func Quote(untrusted string) string {
	if len(untrusted) > maxQuoted {
		return strconv.Quote(strings.ToValidUTF8(untrusted[:maxQuoted], "") + "...")
	}
	return strconv.Quote(untrusted)
}
