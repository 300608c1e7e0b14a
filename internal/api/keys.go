package api

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// A key reads hk_<serial>_<secret>, and its id key_<serial>. Serials sort by time. store.Keys holds
// each record under its id, and a marker under "<owner> <id>" so that an owner's keys can be listed.
const (
	keyPrefix   = "hk_"
	keyIDPrefix = "key_"
)

type keyRecord struct {
	Owner     string    `json:"owner"`
	Name      string    `json:"name,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	Hash      []byte    `json:"hash"`
}

func (k keyRecord) show(id string) wire.Key {
	return wire.Key{ID: id, Name: k.Name, Owner: k.Owner, CreatedAt: k.CreatedAt}
}

// hashKey can be fast because a key has 130 random bits. The admin's keys are tied to the admin
// token, so that replacing a leaked token also ends whatever keys were made with it.
func (s *server) hashKey(owner, key string) []byte {
	if owner == subs.Admin {
		key += " " + s.AdminToken
	}
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

func loadKey(tx *store.Tx, id string) (k keyRecord, ok bool) {
	ok = strings.HasPrefix(id, keyIDPrefix) && json.Unmarshal(tx.Get(store.Keys, id), &k) == nil
	return k, ok
}

func (s *server) keyOwner(key string) (owner string, ok bool) {
	serial, _, _ := strings.Cut(strings.TrimPrefix(key, keyPrefix), "_")
	var k keyRecord
	s.Store.View(func(tx *store.Tx) { k, ok = loadKey(tx, keyIDPrefix+serial) })
	return k.Owner, ok && subtle.ConstantTimeCompare(k.Hash, s.hashKey(k.Owner, key)) == 1
}

func (s *server) createKey(c *call) error {
	if c.byKey {
		return forbidden("an API key cannot make another; use a service-auth JWT or the admin token")
	}
	var request wire.KeyRequest
	if _, err := c.read(&request, nil); err != nil {
		return err
	}
	name, err := checkLabel(request.Name)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	serial := syntax.TID(now, 0) + strings.ToLower(rand.Text()[:7])
	id, key := keyIDPrefix+serial, keyPrefix+serial+"_"+strings.ToLower(rand.Text())
	k := keyRecord{Owner: c.owner, Name: name, CreatedAt: now.Truncate(time.Millisecond), Hash: s.hashKey(c.owner, key)}
	record, err := json.Marshal(k)
	if err != nil {
		return fmt.Errorf("encode key: %w", err)
	}
	var refusal error
	err = s.Store.Update(func(tx *store.Tx) {
		switch {
		case !c.admin() && countKeys(tx, c.owner+" ") >= maxKeysPerOwner:
			refusal = overQuota("an account may have %d API keys; revoke one first", maxKeysPerOwner)
		case c.guest && countKeys(tx, keyIDPrefix) >= maxKeysWithGuests:
			refusal = overQuota("this hookd has no room for more guests' API keys; use a service-auth JWT for each call")
		default:
			tx.Put(store.Keys, id, record)
			tx.Put(store.Keys, c.owner+" "+id, []byte{1})
		}
	})
	if err = cmp.Or(err, refusal); err != nil {
		return err
	}
	s.Log.Info("API key made", "key", id, "owner", c.owner)
	shown := k.show(id)
	shown.Key = key
	return c.answer(http.StatusCreated, shown)
}

func countKeys(tx *store.Tx, prefix string) (n int) {
	tx.Scan(store.Keys, prefix, "", func(string, []byte) bool { n++; return true })
	return n
}

func (s *server) listKeys(c *call) error {
	cursor, limit, err := c.page()
	if err != nil {
		return err
	}
	if cursor != "" && !strings.HasPrefix(cursor, keyIDPrefix) {
		return subs.ErrBadCursor
	}
	var marker string // what precedes the id in the entries to scan
	if !c.admin() {
		marker = c.owner + " "
	}
	list := wire.KeyList{Keys: []wire.Key{}}
	s.Store.View(func(tx *store.Tx) {
		tx.Scan(store.Keys, marker+keyIDPrefix, marker+cursor, func(entry string, _ []byte) bool {
			if len(list.Keys) == limit {
				list.Cursor = list.Keys[limit-1].ID
				return false
			}
			id := strings.TrimPrefix(entry, marker)
			if k, ok := loadKey(tx, id); ok {
				list.Keys = append(list.Keys, k.show(id))
			}
			return true
		})
	})
	return c.answer(http.StatusOK, list)
}

func (s *server) deleteKey(c *call) error {
	if err := c.readID(); err != nil {
		return err
	}
	if c.id == "" {
		return invalid("id: required")
	}
	var found bool
	err := s.Store.Update(func(tx *store.Tx) {
		k, ok := loadKey(tx, c.id)
		if found = ok && (c.admin() || k.Owner == c.owner); found {
			tx.Delete(store.Keys, c.id)
			tx.Delete(store.Keys, k.Owner+" "+c.id)
		}
	})
	if err != nil {
		return err
	}
	if !found {
		return refuse(http.StatusNotFound, "you have no API key with that id; GET /v1/keys lists the ids (key_...)")
	}
	s.Log.Info("API key revoked", "key", c.id, "by", c.owner)
	return c.done()
}
