package cli_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
)

func TestListenPrintsVerifiedEvents(t *testing.T) {
	m := newMachine(t)
	p := m.listen("--did", "alice.test", "--collection", simnet.Posts)
	m.bob.Write(simnet.Post("another's"))
	m.alice.Forge(simnet.WrongKey, simnet.Post("forged"))
	m.alice.Write(simnet.Post("hello\x1b]0;title\a\nworld"))
	p.await(&p.stdout, "world")
	out := p.interrupt().exits(0).stdout.String()
	contains(t, out, m.alice.DID, "proof=complete", `"hello]0;title world"`)
	equal(t, "lines", strings.Count(out, "\n"), 1)
	isEmpty(t, m.env["TMPDIR"])
	isEmpty(t, m.home)
}

func TestListenForwardsWithASavedSecret(t *testing.T) {
	m := newMachine(t).with("HOOKD_ALLOW_NET", "")
	first, second := m.start("listen", "--print-secret"), m.start("listen", "--print-secret")
	secret := first.exits(0).stdout.String()
	equal(t, "secret", second.exits(0).stdout.String(), secret)
	isPrivate(t, filepath.Join(m.home, "hookd", "listen-secret"))

	r := m.receiver()
	check(t, r.SetSecret(strings.TrimSpace(secret)))
	p := m.listen("--subject", "bob.test", "--forward", strings.TrimPrefix(r.URL, "http://"), "--header", "X-Dev: yes", "--count", "2", "--json")
	follow := m.alice.Write(simnet.Follow(m.bob.DID))
	m.alice.Write(follow.Delete())
	printed := decodeLines(t, p.exits(0).stdout.String())
	equal(t, "printed events", asJSON(printed), asJSON(m.received(r, 2)))
	equal(t, "operation", printed[1].Commit.Operation, "delete")
	equal(t, "path", r.Webhooks()[0].Path, "/hook")
	equal(t, "header", r.Webhooks()[0].Header.Get("X-Dev"), "yes")
	lacks(t, p.stderr.String(), strings.TrimSpace(secret))
}

func TestListenWaitsForItsReceiver(t *testing.T) {
	m := newMachine(t)
	r := m.receiver()
	target, err := url.Parse(r.URL)
	check(t, err)
	var up atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, req)
	}))
	t.Cleanup(front.Close)

	p := m.listen("--did", "alice.test", "--forward", front.URL, "--secret", r.Secret)
	m.alice.Write(simnet.Post("patient"))
	p.await(&p.stderr, "no answer")
	up.Store(true)
	p.await(&p.stdout, "patient")

	r.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusGone} })
	m.alice.Write(simnet.Post("unwanted"))
	contains(t, p.exits(1).stderr.String(), "HTTP 410", "start again")
	equal(t, "lines", strings.Count(p.stdout.String(), "\n"), 1)
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	m := newMachine(t)
	m.fails(1, "nobody.test", "listen", "--did", "nobody.test")
	m.net.Relay.Refuse(http.StatusServiceUnavailable)
	p := m.start("listen", "--did", "alice.test")
	p.await(&p.stderr, "is not connected.*503")
	lacks(t, p.stderr.String(), "Ready")
	m.net.Relay.Refuse(0)
	p.await(&p.stderr, "Ready")
	p.interrupt().exits(0)
	isEmpty(t, m.env["TMPDIR"])
}

func TestListenForLabels(t *testing.T) {
	m := newMachine(t)
	p := m.listen("--label", "spam", "--labeler", "labels.test", "--count", "1")
	m.labeler.Label(simnet.Label{URI: m.bob.DID, Val: "spam"})
	contains(t, p.exits(0).stdout.String(), "proof=signed", "label spam")
}

func TestListenEndsWithItsSnapshot(t *testing.T) {
	m := newMachine(t)
	m.alice.Fill(250, func(int) simnet.Op { return simnet.Post("old") })
	events := decodeLines(t, m.ok("listen", "--did", "alice.test", "--snapshot", "--json"))
	equal(t, "records", asJSON(simnet.Fold(events)), asJSON(simnet.Holdings(m.alice)))
}

func TestListenToJetstream(t *testing.T) {
	m := newMachine(t)
	m.net.EnableJetstream(simnet.JetstreamOptions{})
	p := m.listen("--source", "jetstream", "--did", "alice.test", "--count", "1")
	m.alice.Write(simnet.Post("light"))
	contains(t, p.exits(0).stdout.String(), "proof=none", "light")
}
