package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestASubscriptionsLife(t *testing.T) {
	m := newMachine(t)
	m.serve()
	equal(t, "an empty list", m.ok("subs", "list"), "")
	contains(t, m.ok("subs", "--json", "list"), `"subscriptions": []`)

	r := m.receiver()
	p := m.start("subs", "create", r.URL, "--name", "bot", "--did", " @Alice.Test ", "--collection", simnet.Posts).exits(0)
	m.fails(1, "secret", "subs", "test", "bot")
	check(t, r.SetSecret(p.await(&p.stdout, `Secret +(whsec_\S+)`)))
	contains(t, m.ok("subs", "test", "bot"), "HTTP 200")

	contains(t, m.ok("subs", "pause", "bot"), "paused")
	m.bob.Write(simnet.Post("not wanted"))
	post := m.alice.Write(simnet.Post("wanted"))
	m.untilStats("queued", func(s wire.Stats) bool { return s.Queued == 1 })
	contains(t, m.ok("subs", "resume", "bot"), "active")
	equal(t, "event", m.received(r, 1)[0].Commit.URI, post.URI)
	m.untilStats("delivered", func(s wire.Stats) bool { return s.Delivered == 1 })
	contains(t, m.ok("subs", "list"), "bot", "active", r.URL)
	contains(t, m.ok("subs", "show", "bot"), "did "+m.alice.DID+" (alice.test); collection "+simnet.Posts, "1 delivered")
	lacks(t, m.ok("subs", "show", "bot"), "whsec_")
	contains(t, m.ok("subs", "events", "bot"), `"wanted"`)
	contains(t, m.ok("subs", "attempts", "bot"), "HTTP 401", "ping", "events")
	equal(t, "attempts", len(answer[wire.AttemptList](m, "subs", "attempts", "bot", "--limit", "2").Attempts), 2)

	check(t, r.SetSecret(strings.TrimSpace(m.ok("subs", "rotate-secret", "bot", "--grace", "0"))))
	contains(t, m.ok("subs", "replay", "bot", "--since", "1h"), "1 event again")
	equal(t, "replayed event", m.received(r, 2)[1].Commit.URI, post.URI)

	m.ok("subs", "delete", "bot")
	m.fails(1, "hookd subs list", "subs", "show", "bot")
}

func TestFlagsBecomeFilters(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.write("more.json", "\ufeff"+`[{"kinds": ["account"]}, {"kinds": ["sync"]}]`)
	m.subscribe("--did", "alice.test,https://bsky.app/profile/bob.test/", "--operation", "Create", "--operation", "update", "--kind", "commit",
		"--subject", "labels.test", "--keyword", "hello, world", "--where", `"a,b" in record.tags`,
		"--filter", `{"dids": ["bob.test"], "collections": ["app.bsky.*"]}`, "--filter", "@more.json")
	names := strings.NewReplacer(m.alice.DID, "alice", m.bob.DID, "bob", m.labeler.DID, "labeler")
	equal(t, "filters", names.Replace(asJSON(answer[wire.Subscription](m, "subs", "show", "bot").Filters)),
		`[{"dids":["alice","bob"],"operations":["create","update"],"kinds":["commit"],"subjects":["labeler"],"keywords":["hello, world"],`+
			`"where":"\"a,b\" in record.tags"},{"dids":["bob"],"collections":["app.bsky.*"]},{"kinds":["account"]},{"kinds":["sync"]}]`)

	sub := answer[wire.Subscription](m, "subs", "update", "bot", "--label", "spam", "--labeler", "labels.test")
	equal(t, "filters", names.Replace(asJSON(sub.Filters)), `[{"labels":["spam"],"labelers":["labeler"]}]`)

	sub = answer[wire.Subscription](m, "subs", "update", "bot", "--keyword", "cat", "--keyword-field", "text,alt",
		"--domain", "https://Example.com/a", "--lang", "en,pt_BR", "--embed", "image")
	equal(t, "filters", asJSON(sub.Filters),
		`[{"keywords":["cat"],"keywordFields":["text","alt"],"domains":["example.com"],"langs":["en","pt-br"],"embeds":["image"]}]`)

	// None of these mistakes may widen the filter.
	for _, flag := range []string{"--did", "--subject", "--domain", "--where", "--filter"} {
		m.fails(2, flag, "subs", "update", "bot", "--collection", simnet.Posts, flag, "")
	}
	m.fails(1, "blank", "subs", "update", "bot", "--collection", simnet.Posts, "--keyword", "")
	m.fails(1, "filters[0].did", "subs", "update", "bot", "--filter", `{"kinds": ["commit"], "did": ["bob.test"]}`)
	m.fails(1, "nobody.test", "subs", "update", "bot", "--did", "nobody.test")
}

