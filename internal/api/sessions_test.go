package api

import (
	"net/http"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// sessionFrom gives an account the session of a sign-in at that time.
func (w *world) sessionFrom(a *simnet.Account, signedIn time.Time) client {
	return w.bearer(must((&server{Options: w.options}).createSession(caller{owner: a.DID}, signedIn)).Token)
}

func TestASessionLastsUntilSignOutOrExpiry(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Guests.CallsPerMinute = 1 })
	almostOver := w.sessionFrom(w.alice, time.Now().Add(10*time.Minute-sessionLifetime))
	session, guest := w.sessionFrom(w.alice, time.Now()), w.sessionFrom(w.guest, time.Now())
	w.sessionFrom(w.alice, time.Now().Add(-sessionLifetime)).do("GET /v1/sets").refuses(401, "sign in again")
	w.restart()
	session.do("GET /v1/sets").is(200)
	session.do("POST /v1/keys").refuses(403, "nor can a session")
	session.do("GET /v1/backup").refuses(403)

	wrongSecret := w.bearer(session.credential("") + "x")
	wrongSecret.do("GET /v1/sets").refuses(401)
	wrongSecret.do("POST /oauth/sign-out").is(204)
	session.do("GET /v1/sets").is(200)
	w.admin.do("POST /oauth/sign-out").refuses(401, "hks_")

	guest.do("GET /v1/sets").is(200)
	guest.do("GET /v1/sets").refuses(429)
	for _, c := range []client{session, session, guest} {
		c.do("POST /oauth/sign-out").is(204)
	}
	w.restart()
	session.do("GET /v1/sets").refuses(401, "sign in again")
	guest.do("GET /v1/sets").refuses(401, "sign in again")
	almostOver.do("GET /v1/sets").is(200)
}

func TestSessionsAndKeysHaveSeparateQuotas(t *testing.T) {
	w := newWorld(t)
	bobs := w.sessionFrom(w.bob, time.Now())
	var sessions []client
	for i := range maxSessionsPerOwner {
		sessions = append(sessions, w.sessionFrom(w.alice, time.Now().Add(time.Duration(i)*time.Second-time.Hour)))
	}
	for range maxKeysPerOwner {
		w.as(w.alice).do("POST /v1/keys").is(http.StatusCreated)
	}
	equal(t, "keys", len(read[wire.KeyList](w.admin.do("GET /v1/keys")).Keys), maxKeysPerOwner)

	w.browser().signIn(newAuthServer(t, w.alice), w.alice).do("GET /v1/sets").is(200)
	sessions[0].do("GET /v1/sets").refuses(401)
	sessions[1].do("GET /v1/sets").is(200)
	bobs.do("GET /v1/sets").is(200)
}
