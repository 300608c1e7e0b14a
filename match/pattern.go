package match

import (
	"errors"
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const (
	maxPatternSize  = 1_000  // instructions of one regular expression
	maxPatternsCost = 30_000 // instructions of all in one set, with their classCost

	unicodeClassCost   = 100     // a class such as \pL holds as much memory as this many instructions
	lastCasedRune      = 125_251 // no character after it has another case
	foldedRunesPerCost = 100
)

var ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)

// A pattern is a compiled argument of matches.
type pattern struct {
	*regexp.Regexp
	size int // instructions
}

// patterns holds the regular expressions of one set, and bounds the time and memory of compiling them.
type patterns struct {
	bySource map[string]pattern
	cost     int
	stored   bool // they have been accepted before, so none is refused for its cost
}

func newPatterns(stored bool) *patterns {
	return &patterns{bySource: map[string]pattern{}, stored: stored}
}

// add compiles a pattern. Each step is taken only when the one before has shown that it is affordable.
func (p *patterns) add(source string) error {
	if _, ok := p.bySource[source]; ok {
		return nil
	}
	if err := p.spend(classCost(source)); err != nil {
		return err
	}
	size, err := p.size(source)
	if err != nil {
		return err
	}
	if err := p.spend(size); err != nil {
		return err
	}
	// The empty group changes no match. It keeps regexp from making a "one-pass" copy of a pattern
	// that begins with ^, which takes 8 MiB for ^\pL{990}$.
	re, err := regexp.Compile("()" + source)
	if err != nil {
		return badPattern(err)
	}
	p.bySource[source] = pattern{re, size}
	return nil
}

func (p *patterns) spend(cost int) error {
	if !p.stored && p.cost+cost > maxPatternsCost {
		return errors.New(`the subscription's patterns are too costly to compile; use fewer of them, fewer classes such as \pL, or fewer ranges under (?i)`)
	}
	p.cost += cost
	return nil
}

// classCost estimates the work of parsing a pattern's character classes. When case is ignored, the
// parser visits each character of a range, so every hyphen is charged for the character after it.
func classCost(source string) int {
	cost := unicodeClassCost * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if !ignoresCase.MatchString(source) {
		return cost
	}
	for _, after := range strings.Split(source, "-")[1:] {
		first, _ := utf8.DecodeRuneInString(after + " ")
		end := int64(first)
		if escape, ok := strings.CutPrefix(after, `\x{`); ok {
			digits, _, _ := strings.Cut(escape, "}")
			end, _ = strconv.ParseInt(digits, 16, 32) // the parser will refuse what is not a number
		}
		cost += int(min(end, lastCasedRune)) / foldedRunesPerCost
	}
	return cost
}

// size returns the number of a pattern's instructions, or an error if it has too many.
func (p *patterns) size(source string) (int, error) {
	tree, err := resyntax.Parse(source, resyntax.Perl)
	if err != nil {
		return 0, badPattern(err)
	}
	size := expandedSize(tree)
	if p.stored || size <= 2*maxPatternSize { // an exact count is affordable
		program, err := resyntax.Compile(tree.Simplify())
		if err != nil {
			return 0, badPattern(err)
		}
		size = len(program.Inst)
	}
	if size > maxPatternSize {
		return 0, fmt.Errorf("a pattern of about %d instructions, and one has at most %d; shorten it, or lower its repeat counts", size, maxPatternSize)
	}
	return size, nil
}

// expandedSize estimates a pattern's instructions without writing out its repeats.
func expandedSize(re *resyntax.Regexp) int {
	size := 0
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	switch re.Op {
	case resyntax.OpLiteral:
		return len(re.Rune)
	case resyntax.OpConcat:
		return size
	case resyntax.OpRepeat:
		copies := max(re.Min, re.Max, 1)
		return copies*size + copies - re.Min
	}
	return size + 1
}

func badPattern(err error) error {
	return fmt.Errorf("invalid matches argument: %s", syntax.Clean(err.Error(), maxErrorBytes))
}
