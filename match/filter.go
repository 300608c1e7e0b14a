package match

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// Filter is one of a subscription's filters, as the API takes it. Every field that is present must
// match, and within a field any value. A nil list is absent. An empty list is refused, so JSON keeps
// it distinct from nil.
type Filter struct {
	DIDs          []string `json:"dids,omitzero"`
	DIDsIn        []string `json:"didsIn,omitzero"`
	DIDsNotIn     []string `json:"didsNotIn,omitzero"`
	Collections   []string `json:"collections,omitzero"`
	Operations    []string `json:"operations,omitzero"`
	Kinds         []string `json:"kinds,omitzero"`
	Subjects      []string `json:"subjects,omitzero"`
	SubjectsIn    []string `json:"subjectsIn,omitzero"`
	Keywords      []string `json:"keywords,omitzero"`
	KeywordFields []string `json:"keywordFields,omitzero"`
	Domains       []string `json:"domains,omitzero"`
	Langs         []string `json:"langs,omitzero"`
	Embeds        []string `json:"embeds,omitzero"`
	Labels        []string `json:"labels,omitzero"`
	Labelers      []string `json:"labelers,omitzero"`
	Where         string   `json:"where,omitempty"`
}

const (
	maxFilters      = 100
	maxWheres       = 20
	maxDIDs         = 10_000
	maxSets         = 20
	maxCollections  = 100
	maxSubjects     = 10_000
	maxKeywords     = 1_000
	maxKeywordRunes = 100
	maxDomains      = 1_000
	maxLangs        = 100
	maxLangBytes    = 64
	maxLabels       = 100
	maxLabelBytes   = 128
	maxLabelers     = 20
	maxChoices      = 100 // operations, kinds, keywordFields and embeds, counting repeats

	anyLabel    = "*"
	selfLabeler = "self"
)

// list describes one of a filter's lists.
type list struct {
	name      string
	values    *[]string
	limit     int
	normalize func(string) (string, error)
}

var (
	normalizeOperation    = oneOf(operationNames[:])
	normalizeKind         = oneOf(kindNames[:])
	normalizeKeywordField = oneOf(keywordFieldNames[:])
	normalizeEmbed        = oneOf(embedNames[:])
)

// lists returns an array, which need not be allocated.
func (f *Filter) lists() [15]list {
	return [...]list{
		{"dids", &f.DIDs, maxDIDs, normalizeDID},
		{"didsIn", &f.DIDsIn, maxSets, normalizeSetName},
		{"didsNotIn", &f.DIDsNotIn, maxSets, normalizeSetName},
		{"collections", &f.Collections, maxCollections, normalizeCollection},
		{"operations", &f.Operations, maxChoices, normalizeOperation},
		{"kinds", &f.Kinds, maxChoices, normalizeKind},
		{"subjects", &f.Subjects, maxSubjects, normalizeSubject},
		{"subjectsIn", &f.SubjectsIn, maxSets, normalizeSetName},
		{"keywords", &f.Keywords, maxKeywords, normalizeKeyword},
		{"keywordFields", &f.KeywordFields, maxChoices, normalizeKeywordField},
		{"domains", &f.Domains, maxDomains, normalizeDomain},
		{"langs", &f.Langs, maxLangs, normalizeLang},
		{"embeds", &f.Embeds, maxChoices, normalizeEmbed},
		{"labels", &f.Labels, maxLabels, normalizeLabel},
		{"labelers", &f.Labelers, maxLabelers, normalizeLabeler},
	}
}

// normalize checks each value by itself and returns a copy in normal form. Its errors are written to follow "filters[n]".
func (f Filter) normalize() (Filter, error) {
	empty := f.Where == ""
	for _, l := range f.lists() {
		if *l.values == nil {
			continue
		}
		empty = empty && l.values == &f.DIDsNotIn
		if err := l.normalizeAll(); err != nil {
			return f, fmt.Errorf("%s%w", "."+l.name, err) // Passing l.name itself would move every f to the heap.
		}
	}
	if empty && f.DIDsNotIn != nil {
		return f, errors.New(`.didsNotIn: this only narrows another field; add one such as collections, or ask for everyone else's records with "kinds": ["commit"]`)
	}
	if empty {
		return f, errors.New(`: an empty filter is refused; name some dids or collections, or ask for every record with {"kinds": ["commit"]}`)
	}
	where := strings.TrimSpace(f.Where)
	if where == "" && f.Where != "" {
		return f, errors.New(".where: the expression is blank; write one")
	}
	f.Where = where
	return f, nil
}

