// Package identity resolves DIDs to keys and hosts, and handles to DIDs.
//
// A look-up takes a thousand times as long as checking a signature, so the pipeline never waits for
// one: it asks [Resolver.Cached], and parks an account's events while [Resolver.Resolve] runs
// elsewhere. Look-ups are merged per DID and share nothing but a rate limit, so a slow host delays
// only its own account. Recent identities are kept in memory, and the rest in a [Cache] on disk.
//
// Keys change with or without notice. [Resolver.Invalidate] handles the first case and
// [Resolver.Suspect] the second, rationed so that forged events cannot become a stream of look-ups.
package identity

import (
	"bytes"
	"errors"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/verify"
)

// ErrNotFound is wrapped by the error for a DID that is known not to exist. Any other error may pass.
var ErrNotFound = errors.New("the DID does not exist")

// An Identity is what hookd needs of a DID document. It is shared, and must not be changed.
type Identity struct {
	DID      string
	Key      *verify.Key // #atproto, or nil
	LabelKey *verify.Key // #atproto_label, or nil
	Handle   string      // as claimed, in lower case; not verified
	PDS      string      // a URL from a stranger, or empty
	Labeler  string      // likewise
	Fetched  time.Time   // when the look-up began
}

// A Cache keeps identities across restarts. It may drop any of them, and must be safe for
// concurrent use and never wait for the disk. It is called with the resolver's lock held.
type Cache interface {
	Get(did string) []byte
	Put(did string, v []byte)
	Delete(did string)
}

type noCache struct{}

func (noCache) Get(string) []byte  { return nil }
func (noCache) Put(string, []byte) {}
func (noCache) Delete(string)      {}

// stored is an Identity as the Cache holds it. One that does not decode is fetched again, so
// changing this needs no migration.
type stored struct {
	_                    struct{} `cbor:",toarray"`
	Fetched              int64    // Unix nanoseconds
	Key, LabelKey        *verify.Key
	Handle, PDS, Labeler string
}

func (id *Identity) encode() ([]byte, error) {
	return cbor.Marshal(stored{
		Fetched: id.Fetched.UnixNano(), Key: id.Key, LabelKey: id.LabelKey,
		Handle: id.Handle, PDS: id.PDS, Labeler: id.Labeler,
	})
}

func decode(did string, encoded []byte) *Identity {
	var s stored
	if cbor.Unmarshal(encoded, &s) != nil {
		return nil
	}
	return &Identity{
		DID: did, Fetched: time.Unix(0, s.Fetched), Key: s.Key, LabelKey: s.LabelKey,
		Handle: s.Handle, PDS: s.PDS, Labeler: s.Labeler,
	}
}

// sameAs reports whether two look-ups found the same thing.
func (id *Identity) sameAs(other *Identity) bool {
	redated := *other
	redated.Fetched = id.Fetched
	a, errA := id.encode()
	b, errB := redated.encode()
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
