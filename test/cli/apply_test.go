package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// takeHandle gives alice's handle to a new account, and waits until hookd has seen that.
func (m *machine) takeHandle() *simnet.Account {
	m.alice.SetHandle("moved.test")
	newHolder := m.net.NewAccount("alice.test")
	newHolder.EmitIdentity()
	until(m.ctx, m.t, "the handle has moved", func() bool {
		m.ok("sets", "put", "probe", "--empty")
		m.start("sets", "add", "probe", "alice.test").cmd.Wait() //nolint:errcheck // It fails while the handle leads nowhere.
		return strings.Contains(m.ok("sets", "members", "probe"), newHolder.DID)
	})
	m.ok("sets", "delete", "probe")
	return newHolder
}

const untidyFile = `# As people write it.
subscriptions:
  - name: bot
    url: " ${HOOK} "
    secret: ${SECRET}
    headers: {x-api-key: "${KEY}"}
    include: [Refs, author]
    batch: {maxEvents: 100}
    delivery: {concurrency: 1, timeoutMs: "${TIMEOUT}", successStatuses: [302, 301]}
    filters:
      - dids: ["@Alice.Test", https://bsky.app/profile/bob.test/]
        collections: App.Bsky.feed.post
        operations: [Create]
      - didsIn: ["Set: Team", "follows:bob.test", %s]
        langs: [no, pt_BR]
        keywords: [007, "$${price}", "#tag", "é😀\e"]
        domains: [https://Example.com/a]
      - labels: [spam]
  - name: history
    url: ${HOOK}
    secret: ${SECRET}
    backfill: {source: repos, since: 2020-01-02, snapshot: true}
    filters: [{collections: [com.example.note]}]
  - name: chat
    url: ${CHAT}
    alertUrl: ${CHAT}?token=alert-token-0123456789
    format: custom
    body: |
      {"text": record.text}
    filters: [{dids: [labels.test]}]
sets:
  Team: [alice.test, %s]
  empty: []
`

func TestApplyingAgainChangesNothing(t *testing.T) {
	m := newMachine(t)
	server, _ := m.serve()
	r := m.receiver()
	list := m.bob.Write(simnet.Put("app.bsky.graph.list", "friends", simnet.Record{"name": "Friends"}))
	m.write("hookd.yaml", untidyFile, strings.Replace(list.URI, "at://"+m.bob.DID+"/app.bsky.graph.list", "https://bsky.app/profile/bob.test/lists", 1), m.bob.DID)
	deploy := m.with("HOOK", r.URL, "SECRET", r.Secret, "KEY", "header-value", "TIMEOUT", "15000", "CHAT", r.URL+"/api/webhooks/123/chat-token")

	contains(t, deploy.ok("apply", "-f", "hookd.yaml", "--dry-run"), "Would create set team: 2 members added", "Would create subscription bot")
	equal(t, "after a dry run", m.tags()+m.ok("sets", "list"), "")
	out := deploy.ok("apply", "-f", "hookd.yaml")
	contains(t, out, "Created set empty\n", "Created subscription chat\n  Its secret is not shown again: whsec_")
	lacks(t, out, r.Secret)
	m.alice.Write(simnet.Post("hello"))
	m.received(r, 1)
	equal(t, "header", r.Webhooks()[0].Header.Get("X-Api-Key"), "header-value")
	equal(t, "keywords", asJSON(answer[wire.Subscription](m, "subs", "show", "bot").Filters[1].Keywords), `["007","${price}","#tag","é😀\u001b"]`)
	until(m.ctx, t, "the snapshot ends", func() bool { return answer[wire.Subscription](m, "subs", "show", "history").State == wire.Done })

	m.ok("subs", "create", r.URL, "--did", "bob.test") // It has no name.
	before := m.tags()
	const nothing = "Nothing to change: %d unchanged.\n"
	equal(t, "again", deploy.ok("apply", "-f", "hookd.yaml"), fmt.Sprintf(nothing, 5))
	for _, flags := range [][]string{nil, {"--json"}} {
		exported := m.ok(append([]string{"export"}, flags...)...)
		for _, secret := range []string{"whsec_", "header-value", "chat-token", "alert-token"} {
			lacks(t, exported, secret)
		}
		equal(t, "applying "+exported, m.piped(exported, "apply", "-f", "-", "--prune").exits(0).stdout.String(), fmt.Sprintf(nothing, 6))
	}
	contains(t, m.ok("export"), m.alice.DID+" # alice.test")
	server.interrupt().exits(0)
	m.serve()
	deploy = deploy.with("HOOKD_LISTEN", m.env["HOOKD_LISTEN"])
	equal(t, "after a restart", deploy.ok("apply", "-f", "hookd.yaml"), fmt.Sprintf(nothing, 5))
	equal(t, "tags", m.tags(), before)

	equal(t, "a hidden value", deploy.with("KEY", "another").ok("apply", "-f", "hookd.yaml"), "Updated subscription bot: headers\n")
}

