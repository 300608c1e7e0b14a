package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hookd/hookd/store"
)

// Sessions share the table of API keys, under prefixes that no key has. Each is kept under "session_<id>", with an
// empty entry under "sessions <owner> <id>" so that an owner's can be listed.
const sessionPrefix = "session_"

func ownerSessionsPrefix(owner string) string { return "sessions " + owner + " " }

// A Session is what is kept of a sign-in to the dashboard. Its token is not.
type Session struct {
	ID        string    `json:"id"` // Ids must sort as ExpiresAt does.
	Owner     string    `json:"owner"`
	ExpiresAt time.Time `json:"expiresAt"`
	Hash      []byte    `json:"hash"`
}

// ErrTooManySessions comes from [DB.AddSession].
var ErrTooManySessions = errors.New("there are too many sessions")

// AddSession stores a session. It first deletes those that have expired by now, and the owner's oldest if it has
// maxOwned. It then refuses if there are still maxInAll, unless that is 0.
func (db *DB) AddSession(s *Session, now time.Time, maxOwned, maxInAll int) error {
	record, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode the session: %w", err)
	}
	var refusal error
	err = db.Update(func(c *Change) {
		for _, expired := range c.expiredSessions(now) {
			c.deleteSession(expired.Owner, expired.ID)
		}
		for owned := c.sessionIDs(s.Owner); len(owned) >= maxOwned; owned = owned[1:] {
			c.deleteSession(s.Owner, owned[0])
		}
		if maxInAll > 0 && c.countKeys(sessionPrefix) >= maxInAll {
			refusal = ErrTooManySessions
			return
		}
		c.tx.Put(store.Keys, sessionPrefix+s.ID, record)
		c.tx.Put(store.Keys, ownerSessionsPrefix(s.Owner)+s.ID, []byte{1})
	})
	return errors.Join(err, refusal)
}

// Session returns nil if there is none with that id. The one that it returns may have expired.
func (db *DB) Session(id string) (*Session, error) {
	return get(db, func(v *View) *Session { return v.decodeSession(v.tx.Get(store.Keys, sessionPrefix+id)) })
}

// DeleteSession removes a session.
func (db *DB) DeleteSession(s *Session) error {
	return db.Update(func(c *Change) { c.deleteSession(s.Owner, s.ID) })
}

func (c *Change) deleteSession(owner, id string) {
	c.tx.Delete(store.Keys, sessionPrefix+id)
	c.tx.Delete(store.Keys, ownerSessionsPrefix(owner)+id)
}

func (v *View) expiredSessions(now time.Time) (expired []*Session) {
	v.tx.Scan(store.Keys, sessionPrefix, "", func(_ string, record []byte) bool {
		s := v.decodeSession(record)
		if s == nil || now.Before(s.ExpiresAt) {
			return false
		}
		expired = append(expired, s)
		return true
	})
	return expired
}

// sessionIDs lists an owner's sessions, oldest first.
func (v *View) sessionIDs(owner string) (ids []string) {
	prefix := ownerSessionsPrefix(owner)
	v.tx.Scan(store.Keys, prefix, "", func(key string, _ []byte) bool {
		ids = append(ids, key[len(prefix):])
		return true
	})
	return ids
}

func (v *View) decodeSession(record []byte) *Session {
	if record == nil {
		return nil
	}
	var s Session
	if err := json.Unmarshal(record, &s); err != nil {
		v.tx.Fail(fmt.Errorf("decode a session: %w", err))
		return nil
	}
	return &s
}
