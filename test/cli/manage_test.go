package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestAChangeSaysWhyNothingIsSent(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	m.write("hookd.yaml", "subscriptions: [{name: bot, url: %s, filters: [{dids: [alice.test]}]}]", r.URL)
	changes := [][]string{
		{"subs", "create", r.URL, "--name", "bot", "--did", "alice.test", "--replace"},
		{"subs", "update", "bot", "--did", "alice.test", "--json"},
		{"apply", "-f", "hookd.yaml"},
		{"subs", "replay", "bot", "--since", "1h"},
		{"subs", "redrive", "bot"},
	}
	m.ok("subs", "pause", "bot")
	for _, args := range changes {
		contains(t, m.remarks(args...), "It is paused", "hookd subs resume")
	}
	m.ok("subs", "resume", "bot")
	r.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusGone} })
	m.alice.Write(simnet.Post("refused"))
	until(m.ctx, t, "disabled", func() bool { return answer[wire.Subscription](m, "subs", "show", "bot").State == wire.Disabled })
	for _, args := range changes {
		contains(t, m.remarks(args...), "It is disabled", "410", "hookd subs resume")
	}
}

func TestTheTwoLabelerFlagsHaveTheirOwnNames(t *testing.T) {
	m := newMachine(t)
	other := m.net.NewLabeler("other.test")
	labelerOf := func(m *machine, flags ...string) string {
		args := append([]string{"subs", "create", m.receiver().URL, "--label", "spam"}, flags...)
		return strings.Join(answer[wire.Subscription](m, args...).Filters[0].Labelers, " ")
	}
	for name, c := range map[string]struct{ env, flags []string }{
		"the flag":         {flags: []string{"--default-labeler", other.DID}},
		"the old flag":     {flags: []string{"--labeler", other.DID}},
		"the variable":     {env: []string{"HOOKD_DEFAULT_LABELER", other.DID}},
		"the old variable": {env: []string{"HOOKD_LABELER", other.DID}},
	} {
		m := m.with(c.env...)
		p, _ := m.serve(c.flags...)
		equal(t, name, labelerOf(m), other.DID)
		equal(t, "--label-from", labelerOf(m, "--label-from", "labels.test"), m.labeler.DID)
		equal(t, "--labeler", labelerOf(m, "--labeler", "labels.test"), m.labeler.DID)
		p.interrupt().exits(0)
	}
	p := m.listen("--label", "spam", "--default-labeler", other.DID, "--count", "1")
	other.Label(simnet.Label{URI: m.alice.DID, Val: "spam"})
	contains(t, p.exits(0).stdout.String(), "label spam")
}

func TestMistakesGetAWarning(t *testing.T) {
	m := newMachine(t)
	m.serve()
	const warning = `Warning: filters[0].collections[0]: "app.bsky.feed.posts"`
	slip := []string{"--did", "alice.test", "--collection", "app.bsky.feed.posts"}
	contains(t, m.remarks(append([]string{"subs", "create", m.receiver().URL, "--name", "bot"}, slip...)...), warning)
	contains(t, m.remarks(append([]string{"subs", "update", "bot"}, slip...)...), warning)
	contains(t, m.remarks("subs", "show", "bot"), warning)
	contains(t, m.ok("subs", "list"), "1 warning")
	contains(t, m.listen(slip...).stderr.String(), warning)

	m.fails(1, "no scheme; begin it with http://", "subs", "create", "localhost:3000/hook", "--did", "alice.test")
	m.fails(1, "add a value, or remove the whole filter", "subs", "update", "bot", "--filter", `{"dids": []}`)
}

