// Package identity resolves DIDs to keys and hosts, and handles to DIDs.
//
// A look-up takes a thousand times as long as checking a signature, so the reader of a stream never
// waits for one. It calls [Resolver.Cached], and lets an account's events wait while
// [Resolver.Resolve] runs on another goroutine. Concurrent look-ups of one DID are merged. Look-ups of
// different DIDs share only a rate limit, so a slow host delays only its own account. Recent
// identities are kept in memory, and the rest in a [Cache] on disk.
//
// Keys change with or without notice, and the directory can be behind the stream. [Resolver.Invalidate]
// is for a change that was announced. When a signature fails or a DID is not found, a caller that can
// wait loops on [Resolver.Refresh], and one that must answer now calls [Resolver.RefreshIfDue]. Both are
// limited for each DID, so that forged events cannot cause a stream of look-ups.
//
// The API shows accounts by [Name]. Names have a table of their own, so that listing many accounts waits for none.
//
// While the directory is failing it gets one request a second, and other look-ups fail with [ErrOutage].
//
// The lock order is Resolver.mu, then queue.mu or any lock inside the Cache.
package identity

import (
	"bytes"
	"errors"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/verify"
)

// ErrNotFound is wrapped by the error for a DID that its directory or host says does not exist.
// Any other error may be temporary.
var ErrNotFound = errors.New("the DID does not exist")

// ErrOutage is wrapped by the error for a failure of the directory or of the handle resolver, which says
// nothing about the account.
var ErrOutage = errors.New("temporary failure")

// An Identity is what hookd needs of a DID document. It is shared, and must not be changed.
type Identity struct {
	DID      string
	Key      *verify.Key // the #atproto key; nil if the document has none
	LabelKey *verify.Key // the #atproto_label key; nil if the document has none
	Handle   string      // as claimed, in lower case; not verified
	PDS      string      // an untrusted base URL; empty if the document has none
	Labeler  string      // an untrusted base URL; empty if the document has none
	Fetched  time.Time   // when the look-up that made this value began
}

// IsLabeler reports whether it has both a labeler service and a key for labels.
func (id *Identity) IsLabeler() bool { return id.Labeler != "" && id.LabelKey != nil }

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

// sameAs reports whether two identities are equal apart from the time of their look-ups.
func (id *Identity) sameAs(other *Identity) bool {
	redated := *other
	redated.Fetched = id.Fetched
	a, errA := id.encode()
	b, errB := redated.encode()
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