func TestApplyChecksTheWholeFileFirst(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.write("bad.yaml", `sets:
  good: [alice.test]
  bad:
    - %s
    - nobody.test
subscriptions:
  - {name: good, url: %[2]s, filters: [{didsIn: ["set:good"]}]}
  - name: handle
    url: %[2]s
    filters:
      - dids:
          - alice.test
          - nobody.test
  - {name: list, url: %[2]s, filters: [{didsIn: ["at://bob.test/app.bsky.graph.list/none"]}]}
  - {name: set, url: %[2]s, filters: [{didsIn: ["set:none"]}]}
  - {name: masked, url: "%[2]s/***", filters: [{dids: [bob.test]}]}
  - {name: where, url: %[2]s, filters: [{where: "1 +"}]}
  - {id: sub_none, url: %[2]s, filters: [{dids: [bob.test]}]}
`, m.bob.DID, m.receiver().URL)
	contains(t, m.start("apply", "-f", "bad.yaml").exits(1).stderr.String(),
		"bad.yaml, line 5: sets.bad: ", "\nhookd: bad.yaml, line 13: filters[0].dids[1]: ", "line 14: filters[0].didsIn[0]: ",
		"line 15: filters[0].didsIn[0]: there is no set named none", "line 16: url: ***", "line 17: filters[0].where", "line 18: id: ")
	equal(t, "what was stored", m.tags()+m.ok("sets", "list"), "")
	m.fails(2, "-f", "apply")
}

func TestPruneDeletesOnlyTheCallersOwn(t *testing.T) {
	m := newMachine(t)
	m.serve("--allow", "alice.test")
	r := m.subscribe("--did", "bob.test")
	m.ok("sets", "put", "unused", "bob.test")
	m.ok("sets", "put", "filled-by-an-app", "bob.test")
	m.with("HOOKD_TOKEN", m.alice.Token(answer[wire.Status](m, "status").ServiceDID, "dev.hookd.createSubscription")).
		ok("subs", "create", r.URL, "--name", "hers", "--did", "bob.test")
	m.write("hookd.json", `{"subscriptions": [{"name": "hers", "url": %q, "filters": [{"didsIn": ["set:filled-by-an-app"], "keywords": ["'a'"]}]}]}`, r.URL)

	p := m.start("apply", "-f", "hookd.json", "--prune", "--dry-run").exits(0)
	equal(t, "plan", p.stdout.String(), "Would create subscription hers\nWould delete subscription bot\nWould delete set unused\n")
	contains(t, p.stderr.String(), "Warning: hookd.json, line 1: filters[0].keywords[0]: ")
	m.ok("apply", "-f", "hookd.json")
	m.ok("subs", "show", "bot")
	equal(t, "pruned", m.ok("apply", "-f", "hookd.json", "--prune"), "Deleted subscription bot\nDeleted set unused\n")
	contains(t, m.ok("subs", "list"), m.alice.DID, "admin")
	p = m.start("export").exits(0)
	equal(t, "exported", strings.Count(p.stdout.String(), "name: hers"), 1)
	contains(t, p.stderr.String(), "1 subscription of other owners")
}