func TestListFindsASubscription(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	r.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusServiceUnavailable} })
	for _, name := range []string{"news & more", "archive"} {
		m.ok("subs", "create", m.receiver().URL, "--name", name, "--did", "bob.test")
	}
	m.alice.Write(simnet.Post("refused"))
	m.untilStats("a failure", func(s wire.Stats) bool { return s.LastError != "" })
	names := func(args ...string) (names []string) {
		for _, s := range answer[wire.SubscriptionList](m, append([]string{"subs", "list"}, args...)...).Subscriptions {
			names = append(names, s.Name)
		}
		return names
	}
	equal(t, "search", asJSON(names("NEWS & m")), `["news \u0026 more"]`)
	equal(t, "state", asJSON(names("--state", "failing")), `["bot"]`)
	equal(t, "sort", asJSON(names("--sort", "name", "--limit", "2")), `["archive","bot"]`)
	equal(t, "reversed", asJSON(names("--sort", "-queued", "--limit", "1")), `["bot"]`)
	equal(t, "total", answer[wire.SubscriptionList](m, "subs", "list", "--limit", "1").Total, 3)
	contains(t, m.remarks("subs", "list", "--limit", "2"), "2 of 3 subscriptions")
	contains(t, m.remarks("subs", "list", "nothing-like-it"), "No subscription matches")
	contains(t, m.ok("status"), "1 failing")
	m.fails(1, "failing", "subs", "list", "--state", "broken")
}

func TestIfMatchKeepsAnothersChange(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	read := answer[wire.Subscription](m, "subs", "show", "bot").ETag
	contains(t, m.ok("subs", "show", "bot"), strings.Trim(read, `"`))
	fresh := answer[wire.Subscription](m, "subs", "update", "bot", "--max-events", "5", "--if-match", read).ETag
	for _, args := range [][]string{
		{"update", "bot", "--max-events", "6"}, {"create", r.URL, "--name", "bot", "--did", "bob.test", "--replace"}, {"delete", "bot"},
	} {
		m.fails(1, "has changed since", append([]string{"subs"}, append(args, "--if-match", read)...)...)
		m.fails(2, "empty", append([]string{"subs"}, append(args, "--if-match", "")...)...)
	}
	m.ok("subs", "delete", "bot", "--if-match", strings.Trim(fresh, `"`))
}

func TestEffectsAreTold(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	lacks(t, m.remarks("subs", "rotate-secret", "bot"), "earlier rotation")
	contains(t, m.ok("subs", "show", "bot"), "Old secret")
	contains(t, m.remarks("subs", "rotate-secret", "bot"), "earlier rotation")
	contains(t, m.remarks("subs", "update", "bot", "--secret", r.Secret), "old secret stops signing at once")
	replace := []string{"subs", "create", r.URL, "--name", "bot", "--did", "alice.test", "--replace", "--secret"}
	lacks(t, m.remarks(append(replace, r.Secret)...), "old secret")
	contains(t, m.remarks(append(replace, deliver.NewSecret())...), "old secret stops signing at once")
	m.ok(append(replace, r.Secret)...)

	m.ok("subs", "pause", "bot")
	m.alice.Write(simnet.Post("queued"))
	m.untilStats("queued", func(s wire.Stats) bool { return s.Queued == 1 })
	const backlog = "The new URL gets the backlog of 1 event"
	lacks(t, m.remarks("subs", "update", "bot", r.URL), backlog)
	contains(t, m.remarks("subs", "update", "bot", r.URL+"/1"), backlog, "hookd subs purge")
	contains(t, m.remarks("subs", "create", r.URL+"/2", "--name", "bot", "--did", "alice.test", "--replace"), backlog)
	m.write("hookd.yaml", "subscriptions: [{name: bot, url: %s, filters: [{dids: [alice.test]}]}]", r.URL)
	contains(t, m.remarks("apply", "-f", "hookd.yaml", "--dry-run"), backlog)
	contains(t, m.remarks("apply", "-f", "hookd.yaml"), backlog)

	m.ok("subs", "resume", "bot")
	m.untilStats("delivered", func(s wire.Stats) bool { return s.Delivered == 1 })
	contains(t, m.remarks("subs", "replay", "bot", "--since", "1h"), "keep their ids")
}

