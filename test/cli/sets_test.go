package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestLifeOfASet(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.fails(1, "`hookd sets put` makes one", "sets", "add", "team", "alice.test")
	m.fails(2, "--empty", "sets", "put", "team")
	m.fails(2, `"bob"`, "sets", "put", "team", "alice.test", "bob")
	m.fails(2, "put --file before it", "sets", "put", "team", "team.txt")
	m.fails(2, "not both", "sets", "put", "team", "alice.test", "--empty")
	contains(t, m.ok("sets", "put", "Team", "--empty"), "set:team")
	r := m.subscribe("--did-in", "set:team", "--collection", simnet.Posts)

	m.write("team.txt", "\ufeff# Team\r\n@Alice.test\r\n")
	equal(t, "count", answer[wire.Set](m, "sets", "add", "team", "bob.test", "--file", "team.txt").Count, 2)
	m.piped("bob.test\n", "sets", "remove", "team").exits(0)
	contains(t, m.piped("bob.test\nalice\n", "sets", "put", "team", "-").exits(1).stderr.String(), "line 2")
	equal(t, "members", m.ok("sets", "members", "team"), m.alice.DID+"\n")
	m.alice.Write(simnet.Post("hello"))
	m.received(r, 4)
	contains(t, m.ok("subs", "events", "bot"), "joined set:team", "left set:team", "hello")
	contains(t, m.ok("subs", "show", "bot"), "did-in set:team", "set:team is ready, with 1 member")
	equal(t, "subscriptions", answer[wire.Set](m, "sets", "get", "team").Subscriptions, 1)
	contains(t, m.ok("sets", "list"), "team")

	m.fails(1, "a subscription uses this set", "sets", "delete", "team")
	m.ok("subs", "update", "bot", "--subject-in", "follows:alice.test, follows: bob.test", "--did-not-in", "blocks:bob.test")
	contains(t, m.ok("subs", "show", "bot"), "did-not-in blocks:"+m.bob.DID, "subject-in follows:"+m.alice.DID+" (alice.test), follows:"+m.bob.DID)
	m.fails(2, "--did-in: it is empty", "subs", "update", "bot", "--did-in", " ", "--collection", simnet.Posts)
	m.ok("sets", "delete", "team")
	equal(t, "sets", len(answer[wire.SetList](m, "sets", "list").Sets), 0)
}

func TestASetTooLargeForOneCallIsReplacedWithoutItsMembersLeaving(t *testing.T) {
	m := newMachine(t)
	m.serve()
	const count = 61_000
	lines := func(from int) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, "did:web:n%06d.test\n", from+i)
		}
		return text.String()
	}
	m.piped(lines(0), "sets", "put", "all").exits(0)
	m.subscribe("--did-in", "set:all", "--kind", "member")
	contains(t, m.piped(lines(1)+"alice.test", "sets", "put", "all").exits(1).stderr.String(), "give DIDs")
	m.piped(lines(1), "sets", "put", "all").exits(0)
	equal(t, "the members are those given", m.ok("sets", "members", "all") == lines(1), true)
	equal(t, "member events", len(answer[wire.EventList](m, "subs", "events", "bot").Events), 2)
}

func TestListenFollowsASet(t *testing.T) {
	m := newMachine(t)
	m.fails(2, "set:team is kept by a server", "listen", "--did-in", "Set:team")
	m.fails(2, "set:team is kept by a server", "listen", "--filter", `{"subjectsIn": ["set:team"]}`)
	p := m.listen("--did-in", "follows:alice.test", "--collection", simnet.Posts, "--count", "2")
	m.alice.Write(simnet.Follow(m.bob.DID))
	m.bob.Write(simnet.Post("hello"))
	contains(t, p.exits(0).stdout.String(), "joined follows:"+m.alice.DID, "hello")

	m.net.PDS.Fail(m.bob.DID, http.StatusServiceUnavailable)
	p = m.start("listen", "--did-in", "follows:bob.test")
	p.await(&p.stderr, "follows:"+m.bob.DID+" has failed")
	lacks(t, p.stderr.String(), "Ready")
	m.net.PDS.Fail(m.bob.DID, 0)
	p.await(&p.stdout, "gap +loading: a set")
	p.await(&p.stderr, "Ready")
}

func TestPastLabels(t *testing.T) {
	m := newMachine(t)
	m.labeler.Label(simnet.Label{URI: m.alice.DID, Val: "spam"})
	contains(t, m.ok("listen", "--label", "spam", "--labeler", "labels.test", "--past-labels", "--since", "1d", "--snapshot"), "label spam (history)")
}
