package state

import (
	"bytes"

	"github.com/hookd/hookd/store"
)

// Identities keeps encoded DID documents for the identity resolver. Its writes do not wait for the disk.
type Identities struct{ db *DB }

// Identities returns the database's cache of DID documents.
func (db *DB) Identities() Identities { return Identities{db} }

// Get returns nil for a document that is absent or cannot be read, which the resolver then fetches again.
func (c Identities) Get(did string) []byte {
	value, err := get(c.db, func(v *View) []byte { return bytes.Clone(v.tx.Get(store.Identities, did)) })
	if err != nil {
		return nil
	}
	return value
}

// Put keeps a document.
func (c Identities) Put(did string, value []byte) { c.db.store.Stage(store.Identities, did, value) }

// Delete drops a document.
func (c Identities) Delete(did string) { c.db.store.Stage(store.Identities, did, nil) }
