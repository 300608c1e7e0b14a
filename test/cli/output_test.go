package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

var chats = map[string]func() (*simnet.Chat, error){"discord": simnet.NewDiscord, "slack": simnet.NewSlack}

func (m *machine) chat(format string) (chat *simnet.Chat, token string) {
	chat, err := chats[format]()
	check(m.t, err)
	m.t.Cleanup(chat.Close)
	return chat, path.Base(chat.URL)
}

func (m *machine) posted(chat *simnet.Chat, count int) string {
	m.t.Helper()
	messages, err := chat.Wait(m.ctx, func(all []simnet.ChatMessage) bool { return len(all) >= count })
	check(m.t, err)
	equal(m.t, "refusals", fmt.Sprint(chat.Refusals()), "[]")
	return messages[count-1].Text
}

func TestChatSubscription(t *testing.T) {
	for format := range chats {
		t.Run(format, func(t *testing.T) {
			m := newMachine(t)
			m.serve()
			chat, token := m.chat(format)
			shown := m.start("subs", "create", chat.URL, "--name", "bot", "--did", "alice.test", "--format", format).exits(0).output()
			contains(t, shown, format, "/***", "posts a message")
			lacks(t, strings.ToLower(shown), "secret")
			m.alice.Write(simnet.Post("good morning"))
			contains(t, m.posted(chat, 1), "alice.test", "good morning")
			shown += m.ok("subs", "test", "bot")
			contains(t, m.posted(chat, 2), "hookd is connected")

			chat.Delete()
			refused := m.start("subs", "test", "bot").exits(1).output()
			contains(t, refused, "webhook still exists")
			m.alice.Write(simnet.Post("too late"))
			until(m.ctx, t, "disabled", func() bool { return strings.Contains(m.ok("status"), "1: 1 disabled") })
			shown += refused + m.ok("subs", "list") + m.ok("subs", "show", "bot") + m.ok("subs", "attempts", "bot") +
				m.start("subs", chat.URL).exits(2).output() + m.start("subs", "show", chat.URL).exits(1).output() +
				m.start("subs", "update", "bot", "--did", chat.URL).exits(1).output()
			lacks(t, shown, token)
			equal(t, "url", answer[wire.Subscription](m, "subs", "show", "bot").URL, chat.URL)
		})
	}
}

func TestOutputFlagsAreSetAndCleared(t *testing.T) {
	m := newMachine(t)
	m.serve()
	settings := func() string {
		s := answer[wire.Subscription](m, "subs", "show", "bot")
		return fmt.Sprint(s.Include, s.Format, "|", s.Body, "|", s.Delivery, s.AlertURL)
	}
	r := m.subscribe("--did", "alice.test")
	defaults := settings()
	m.write("body.cel", "[\n  event.id\n]\n")
	shown := m.ok("subs", "update", "bot", "--include", "Author, links", "--body", "@body.cel", "--concurrency", "8", "--timeout", "1m",
		"--max-requests-per-second", "0.5", "--success-status", "302,404", "--alert-url", r.URL+"?key=hunter2hunter2")
	contains(t, shown, "custom", "[ event.id ]", "author, links", "8 requests at a time, timeout 1m0s, at most 0.5 a second, success is 2xx or 302 or 404", "?key=***")

	contains(t, m.ok("subs", "update", "bot", "--clear", "timeout,success-status", "--concurrency", "2"), "2 requests at a time, timeout 15s, at most 0.5 a second\n")
	m.ok("subs", "update", "bot", "--clear", "include,body,concurrency,max-requests-per-second", "--clear", "alert-url")
	equal(t, "settings", settings(), defaults)
	m.ok("subs", "update", "bot", "--format", "slack")
	contains(t, m.ok("subs", "update", "bot", "--clear", "body"), "slack")
	m.ok("subs", "update", "bot", "--clear", "format")
	equal(t, "settings", settings(), defaults)

	m.fails(2, "--alert-url: it is empty", "subs", "update", "bot", "--alert-url", "")
	m.fails(2, "--timeout is given too", "subs", "update", "bot", "--timeout", "5s", "--clear", "timeout")
	m.fails(2, "not one of author, links, refs", "subs", "update", "bot", "--include", "parent")
	m.ok("subs", "update", "bot", "--body", "null")
	m.fails(1, "no request was made", "subs", "test", "bot")
}

