package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/store"
)

// APIKeyIDPrefix starts the id of every API key. The table holds each key under its id, and an empty entry under
// "<owner> <id>" so that an owner's keys can be listed.
const APIKeyIDPrefix = "key_"

// An APIKey is what is kept of a key. The key itself is not.
type APIKey struct {
	ID        string    `json:"-"`
	Owner     string    `json:"owner"`
	Name      string    `json:"name,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	Hash      []byte    `json:"hash"`
}

// These errors come from [DB.AddAPIKey].
var (
	ErrOwnerHasTooManyKeys = errors.New("the owner has too many API keys")
	ErrTooManyKeys         = errors.New("there are too many API keys")
)

// AddAPIKey stores a key, unless its owner has maxOwned or there are maxInAll already. A limit of 0 is none.
func (db *DB) AddAPIKey(k *APIKey, maxOwned, maxInAll int) error {
	record, err := json.Marshal(k)
	if err != nil {
		return fmt.Errorf("encode the key: %w", err)
	}
	var refusal error
	err = db.Update(func(c *Change) {
		switch {
		case maxOwned > 0 && c.countKeys(k.Owner+" ") >= maxOwned:
			refusal = ErrOwnerHasTooManyKeys
		case maxInAll > 0 && c.countKeys(APIKeyIDPrefix) >= maxInAll:
			refusal = ErrTooManyKeys
		default:
			c.tx.Put(store.Keys, k.ID, record)
			c.tx.Put(store.Keys, k.Owner+" "+k.ID, []byte{1})
		}
	})
	return errors.Join(err, refusal)
}

func (v *View) countKeys(prefix string) (n int) {
	v.tx.Scan(store.Keys, prefix, "", func(string, []byte) bool { n++; return true })
	return n
}

// APIKey returns nil if there is no key with that id.
func (db *DB) APIKey(id string) (*APIKey, error) {
	return get(db, func(v *View) *APIKey { return v.apiKey(id) })
}

func (v *View) apiKey(id string) *APIKey {
	record := v.tx.Get(store.Keys, id)
	if record == nil || !strings.HasPrefix(id, APIKeyIDPrefix) {
		return nil
	}
	k := &APIKey{ID: id}
	if err := json.Unmarshal(record, k); err != nil {
		v.tx.Fail(fmt.Errorf("decode API key %s: %w", id, err))
		return nil
	}
	return k
}

// APIKeys returns up to limit keys whose ids sort after one. They are one owner's, or everyone's if owner is empty.
func (db *DB) APIKeys(owner, after string, limit int) ([]*APIKey, error) {
	if owner != "" {
		owner += " "
	}
	return get(db, func(v *View) (keys []*APIKey) {
		v.tx.Scan(store.Keys, owner+APIKeyIDPrefix, owner+after, func(entry string, _ []byte) bool {
			if k := v.apiKey(strings.TrimPrefix(entry, owner)); k != nil {
				keys = append(keys, k)
			}
			return len(keys) < limit
		})
		return keys
	})
}

// DeleteAPIKey removes a key.
func (db *DB) DeleteAPIKey(k *APIKey) error {
	return db.store.Update(func(tx *store.Tx) {
		tx.Delete(store.Keys, k.ID)
		tx.Delete(store.Keys, k.Owner+" "+k.ID)
	})
}

func tokenKey(issuer, id string) string {
	sum := sha256.Sum256([]byte(issuer + " " + id))
	return hex.EncodeToString(sum[:16])
}

// TokenUsed reports whether UseToken has been called for a service-auth token.
func (db *DB) TokenUsed(issuer, id string) (bool, error) {
	return get(db, func(v *View) bool { return v.tx.Get(store.Tokens, tokenKey(issuer, id)) != nil })
}

// UseToken durably records a service-auth token as used, and reports whether it was used before.
func (db *DB) UseToken(issuer, id string) (usedBefore bool, err error) {
	key := tokenKey(issuer, id)
	err = db.store.Update(func(tx *store.Tx) {
		usedBefore = tx.Get(store.Tokens, key) != nil
		tx.Put(store.Tokens, key, []byte{1})
	})
	return usedBefore, err
}
