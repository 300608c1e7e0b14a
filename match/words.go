package match

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// maxTextBytes bounds the work that one textField of a record can cause. A post's text has at most 3,000.
const maxTextBytes = 100_000

// textSeparator is not UTF-8, so no keyword can reach from one string into the next.
const textSeparator = " \xff "

// searchText is a record's text and tags, folded and cut into tokens. A keyword matches where it equals
// a run of whole tokens, so the one mechanism gives whole words in English, where a token is a word,
// and substrings in Japanese, where it is a character.
type searchText struct {
	folded  []byte  // the text, then each tag with its #
	tokens  []token // of the text, and one more that starts at its end
	tagEnds []int
	folder  folder
}

type token struct {
	start int32
	class runeClass
	inTag bool // a hashtag that reaches this token would include it
}

type runeClass uint8

const (
	classSymbol   runeClass = iota // punctuation or an emoji: a token by itself
	classSpace                     // a token by itself, in which no keyword begins or ends
	classWord                      // joins its neighbours
	classUnspaced                  // a letter of a script in which word boundaries do not show
	classFlag                      // joins in pairs
	classMark                      // joins whatever it follows
)

func (s *searchText) set(texts, tags [][]byte) {
	s.folded = s.folded[:0]
	room := maxTextBytes
	for i := 0; i < len(texts) && room >= 0; i++ {
		if i > 0 {
			s.folded = append(s.folded, textSeparator...)
		}
		s.folded = s.folder.append(s.folded, texts[i][:min(len(texts[i]), room)])
		room -= len(texts[i])
	}
	s.tokens = appendTokens(s.tokens[:0], s.folded)
	if room < 0 && len(s.tokens) > 1 {
		s.tokens = s.tokens[:len(s.tokens)-1] // the last may be only the start of a word
		end := &s.tokens[len(s.tokens)-1]
		s.folded, end.class = s.folded[:end.start], classSpace
	}
	if bytes.IndexByte(s.folded, '#') >= 0 {
		s.findTagTokens()
	}
	s.tagEnds = s.tagEnds[:0]
	for _, tag := range tags {
		if len(tag) <= maxKeywordRunes*utf8.UTFMax {
			s.folded = s.folder.append(append(s.folded, '#'), bytes.TrimPrefix(tag, []byte("#")))
			s.tagEnds = append(s.tagEnds, len(s.folded))
		}
	}
}

// findTagTokens sets inTag by the rule of Bluesky's clients: a hashtag runs to the next space, less any
// punctuation at its end. So #sci-fi is one tag, and "#sci!" is the tag #sci.
func (s *searchText) findTagTokens() {
	for i := len(s.tokens) - 2; i >= 0; i-- {
		t := &s.tokens[i]
		first, _ := utf8.DecodeRune(s.folded[t.start:])
		punctuation := t.class == classSymbol && unicode.IsPunct(first)
		t.inTag = t.class != classSpace && (!punctuation || s.tokens[i+1].inTag)
	}
}

// phrases visits everything that a keyword could equal. From each token it offers longer and longer
// runs, with their length in tokens other than spaces, for as long as visit says that some keyword may
// continue this way. A run that ends inside a hashtag is not whole, and only leads to longer ones.
func (s *searchText) phrases(visit func(phrase []byte, length int, whole bool) (longer bool)) {
	last := len(s.tokens) - 1
	for i, first := range s.tokens[:last] {
		hashtag := s.folded[first.start] == '#'
		if first.class == classSpace || hashtag && i > 0 && s.tokens[i-1].class == classWord {
			continue
		}
		length := 0
		for j := i + 1; j <= last; j++ {
			next := s.tokens[j]
			if s.tokens[j-1].class == classSpace {
				hashtag = j < last && s.folded[next.start] == '#'
				continue
			}
			length++
			if !visit(s.folded[first.start:next.start], length, !hashtag || !next.inTag) {
				break
			}
		}
	}
	start := int(s.tokens[last].start)
	for _, end := range s.tagEnds {
		visit(s.folded[start:end], 1, true)
		start = end
	}
}

// isIndexedPrefix reports whether an Index stores the prefixes of keywords that have this many tokens.
// It stores those of 1, 2, 4, 8 and so on, because all of them would take fifty times a keyword's bytes.
func isIndexedPrefix(length int) bool { return length&(length-1) == 0 }

// indexedPrefixes visits the prefixes of a folded keyword that an Index stores.
func indexedPrefixes(keyword string, visit func(prefix string)) {
	tokens, length := appendTokens(nil, []byte(keyword)), 0
	for i := 1; i < len(tokens)-1; i++ {
		if tokens[i-1].class == classSpace {
			continue
		}
		length++
		if isIndexedPrefix(length) {
			visit(keyword[:tokens[i].start])
		}
	}
}

func appendTokens(tokens []token, folded []byte) []token {
	open := classSpace // the class of the token that the next character might join
	for i := 0; i < len(folded); {
		r, size := utf8.DecodeRune(folded[i:])
		switch class := classify(r); {
		case class == classMark && open != classSpace, class == classWord && open == classWord:
		case class == classFlag && open == classFlag:
			open = classSymbol
		default:
			tokens, open = append(tokens, token{start: int32(i), class: class}), class
		}
		i += size
	}
	return append(tokens, token{start: int32(len(folded)), class: classSpace})
}

// unspacedScripts includes Hangul, whose spaces come only after the particles joined to a word.
var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao,
	unicode.Khmer, unicode.Myanmar, unicode.Tibetan, unicode.Bopomofo, unicode.Yi, unicode.Javanese,
	unicode.Balinese, unicode.Tai_Le, unicode.Tai_Tham, unicode.Tai_Viet, unicode.New_Tai_Lue,
}

func classify(r rune) runeClass {
	switch {
	case r >= 'a' && r <= 'z', r >= '0' && r <= '9', r == '_':
		return classWord
	case r == ' ':
		return classSpace
	case r < utf8.RuneSelf:
		return classSymbol
	case unicode.IsMark(r), isFlagTag(r):
		return classMark
	case unicode.Is(unicode.Regional_Indicator, r):
		return classFlag
	case !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return classSymbol
	case r >= '\u0e00' && (r == 'ー' || r == '〆' || unicode.In(r, unspacedScripts...)): // those two belong to no one script
		return classUnspaced
	}
	return classWord
}

// isFlagTag is true of the invisible letters that tell the flags of England, Scotland and Wales apart.
func isFlagTag(r rune) bool { return r >= '\U000e0020' && r <= '\U000e007f' }
