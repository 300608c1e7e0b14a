package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

const appPassword = "abcd-efgh-ijkl-mnop"

// hostAlice gives Alice a PDS that has sessions, and returns how many are open.
func (m *machine) hostAlice() *atomic.Int32 {
	var sessions atomic.Int32
	mux := http.NewServeMux()
	pds := httptest.NewServer(mux)
	m.t.Cleanup(pds.Close)
	mux.HandleFunc("GET /"+m.alice.DID, func(w http.ResponseWriter, _ *http.Request) {
		methodType, key := m.alice.PublicKey()
		fmt.Fprintf(w, `{"id": %q, "alsoKnownAs": ["at://alice.test"],
			"verificationMethod": [{"id": "#atproto", "type": %q, "controller": %[1]q, "publicKeyMultibase": %[3]q}],
			"service": [{"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": %q}]}`, m.alice.DID, methodType, key, pds.URL)
	})
	mux.HandleFunc("POST /xrpc/com.atproto.server.createSession", func(w http.ResponseWriter, r *http.Request) {
		var given struct{ Identifier, Password string }
		if json.NewDecoder(r.Body).Decode(&given) != nil || given.Identifier != m.alice.DID || given.Password != appPassword {
			http.Error(w, `{"error": "AuthenticationRequired", "message": "Invalid identifier or password"}`, http.StatusUnauthorized)
			return
		}
		sessions.Add(1)
		fmt.Fprint(w, `{"accessJwt": "access", "refreshJwt": "refresh"}`)
	})
	mux.HandleFunc("GET /xrpc/com.atproto.server.getServiceAuth", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer access" {
			fmt.Fprintf(w, `{"token": %q}`, m.alice.Token(r.FormValue("aud"), r.FormValue("lxm")))
		}
	})
	mux.HandleFunc("POST /xrpc/com.atproto.server.deleteSession", func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer refresh" {
			sessions.Add(-1)
		}
	})
	m.env["HOOKD_PLC"] = pds.URL
	return &sessions
}

func (m *machine) login(password string, args ...string) *process {
	return m.piped(password, append([]string{"login"}, args...)...)
}

func TestLoginSavesOnlyAKey(t *testing.T) {
	m := newMachine(t)
	_, url := m.serve("--allow", "alice.test", "--data", "server")
	sessions := m.hostAlice()
	m.env["HOOKD_LISTEN"] = anyLocalPort // Now only the login can say where hookd is.
	path := filepath.Join(m.home, "hookd", "login.json")

	m.fails(1, "hookd login", "subs", "list", "--url", url)
	contains(t, m.login("wrong\n", "alice.test", "--url", url).exits(1).stderr.String(), "refused the password", "app password")
	contains(t, m.login("", "alice.test", "--url", url).exits(1).stderr.String(), "no password")
	contains(t, m.login(appPassword, "nobody.test", "--url", url).exits(1).stderr.String(), "nobody.test")
	contains(t, m.login(appPassword, "alice.test", "--url", url, "--service-did", "did:web:other.test").exits(1).stderr.String(), "not did:web:other.test")

	m.login(appPassword+"\r\n", "@Alice.Test", "--url", url+"/").exits(0)
	isPrivate(t, path)
	saved, err := os.ReadFile(path)
	check(t, err)
	lacks(t, string(saved), appPassword)
	equal(t, "open sessions", sessions.Load(), 0)
	m.subscribe("--did", "bob.test")
	equal(t, "owner", answer[wire.Subscription](m, "subs", "show", "bot").Owner, m.alice.DID)
	m.fails(1, "admin token", "backup", "copy.db")
	m.fails(1, "no saved login", "status", "--url", m.otherServer(http.NotFound).URL)

	keys := func() int { return len(answer[wire.KeyList](m, "keys", "list", "--url", url, "--data", "server").Keys) }
	m.login(appPassword, "alice.test").exits(0)
	equal(t, "keys after a second login", keys(), 1)
	printed := strings.TrimSpace(m.login(appPassword, "alice.test", "--print-key").exits(0).stdout.String())
	contains(t, m.ok("subs", "list", "--token", printed), "bot")
	m.ok("logout")
	equal(t, "keys after logout", keys(), 1)
	isEmpty(t, filepath.Dir(path))

	check(t, os.WriteFile(path, []byte("{"), 0o600))
	m.fails(1, "delete "+path, "status")
}

func TestLoginOutsideTheAllowList(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.hostAlice()
	contains(t, m.login(appPassword, "alice.test").exits(1).stderr.String(), "--allow")
	contains(t, m.with("HOOKD_ALLOW_NET", "").login(appPassword, "alice.test").exits(1).stderr.String(), "--allow-private")
}

func TestAGuestIsToldOfTheChallenge(t *testing.T) {
	m := newMachine(t)
	m.serve("--allow", "*", "--guest-subscriptions", "1")
	m.hostAlice()
	m.login(appPassword, "alice.test").exits(0)
	r := m.receiver()
	p := m.start("subs", "create", r.URL, "--name", "bot", "--did", "bob.test").exits(0)
	contains(t, p.stderr.String(), "hookd subs resume")
	check(t, r.SetSecret(p.await(&p.stdout, `whsec_\S+`)))
	equal(t, "state", answer[wire.Subscription](m, "subs", "resume", "bot").State, wire.Active)
	m.fails(1, "a guest may have 1", "subs", "create", r.URL, "--did", "bob.test")
}

func TestAServerThatIsNotHookd(t *testing.T) {
	m := newMachine(t).with("HOOKD_TOKEN", "given")
	page := m.otherServer(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") })
	for _, args := range [][]string{{"status"}, {"health"}, {"backup", "copy.db"}, {"login", "alice.test"}} {
		m.fails(1, "check that --url", append(args, "--url", page.URL)...)
	}
	isEmpty(t, m.home)
	m.fails(1, "HTTP 404", "subs", "list", "--url", m.otherServer(http.NotFound).URL)
	moved := m.otherServer(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, page.URL+r.URL.Path, http.StatusMovedPermanently)
	})
	m.fails(1, "redirects to "+page.URL, "subs", "delete", "bot", "--url", moved.URL)
	silent := m.otherServer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	m.fails(1, "hookd serve", "health", "--url", silent.URL)
	broken := m.otherServer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", "100")
	})
	m.fails(1, "broke off", "backup", "copy.db", "--url", broken.URL)
	isEmpty(t, m.home)
}