// normalizeAll's errors are written to follow the list's name.
func (l list) normalizeAll() error {
	given := *l.values
	if len(given) == 0 {
		return errors.New(": an empty list matches nothing; add a value, or remove the whole filter")
	}
	if len(given) > l.limit {
		return fmt.Errorf(": %d values, and a filter takes at most %d", len(given), l.limit)
	}
	kept := make([]string, 0, len(given))
	seen := make(map[string]bool, len(given))
	for i, typed := range given {
		value, err := l.normalize(strings.TrimSpace(typed))
		if err != nil {
			return fmt.Errorf("[%d]: %w", i, err)
		}
		if !seen[value] {
			seen[value] = true
			kept = append(kept, value)
		}
	}
	*l.values = kept
	return nil
}

func oneOf(names []string) func(string) (string, error) {
	return func(s string) (string, error) {
		if i := slices.Index(names, strings.ToLower(s)); i >= 0 {
			return names[i], nil
		}
		return "", fmt.Errorf("%s is not one of %s", syntax.Quote(s), strings.Join(names, ", "))
	}
}

func normalizeDID(s string) (string, error) {
	account, err := syntax.Account(s)
	if err != nil {
		return "", err
	}
	return account, needDID(account)
}

func needDID(account string) error {
	if !syntax.IsDID(account) {
		return fmt.Errorf("the handle %s must be resolved to a DID first", syntax.Quote(account))
	}
	return nil
}

// normalizeSetName leaves the meaning of a name to the caller of WithMembers.
func normalizeSetName(s string) (string, error) {
	if s == "" {
		return "", errors.New("the set is blank")
	}
	return s, nil
}

func normalizeSubject(s string) (string, error) {
	u, err := syntax.Subject(s)
	if err != nil {
		return "", err
	}
	if u.Collection == "" {
		return u.Authority, needDID(u.Authority)
	}
	return u.String(), needDID(u.Authority)
}

func normalizeCollection(s string) (string, error) {
	if s == "*" {
		return "", errors.New(`"*" is not needed; leave collections out to match any, or ask for every record with {"kinds": ["commit"]}`)
	}
	example := s
	if prefix, ok := strings.CutSuffix(s, ".*"); ok {
		example = prefix + ".a.b"
	}
	if !syntax.IsNSID(example) {
		return "", fmt.Errorf("%s is not a collection such as app.bsky.feed.post, or a prefix such as app.bsky.feed.*", syntax.Quote(s))
	}
	normalized := string(lowerDomain([]byte(s)))
	// The last part's case counts, so one that was capitalised along with the rest would never match.
	name := s[strings.LastIndexByte(s, '.')+1:]
	if unicode.IsUpper(rune(name[0])) && (normalized != s || strings.HasPrefix(s, "app.bsky.")) {
		return "", fmt.Errorf("letter case counts in the last part of %s; did you mean %s?", syntax.Quote(s), strings.ToLower(s))
	}
	return normalized, nil
}

func normalizeKeyword(s string) (string, error) {
	if n := utf8.RuneCountInString(s); n > maxKeywordRunes {
		return "", fmt.Errorf("%d characters, and a keyword has at most %d", n, maxKeywordRunes)
	}
	if !utf8.ValidString(s) {
		return "", fmt.Errorf("%s is not valid UTF-8", syntax.Quote(s))
	}
	if foldString(s) == "" {
		return "", errors.New("the keyword is blank")
	}
	return strings.Join(strings.Fields(s), " "), nil
}

var langPattern = regexp.MustCompile(`^([a-z]{2,3}|[ix])(-[a-z0-9]{1,8})*$`)

// normalizeLang also takes the spelling of a locale, such as pt_BR.
func normalizeLang(s string) (string, error) {
	tag := strings.ReplaceAll(strings.ToLower(s), "_", "-")
	if len(tag) > maxLangBytes || !langPattern.MatchString(tag) {
		return "", fmt.Errorf("%s is not a language tag such as en or pt-BR", syntax.Quote(s))
	}
	return tag, nil
}

func normalizeLabel(s string) (string, error) {
	if s == "" || len(s) > maxLabelBytes || !utf8.ValidString(s) {
		return "", fmt.Errorf(`%s is not a label value, which is 1 to %d bytes of text, or "*" for any`, syntax.Quote(s), maxLabelBytes)
	}
	return s, nil
}

func normalizeLabeler(s string) (string, error) {
	if strings.EqualFold(s, selfLabeler) {
		return selfLabeler, nil
	}
	return normalizeDID(s)
}