func TestAHandleThatChangesHandsIsNotFollowed(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.receiver()
	const file = "subscriptions: [{name: filed, url: %s, filters: [{dids: [%s]}]}]\nsets: {team: [%[2]s]}"
	m.write("hookd.yaml", file, r.URL, m.alice.DID)
	m.ok("apply", "-f", "hookd.yaml")
	m.write("hookd.yaml", file, r.URL, "alice.test")
	contains(t, m.ok("apply", "-f", "hookd.yaml"), "Nothing to change")
	replace := []string{"subs", "create", r.URL, "--name", "bot", "--did", "alice.test", "--replace"}
	update := []string{"subs", "update", "other", "--did", "alice.test"}
	put := []string{"sets", "put", "typed", "alice.test"}
	m.ok(replace...)
	m.ok("subs", "create", r.URL, "--name", "other", "--did", "alice.test")
	m.ok(put...)

	newHolder := m.takeHandle()
	contains(t, m.start("apply", "-f", "hookd.yaml").exits(1).stderr.String(), "line 1: filters[0].dids[0]: the handle alice.test", "line 2: sets.team: the handle")
	for _, args := range [][]string{replace, update, put, {"apply", "-f", "hookd.yaml"}} {
		m.fails(1, "--accept-handle-changes", args...)
		m.ok(append(args, "--accept-handle-changes")...)
		m.ok(args...)
	}
	exported := m.ok("export")
	lacks(t, exported, m.alice.DID)
	equal(t, "mentions of the new account", strings.Count(exported, newHolder.DID), 5)
}

func TestAGuestAppliesMoreThanItsRateOfCalls(t *testing.T) {
	m := newMachine(t)
	_, url := m.serve("--allow", "*", "--guest-call-rate", "60")
	token := m.alice.Token(answer[wire.Status](m, "status").ServiceDID, "dev.hookd.createKey")
	guest := m.with("HOOKD_TOKEN", answer[wire.Key](m.with("HOOKD_TOKEN", token), "keys", "create").Key)
	for status := 0; status != http.StatusTooManyRequests; {
		request, err := http.NewRequestWithContext(m.ctx, http.MethodGet, url+"/v1/sets", nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+guest.env["HOOKD_TOKEN"])
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		status = response.StatusCode
		response.Body.Close()
	}
	m.write("hookd.yaml", "sets: {team: [%s]}", m.bob.DID)
	contains(t, guest.ok("apply", "-f", "hookd.yaml"), "Created set team")
}

func TestServeAppliesAFileAtStart(t *testing.T) {
	m := newMachine(t)
	r := m.receiver()
	m.write("hookd.yaml", "subscriptions:\n- {name: bot, url: %s, secret: '${SECRET}', filters: [{dids: [alice.test]}]}\n"+
		"- {name: other, url: %[1]s, filters: [{dids: [bob.test]}]}", r.URL)
	m.fails(1, "hookd.yaml, line 2: secret: the variable SECRET is not set", "serve", "--subscriptions", "hookd.yaml")
	m.with("SECRET", "short").fails(1, "hookd.yaml, line 2: secret: ", "serve", "--subscriptions", "hookd.yaml")

	m = m.with("SECRET", r.Secret, "HOOKD_SUBSCRIPTIONS", "hookd.yaml")
	resume := m.net.Handles.Stall()
	p, _ := m.serve()
	m.fails(1, "file is being applied", "health", "--ready")
	resume()
	p.await(&p.stderr, `file is applied" changes=2`)
	post := m.alice.Write(simnet.Post("hello"))
	equal(t, "event", m.received(r, 1)[0].Commit.URI, post.URI)
	log := p.interrupt().exits(0).stderr.String()
	contains(t, log, "rotate-secret")
	lacks(t, log, "whsec_")

	m.net.Handles.Fail("alice.test", http.StatusServiceUnavailable)
	p, _ = m.serve()
	p.await(&p.stderr, "not applied yet")
	until(m.ctx, t, "connected", func() bool { return answer[wire.Status](m, "status").Upstreams[0].Connected })
	m.ok("health", "--ready")
	m.net.Handles.Fail("alice.test", 0)
	p.await(&p.stderr, `file is applied" changes=0`)
}

func TestANameIsFoundHoweverItsAccentsAreSaved(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.receiver()
	m.ok("subs", "create", r.URL, "--name", "caf\u00e9", "--did", "alice.test")
	m.write("hookd.yaml", "subscriptions: [{name: cafe\u0301, url: %s, filters: [{dids: [alice.test]}]}]", r.URL)
	contains(t, m.ok("apply", "-f", "hookd.yaml", "--prune"), "Nothing to change")
}