func TestServeSendsAlerts(t *testing.T) {
	m := newMachine(t)
	alerts := m.receiver()
	m.with("HOOKD_ALERT_SECRET", "plain").fails(1, "--alert-secret", "serve", "--alert-url", alerts.URL)
	lacks(t, m.with("HOOKD_ALERT_URL", alerts.URL).ok("serve", "--help"), alerts.URL)
	m.env["HOOKD_ALERT_URL"] = alerts.URL
	m.serve("--alert-after", "1s")
	file := filepath.Join(m.home, "hookd-data", "alert-secret")
	isPrivate(t, file)
	secret, err := os.ReadFile(file)
	check(t, err)
	check(t, alerts.SetSecret(strings.TrimSpace(string(secret))))

	m.subscribe("--did", "alice.test").Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusServiceUnavailable} })
	m.alice.Write(simnet.Post("unheard"))
	until(m.ctx, t, "an alert", func() bool { return len(alerts.Webhooks()) > 0 })
	contains(t, string(alerts.Webhooks()[0].Body), `"reason":"failing"`)
}

func TestListenPostsToAChat(t *testing.T) {
	for format := range chats {
		t.Run(format, func(t *testing.T) {
			m := newMachine(t)
			chat, token := m.chat(format)
			p := m.listen("--did", "alice.test", "--forward", chat.URL, "--format", format, "--count", "2")
			m.alice.Write(simnet.Post("first"))
			contains(t, m.posted(chat, 1), "alice.test", "first")
			m.alice.Write(simnet.Post("second"))
			contains(t, p.exits(0).stdout.String(), `"first"`, `"second"`)
			equal(t, "lines", strings.Count(p.stdout.String(), "\n"), 2)
			equal(t, "messages", len(chat.Messages()), 2)
			printed := m.ok("listen", "--did", "alice.test", "--forward", chat.URL, "--format", format, "--snapshot", "--json")
			contains(t, printed, `"second"`)
			lacks(t, printed, `"status"`)
			lacks(t, p.output(), "secret")
			isEmpty(t, m.home)

			chat.Delete()
			gone := m.start("listen", "--did", "alice.test", "--forward", chat.URL, "--format", format, "--snapshot").exits(1)
			contains(t, gone.stderr.String(), "says that the webhook was")
			lacks(t, p.output()+gone.output(), token)
		})
	}
}

func TestListenShowsContext(t *testing.T) {
	m := newMachine(t)
	question := m.bob.Write(simnet.Post("a question"))
	p := m.listen("--did", "alice.test", "--include", "author,links,refs", "--count", "1")
	m.alice.Write(simnet.Reply(question, "an answer"))
	contains(t, p.exits(0).stdout.String(), "author  @alice.test", question.URI+` @bob.test: "a question"`, "https://bsky.app/profile/"+m.alice.DID+"/post/")
}

func TestListenPrintsWhatABodyMakes(t *testing.T) {
	m := newMachine(t)
	p := m.listen("--did", "alice.test", "--body", `{"said": record.text}`, "--count", "1")
	m.alice.Write(simnet.Follow(m.bob.DID))
	p.await(&p.stderr, "Gave up on 1 event so far: .*text")
	m.alice.Write(simnet.Post("hello"))
	equal(t, "body", p.exits(0).stdout.String(), `{"said":"hello"}`+"\n")
}

func TestListenForwardsWithDeliverySettings(t *testing.T) {
	m := newMachine(t)
	r := m.receiver()
	var arrived atomic.Int32
	r.Answer(func(*simnet.Webhook) simnet.Answer {
		arrived.Add(1)
		return simnet.Answer{Status: http.StatusFound}
	})
	p := m.listen("--did", "alice.test", "--forward", r.URL, "--secret", r.Secret, "--success-status", "302", "--concurrency", "2", "--count", "1")
	m.alice.Write(simnet.Post("handled"))
	contains(t, p.exits(0).stdout.String(), "handled")
	equal(t, "requests", arrived.Load(), 1)
}
