package sets

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/wire"
)

// A Set is all that is known of a set but its members. It never changes once it is in the Catalog.
// Its fields are stored under these names.
type Set struct {
	ID        uint32
	Name      Name
	List      Name   // For a starter pack, this is its list, once that is known.
	Owner     string // Its downloads count as this owner's.
	CreatedAt time.Time

	Count   int64
	ReadyAt time.Time // This is when it was first whole, or zero.
	Skipped int64     // This many of its items have no valid subject or signature.
	Full    string    // This says which limit has stopped it from growing, if one has.
	FullAt  time.Time // It has been Full since then.
	Missing bool      // Its list, starter pack or account does not exist.
	Error   string    // This says why it is not up to date.
	Unused  bool      // Nobody needs it, and its members are being deleted.

	// Rev is that of the repository that it was last loaded from. Commits up to it are already taken in.
	Rev string
	// Each load is a generation. The items that it does not write again are deleted when it ends.
	Generation uint64
	// Items of generations before this one belong to a list that the starter pack no longer has.
	ListGeneration uint64

	Handles *Handles `cbor:",omitempty"` // It is a pointer so that sets can be compared.

	Load Load // This is zero unless the set has to be loaded.
}

// Handles has the DID that each handle led to when an Own set was put, so that a later put notices a change of hands.
type Handles map[string]string

// KnownHandles returns the set's Handles, which may be nil.
func (s *Set) KnownHandles() Handles {
	if s.Handles == nil {
		return nil
	}
	return *s.Handles
}

// A Load is one reading of a set's members from their source.
type Load struct {
	Serial  uint64    // This changes when the load has to start over.
	AskedAt time.Time // A download that began before this will not do.
	From    time.Time // The members may have been wrong since then.
	Through string    // The repository must have reached this rev.
	Begun   bool      // Items have been written.
	Changed bool      // An account has joined or left, later than it should have.
	Cursor  string    // The labeler's or the relay's listing has been read to here.

	Failures int
	NextAt   time.Time // The next attempt starts no earlier than this.
}

// NeedsLoad reports whether a load is due or under way.
func (s *Set) NeedsLoad() bool { return s.Load.Serial != 0 }

// Source returns the set that has the items: the set itself, or a starter pack's list.
func (s *Set) Source() Name { return cmp.Or(s.List, s.Name) }

// ItemCollection returns the collection whose records are the set's items, or "" if its items are not records.
func (s *Set) ItemCollection() string {
	return itemCollections[s.Source().Kind]
}

var itemCollections = map[Kind]string{List: ListItemCollection, Follows: FollowCollection, Blocks: BlockCollection}

// Subject returns the account that a record of ItemCollection puts into the set, or "" if it puts in none.
// It reports true for a record that is meant for the set, and has no valid subject.
func (s *Set) Subject(record []byte) (did string, bad bool) {
	if source := s.Source(); source.Kind == List && textField(record, "list") != source.String() {
		return "", false
	}
	if did = textField(record, "subject"); !syntax.IsDID(did) {
		return "", true
	}
	return did, false
}

// ListOf returns the list that a starter pack's record points at.
func ListOf(starterPack []byte) (Name, bool) {
	u, err := syntax.ParseURI(textField(starterPack, "list"))
	return Name{List, u.Authority, u.RKey}, err == nil && syntax.IsDID(u.Authority) && u.Collection == ListCollection && u.RKey != ""
}

// textField returns "" unless the record has a string under the key.
func textField(record []byte, key string) string {
	s := dagcbor.NewScanner(record)
	for range s.Map() {
		if string(s.Text()) == key {
			return string(s.Text())
		}
		s.Skip()
	}
	return ""
}

// Stats describes the set to a subscriber.
func (s *Set) Stats() wire.SetStats {
	stats := wire.SetStats{Set: s.Name.String(), State: wire.SetReady, Members: s.Count, Error: cmp.Or(s.Error, s.Full)}
	switch {
	case s.Missing || s.Load.Failures > 0:
		stats.State = wire.SetFailed
	case s.ReadyAt.IsZero():
		stats.State = wire.SetLoading
	}
	if stats.Error == "" && s.Skipped > 0 {
		stats.Error = fmt.Sprintf("%d of its items were passed over, for want of a valid subject or signature", s.Skipped)
	}
	return stats
}