func TestPreviewShowsWhatWouldMatch(t *testing.T) {
	m := newMachine(t)
	m.serve()
	p := m.start("preview", "--did", "alice.test", "--seconds", "30s", "--limit", "1", "--body", `"says " + record.text`)
	until(m.ctx, t, "a match", func() bool {
		m.bob.Write(simnet.Post("another's"))
		m.alice.Write(simnet.Post("hello\x1b"))
		return strings.Contains(p.stderr.String(), "1 event matched")
	})
	out := p.exits(0).stdout.String()
	contains(t, out, "alice.test", `"hello"`, "\nsays hello\n")
	lacks(t, out, "another's")
	equal(t, "subscriptions", m.tags(), "")
	contains(t, m.remarks("preview", "--collection", "app.bsky.feed.posts", "--seconds", "0"), "did you mean app.bsky.feed.post?")
	m.fails(1, "seconds", "preview", "--did", "alice.test", "--seconds", "31")
	m.fails(2, "say what to match", "preview")
}

func TestWhatWasSentAndWhatBecameOfIt(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	m.alice.Write(simnet.Post("first"))
	m.untilStats("delivered", func(s wire.Stats) bool { return s.Delivered == 1 })
	r.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusServiceUnavailable} })
	m.alice.Write(simnet.Post("second"))
	var attempts []wire.Attempt
	until(m.ctx, t, "a failure", func() bool {
		attempts = answer[wire.AttemptList](m, "subs", "attempts", "bot").Attempts
		return !attempts[0].OK
	})
	rows := strings.Split(m.ok("subs", "events", "bot"), "\n")
	contains(t, rows[1], "queued", m.alice.DID+" (alice.test)", "second")
	contains(t, rows[2], "delivered", "first")
	sent := m.ok("subs", "events", "bot", "--attempt", attempts[0].WebhookID)
	contains(t, sent, "second")
	lacks(t, sent, "first")
	m.fails(1, "hookd subs attempts", "subs", "events", "bot", "--attempt", "msg_none")

	equal(t, "purge", m.ok("subs", "purge", "bot"), "Dropped 1 event.\n")
	r.Answer(nil)
	m.ok("subs", "resume", "bot")
	equal(t, "what came", m.received(r, 2)[1].Kind, "gap")
	contains(t, m.ok("subs", "events", "bot"), "purged: somebody dropped the backlog, 1 event dropped")
}

func TestAGuestsStatusHasNothingOfOthers(t *testing.T) {
	m := newMachine(t)
	m.serve("--allow", "*")
	m.subscribe("--did", "bob.test")
	status := m.with("HOOKD_TOKEN", m.alice.Token(answer[wire.Status](m, "status").ServiceDID, "dev.hookd.getStatus")).ok("status")
	contains(t, status, "Subscriptions  0\n", "firehose")
	lacks(t, status, "Disk")
}

func TestFlagsReadFilesAsWindowsSavesThem(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.receiver()
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		for name, text := range map[string]string{"filter.json": `{"keywords": ["café"]}`, "body.cel": `"heard"`} {
			content, err := saved.NewEncoder().String(text + "\r\n")
			check(t, err)
			m.write(name, "%s", content)
		}
		sub := answer[wire.Subscription](m, "subs", "create", r.URL, "--filter", "@filter.json", "--body", "@body.cel")
		equal(t, "what was read", sub.Filters[0].Keywords[0]+sub.Body, `café"heard"`)
	}
}

func TestAReplaySendsARedrivenEventOnce(t *testing.T) {
	m := newMachine(t)
	m.serve()
	r := m.subscribe("--did", "alice.test")
	r.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusRequestEntityTooLarge} })
	m.alice.Write(simnet.Post("refused at first"))
	m.untilStats("dead", func(s wire.Stats) bool { return s.Dead == 1 })
	r.Answer(nil)
	m.ok("subs", "redrive", "bot")
	m.untilStats("delivered", func(s wire.Stats) bool { return s.Delivered == 1 })
	equal(t, "replay", m.ok("subs", "replay", "bot", "--since", "1h"), "Queued 1 event again.\n")
}
