// Package sets says what a set of accounts is, and keeps all of them, with their members, in memory in a [Catalog].
//
// It stores and fetches nothing. Package history loads a set, the engine changes it as the stream goes by, and package
// state keeps it.
package sets

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// A Kind says where a set's members come from. The words are stored, and all but two are how a set is written.
type Kind string

// These are the kinds of set.
const (
	List        Kind = "list"
	StarterPack Kind = "starterpack"
	Follows     Kind = "follows"
	Blocks      Kind = "blocks"
	Label       Kind = "label"
	Collection  Kind = "collection"
	Own         Kind = "set" // Its owner puts the members there.
)

// Sets are read from the records of these collections.
const (
	ListCollection        = "app.bsky.graph.list"
	ListItemCollection    = "app.bsky.graph.listitem"
	StarterPackCollection = "app.bsky.graph.starterpack"
	FollowCollection      = "app.bsky.graph.follow"
	BlockCollection       = "app.bsky.graph.block"
)

const maxLabelBytes = 128

// A Name identifies a set.
type Name struct {
	Kind Kind
	// Account has the records, makes the labels, or owns an Own set. It is empty for a Collection. After Parse it may
	// be a handle, or empty where the text leaves it out.
	Account string
	Value   string // This is a record key, a label's value, an NSID or an Own set's name.
}

// String writes the name in normal form, which leaves out the owner of an Own set.
func (n Name) String() string {
	switch {
	case n.Kind == List || n.Kind == StarterPack:
		return "at://" + n.Account + "/" + n.Path()
	case n.Kind == Follows || n.Kind == Blocks:
		return string(n.Kind) + ":" + n.Account
	case n.Kind == Label && n.Account != "":
		return "label:" + n.Value + "@" + n.Account
	}
	return string(n.Kind) + ":" + n.Value
}

// Path is where the record of a list or a starter pack is in its repository.
func (n Name) Path() string { return "app.bsky.graph." + string(n.Kind) + "/" + n.Value }

// Parse reads a set as a person would type it.
func Parse(typed string) (n Name, err error) {
	typed = strings.TrimSpace(typed)
	kind, rest, _ := strings.Cut(typed, ":")
	n.Kind, rest = Kind(strings.ToLower(strings.TrimSpace(kind))), strings.TrimSpace(rest)
	switch n.Kind {
	case Follows, Blocks:
		n.Account, err = syntax.Account(rest)
	case Label:
		return parseLabel(rest)
	case Collection:
		n.Value, err = parseNSID(rest)
	case Own:
		n.Value, err = OwnName(rest)
	default:
		return parseRecord(typed)
	}
	return n, err
}

// Of returns the set that a filter of an owner's means by a name in normal form.
func Of(owner, normal string) Name {
	n, _ := Parse(normal)
	if n.Kind == Own {
		n.Account = owner
	}
	return n
}

var ownName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// OwnName puts the name of an Own set into normal form.
func OwnName(typed string) (string, error) {
	name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "set:")
	if !ownName.MatchString(name) {
		return "", fmt.Errorf("%s is not a set's name: use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit", syntax.Quote(typed))
	}
	return name, nil
}

func parseLabel(typed string) (n Name, err error) {
	value, labeler, hasLabeler := strings.Cut(typed, "@")
	n = Name{Kind: Label, Value: strings.TrimSpace(value)} // Labelers tell upper from lower case.
	if n.Value == "" || n.Value == "*" || len(n.Value) > maxLabelBytes || strings.ContainsFunc(n.Value, unicode.IsControl) {
		return n, fmt.Errorf("a label's set needs one value of up to %d bytes, as in label:spam@mod.example", maxLabelBytes)
	}
	if hasLabeler {
		n.Account, err = syntax.Account(labeler)
	}
	return n, err
}

// parseNSID lowers all but the last part, which alone may have capitals.
func parseNSID(typed string) (string, error) {
	if !syntax.IsNSID(typed) {
		return "", fmt.Errorf("%s is not one whole collection, such as com.example.note", syntax.Quote(typed))
	}
	last := strings.LastIndexByte(typed, '.')
	return strings.ToLower(typed[:last]) + typed[last:], nil
}

var (
	starterPackPage = regexp.MustCompile(`^(?i:(?:https?://)?(?:www\.)?bsky\.app/(?:starter-pack|start))/([^/?#]+)/([^/?#]+)/?(?:[?#].*)?$`)
	errShortLink    = errors.New("a go.bsky.app link hides its starter pack; open it, and give the address that it leads to")
)

func parseRecord(typed string) (Name, error) {
	if strings.Contains(strings.ToLower(typed), "go.bsky.app/") {
		return Name{}, errShortLink
	}
	if page := starterPackPage.FindStringSubmatch(typed); page != nil {
		account, _ := url.PathUnescape(page[1]) // A bad escape leaves it empty, which is refused below.
		typed = "at://" + account + "/" + StarterPackCollection + "/" + page[2]
	}
	u, err := syntax.Subject(typed)
	switch {
	case err == nil && u.Collection == ListCollection:
		return Name{List, u.Authority, u.RKey}, nil
	case err == nil && u.Collection == StarterPackCollection:
		return Name{StarterPack, u.Authority, u.RKey}, nil
	case err == nil && u.Collection == "":
		return Name{}, fmt.Errorf("%s is an account, not a set; put it in dids, or write follows:%s for whom it follows", syntax.Quote(typed), u.Authority)
	}
	return Name{}, fmt.Errorf("%s is not a set: give the URL or at:// URI of a list or starter pack, or follows:ACCOUNT, blocks:ACCOUNT, label:VALUE@LABELER, collection:NSID or set:NAME", syntax.Quote(typed))
}
