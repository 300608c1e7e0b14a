package cli_test

import (
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
)

func TestNodesApplyOneFileAndStatusListsThem(t *testing.T) {
	m := newMachine(t)
	r := m.receiver()
	m.write("hookd.yaml", "subscriptions: [{name: bot, url: %s, secret: %s, filters: [{dids: [alice.test]}]}]", r.URL, r.Secret)
	m = m.with("HOOKD_NATS", natstest.ForTest(t, 1, "").URL(), "HOOKD_ADMIN_TOKEN", "the-same-on-every-node")
	for _, changes := range []string{"1", "0"} {
		p, _ := m.serve("--data", t.TempDir(), "--subscriptions", "hookd.yaml")
		p.await(&p.stderr, `file is applied" changes=`+changes)
	}
	var status string
	until(m.ctx, t, "both nodes are listed, and one delivers", func() bool {
		p := m.start("status")
		_ = p.cmd.Wait() // It fails while a node that was starved of CPU joins again.
		status = p.stdout.String()
		return strings.Count(status, "\nNode ") == 2 && strings.Count(status, "delivers 1 subscription\n") == 1
	})
	equal(t, "readers in "+status, strings.Count(status, "reads the upstreams"), 1)
	post := m.alice.Write(simnet.Post("hello"))
	equal(t, "event", m.received(r, 1)[0].Commit.URI, post.URI)
}
