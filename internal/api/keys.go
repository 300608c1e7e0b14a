package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
	"github.com/hookd/hookd/internal/wire"
)

// A key has the form hk_<serial>_<secret>, and its id the form key_<serial>. Serials sort by time.
const keyPrefix = "hk_"

func showKey(k *state.APIKey) wire.Key {
	return wire.Key{ID: k.ID, Name: k.Name, Owner: k.Owner, CreatedAt: k.CreatedAt}
}

// hashKey can be fast because a key has 130 random bits. The admin's keys are tied to the admin
// token, so that replacing a leaked token also revokes the keys that were made with it.
func (s *server) hashKey(owner, key string) []byte {
	if owner == subscription.Admin {
		key += " " + s.AdminToken
	}
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// keyOwner returns "" for a key that is not valid.
func (s *server) keyOwner(key string) (owner string, err error) {
	serial, _, _ := strings.Cut(strings.TrimPrefix(key, keyPrefix), "_")
	k, err := s.DB.APIKey(state.APIKeyIDPrefix + serial)
	if k == nil || subtle.ConstantTimeCompare(k.Hash, s.hashKey(k.Owner, key)) != 1 {
		return "", err
	}
	return k.Owner, nil
}

func (s *server) createKey(c *call) error {
	if c.byKey {
		return forbidden("an API key cannot make another, nor can a session; use a service-auth JWT or the admin token")
	}
	var request wire.KeyRequest
	if _, err := c.read(&request, nil); err != nil {
		return err
	}
	name, err := checkName(request.Name)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	serial := syntax.TID(now, 0) + strings.ToLower(rand.Text()[:7])
	key := keyPrefix + serial + "_" + strings.ToLower(rand.Text())
	k := &state.APIKey{ID: state.APIKeyIDPrefix + serial, Owner: c.owner, Name: name, CreatedAt: wire.Time(now), Hash: s.hashKey(c.owner, key)}
	var maxOwned, maxInAll int
	if !c.admin() {
		maxOwned = maxKeysPerOwner
	}
	if c.guest {
		maxInAll = maxKeysWithGuests
	}
	switch err := s.DB.AddAPIKey(k, maxOwned, maxInAll); {
	case errors.Is(err, state.ErrOwnerHasTooManyKeys):
		return overQuota("an account may have %d API keys; revoke one first", maxKeysPerOwner)
	case errors.Is(err, state.ErrTooManyKeys):
		return overQuota("this hookd has no room for more guests' API keys; use a service-auth JWT for each call")
	case err != nil:
		return err
	}
	s.Log.Info("API key made", "key", k.ID, "owner", c.owner)
	shown := showKey(k)
	shown.Key = key
	return c.answer(http.StatusCreated, shown)
}

func (s *server) listKeys(c *call) error {
	cursor, limit, err := c.page()
	if err != nil {
		return err
	}
	if cursor != "" && !strings.HasPrefix(cursor, state.APIKeyIDPrefix) {
		return lifecycle.ErrBadCursor
	}
	owner := c.owner
	if c.admin() {
		owner = ""
	}
	keys, err := s.DB.APIKeys(owner, cursor, limit+1) // One more shows whether another page follows.
	if err != nil {
		return err
	}
	list := wire.KeyList{Keys: []wire.Key{}}
	if len(keys) > limit {
		keys, list.Cursor = keys[:limit], keys[limit-1].ID
	}
	for _, k := range keys {
		list.Keys = append(list.Keys, showKey(k))
	}
	return c.answer(http.StatusOK, list)
}

func (s *server) deleteKey(c *call) error {
	if err := c.readID(); err != nil {
		return err
	}
	if c.id == "" {
		return invalid("id: required")
	}
	k, err := s.DB.APIKey(c.id)
	if err != nil {
		return err
	}
	if k == nil || !c.admin() && k.Owner != c.owner {
		return refuse(http.StatusNotFound, "you have no API key with that id; GET /v1/keys lists the ids (key_...)")
	}
	if err := s.DB.DeleteAPIKey(k); err != nil {
		return err
	}
	s.Log.Info("API key revoked", "key", c.id, "by", c.owner)
	return c.answerNoContent()
}
