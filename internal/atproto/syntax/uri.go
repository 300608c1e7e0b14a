package syntax

import (
	"fmt"
	"strings"
)

// URI is an at:// URI. Collection and RKey are empty when it names a whole account.
type URI struct{ Authority, Collection, RKey string }

// ParseURI reads the restricted form that records use: no query, fragment or trailing slash.
func ParseURI(s string) (URI, error) {
	rest, ok := strings.CutPrefix(s, "at://")
	if !ok {
		return URI{}, fmt.Errorf("%s does not begin with at://", Quote(s))
	}
	authority, rest, hasCollection := strings.Cut(rest, "/")
	collection, rkey, hasKey := strings.Cut(rest, "/")
	switch {
	case !IsDID(authority) && !IsHandle(authority):
		return URI{}, fmt.Errorf("%s after at:// is neither a DID nor a handle", Quote(authority))
	case hasCollection && !IsNSID(collection):
		return URI{}, fmt.Errorf("%s is not a collection name such as app.bsky.feed.post", Quote(collection))
	case hasKey && !IsRecordKey(rkey):
		return URI{}, fmt.Errorf("%s is not a record key", Quote(rkey))
	}
	return URI{authority, collection, rkey}, nil
}

func (u URI) String() string {
	switch {
	case u.Collection == "":
		return "at://" + u.Authority
	case u.RKey == "":
		return "at://" + u.Authority + "/" + u.Collection
	}
	return "at://" + u.Authority + "/" + u.Collection + "/" + u.RKey
}
