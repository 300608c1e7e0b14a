package api

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
)

// A session's token has the form hks_<id>_<secret>. It acts as an API key does, until it expires.
const sessionPrefix = "hks_"

// docs/access.md and docs/api.md state these.
const (
	sessionLifetime       = 24 * time.Hour
	maxSessionsPerOwner   = 20     // One more ends the oldest, so that forgotten tabs lock nobody out.
	maxSessionsWithGuests = 10_000 // Anyone can be a guest, so guests get no session once the server has this many.
)

func (s *server) createSession(who caller, now time.Time) (wire.Session, error) {
	expiresAt := now.Add(sessionLifetime)
	id := syntax.TID(expiresAt, 0) + strings.ToLower(rand.Text()[:7])
	token := sessionPrefix + id + "_" + strings.ToLower(rand.Text())
	session := &state.Session{ID: id, Owner: who.owner, ExpiresAt: wire.Time(expiresAt), Hash: s.hashKey(who.owner, token)}
	var maxInAll int
	if who.guest {
		maxInAll = maxSessionsWithGuests
	}
	err := s.DB.AddSession(session, now, maxSessionsPerOwner, maxInAll)
	if errors.Is(err, state.ErrTooManySessions) {
		err = overQuota("this hookd has no room for more guests' sessions; use an API key, or try again later")
	}
	return wire.Session{Token: token, DID: who.owner, ExpiresAt: session.ExpiresAt}, err
}

// findSession returns nil for a token that is not valid.
func (s *server) findSession(token string) (*state.Session, error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(token, sessionPrefix), "_")
	session, err := s.DB.Session(id)
	if session == nil || subtle.ConstantTimeCompare(session.Hash, s.hashKey(session.Owner, token)) != 1 || !time.Now().Before(session.ExpiresAt) {
		return nil, err
	}
	return session, nil
}

func (s *server) authenticateSession(token string) (who caller, err error) {
	session, err := s.findSession(token)
	if err != nil {
		return caller{}, err
	}
	if session == nil {
		return caller{}, unauthorized("this session has ended; sign in again")
	}
	who = caller{owner: session.Owner, byKey: true}
	if who.guest, err = s.allowed.admit(who.owner); err != nil {
		return caller{}, err
	}
	return who, s.countCall(who)
}

// signOut does not authenticate, because neither a rate limit nor --allow may keep a user from ending a session.
func (s *server) signOut(c echo.Context) error {
	token := bearerCredential(c.Request())
	if !strings.HasPrefix(token, sessionPrefix) {
		return unauthorized(`send the header "Authorization: Bearer hks_..." with the session's token`)
	}
	session, err := s.findSession(token)
	if session != nil {
		err = s.DB.DeleteSession(session)
	}
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