func TestUpdateChangesOnlyWhatIsGiven(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test", "--header", "X-One: a, b: c", "--header", "X-Two: 2", "--max-events", "7", "--max-bytes", "1KiB")
	sub := answer[wire.Subscription](m, "subs", "update", "bot", r.URL+"/new", "--name", "a/b?", "--max-wait", "1.5s", "--header", "x-two:")
	equal(t, "batch", sub.Batch, wire.Batch{MaxEvents: 7, MaxBytes: 1024, MaxWaitMs: 1500})
	equal(t, "headers", asJSON(sub.Headers), `{"X-One":"***"}`)
	m.ok("subs", "test", "a/b?")
	equal(t, "path", r.Webhooks()[0].Path, "/hook/new")
	equal(t, "header", r.Webhooks()[0].Header.Get("X-One"), "a, b: c")

	create := []string{"subs", "create", r.URL, "--name", "a/b?", "--did", "bob.test"}
	m.fails(1, "--replace", create...)
	replaced := answer[wire.Subscription](m, append(create, "--replace")...)
	equal(t, "id", replaced.ID, sub.ID)
	equal(t, "account", replaced.Filters[0].DIDs[0], m.bob.DID)
	m.fails(1, "hookd subs list", "subs", "delete", "..")
}

func TestStrangersTextStaysText(t *testing.T) {
	const hostile = "red\x1b[31m\u009b2J\u202e\x7f\r\nforged line"
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test,bob.test")
	r.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if strings.Contains(string(hook.Body), "forged") || hook.Type == "ping" {
			return simnet.Answer{Status: http.StatusRequestEntityTooLarge, Body: hostile}
		}
		return simnet.Answer{}
	})
	m.alice.Write(simnet.Post(hostile))
	m.untilStats("a dead letter", func(s wire.Stats) bool { return s.Dead == 1 })

	for _, list := range []string{"attempts", "dead-letters"} {
		contains(t, m.ok("subs", list, "bot"), "red[31m2J forged line")
	}
	m.ok("subs", "events", "bot")
	contains(t, m.start("subs", "test", "bot").exits(1).stdout.String(), "red[31m2J  forged line")
	m.fails(1, "no subscription", "subs", "show", hostile)
	m.fails(2, "no flag", "subs", "show", "--"+hostile)
	letter := answer[wire.DeadLetterList](m, "subs", "dead-letters", "bot").DeadLetters[0]
	equal(t, "the answer in JSON", letter.Attempt.Response, hostile)

	r.Answer(nil)
	contains(t, m.ok("subs", "redrive", "bot"), "1 event again")
	equal(t, "text", decode[struct{ Text string }](t, string(m.received(r, 1)[0].Commit.Record)).Text, hostile)
}

func TestBackfillShowsProgress(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.alice.Fill(30, func(int) simnet.Op { return simnet.Post("old") })
	m.bob.Deactivate()
	r := m.receiver()
	p := m.start("subs", "create", r.URL, "--name", "bot", "--secret", r.Secret, "--did", "alice.test,bob.test", "--kind", "commit", "--backfill", "--wait").exits(0)
	contains(t, p.stderr.String(), "[####################] 100%  30 records", "Not backfilled: "+m.bob.DID)
	equal(t, "live", m.received(r, 30)[0].Live, false)
	contains(t, m.ok("subs", "show", "bot", "--wait"), "done, 30 records")

	if sub := answer[wire.Subscription](m, "subs", "update", "bot", "--backfill=false"); sub.Backfill != nil {
		t.Errorf("the backfill is still %+v", sub.Backfill)
	}
}

func TestInterruptingTheBarLeavesTheBackfill(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.net.PDS.Delay(testTimeout)
	m.subscribe("--did", "alice.test", "--backfill") // In a script, the command does not wait for the backfill.
	p := m.start("subs", "show", "bot", "--wait")
	p.await(&p.stderr, `0 of 1 account`)
	contains(t, p.interrupt().exits(1).stderr.String(), "the backfill goes on")
	m.ok("subs", "pause", "bot")
	m.fails(1, "hookd subs resume", "subs", "show", "bot", "--wait")
}

func TestBoundsChooseTheArchive(t *testing.T) {
	m := newMachine(t)
	m.net.EnableJetstream(simnet.JetstreamOptions{})
	m.serve()
	m.subscribe("--did", "alice.test", "--since", "2020-01-02", "--after-seq", "3", "--before-seq", "9", "--snapshot")
	equal(t, "backfill", asJSON(answer[wire.Subscription](m, "subs", "show", "bot").Backfill),
		`{"source":"jetstream","since":"2020-01-02T00:00:00Z","afterSeq":3,"beforeSeq":9,"snapshot":true}`)
}

func TestKeys(t *testing.T) {
	m := newMachine(t)
	m.serve("--admin-token", "a-long-enough-admin-token")
	m = m.with("HOOKD_ADMIN_TOKEN", "a-long-enough-admin-token")
	key := answer[wire.Key](m, "keys", "create", "--name", "deploy")
	holder := m.with("HOOKD_TOKEN", key.Key)
	contains(t, holder.ok("keys", "list"), key.ID, "deploy")
	holder.fails(1, "--print-key", "keys", "create")
	m.fails(2, "give its id", "keys", "delete", key.Key)
	m.ok("keys", "delete", key.ID)
	m.fails(1, "hookd keys list", "keys", "delete", key.ID)
	holder.fails(1, "revoked", "status")
}
