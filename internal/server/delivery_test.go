package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

func TestChatFormats(t *testing.T) {
	for format, newChat := range map[string]func() (*simnet.Chat, error){"discord": simnet.NewDiscord, "slack": simnet.NewSlack} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t)
			chat, err := newChat()
			w.must(err)
			t.Cleanup(chat.Close)
			ana := w.net.NewAccount("ana.test")
			ana.Write(profile("Ana"))
			w.start()
			s := w.subscribe(nil, allPosts)
			s.edit(func(s *subscription.Subscription) { s.Name, s.URL, s.Format = "birds", chat.URL, format })

			s.act("pause")
			for i := range 12 {
				ana.Commit(note(fmt.Sprint(i), fmt.Sprintf("heron %d, @everyone", i)))
			}
			ana.Write(remove("0"))
			w.eventually("all is queued", func() bool { return s.show().Stats.Queued == 13 })
			s.act("resume")
			w.eventually("all is delivered", func() bool { return s.show().Stats.Delivered == 13 })
			var text string
			for _, m := range chat.Messages() {
				text += m.Text
			}
			if n := len(chat.Messages()); n > 4 || strings.Count(text, "heron") != 12 || !strings.Contains(text, "Ana") {
				t.Errorf("%d messages say %s", n, text)
			}
			s.act("test")
			if last := chat.Messages()[len(chat.Messages())-1]; !strings.Contains(last.Text, "birds") {
				t.Errorf("the test message says %q", last.Text)
			}
			if refusals := chat.Refusals(); len(refusals) > 0 {
				t.Error(refusals)
			}

			chat.Delete()
			ana.Write(note("late", "x"))
			w.eventually("it is disabled", func() bool { return s.show().State == wire.Disabled })
			if shown := s.show(); !strings.Contains(shown.StateReason, "webhook was") || shown.Stats.Queued != 1 {
				t.Errorf("the reason is %q, and %d events are queued", shown.StateReason, shown.Stats.Queued)
			}
		})
	}
}

func TestSlackGetsLinksForPicturesThatItCannotLoad(t *testing.T) {
	w := newWorld(t)
	chat, err := simnet.NewSlack()
	w.must(err)
	t.Cleanup(chat.Close)
	chat.FailPictures()
	ana := w.net.NewAccount("ana.test")
	w.start()
	s := w.subscribe(nil, allPosts)
	s.edit(func(s *subscription.Subscription) { s.URL, s.Format = chat.URL, "slack" })
	blob := simnet.Record{"$type": "blob", "ref": simnet.CID{1, 0x55, 0x12, 0x20}, "mimeType": "image/jpeg", "size": 1}
	ana.Write(simnet.Put(simnet.Posts, "a", simnet.Record{"text": "a heron", "embed": simnet.Record{
		"$type": "app.bsky.embed.images", "images": []simnet.Record{{"alt": "", "image": blob}},
	}}))
	messages, err := chat.Wait(w.ctx, func(m []simnet.ChatMessage) bool { return len(m) > 0 })
	w.must(err)
	if len(chat.Refusals()) != 1 || len(messages[0].Pictures) > 0 {
		t.Errorf("after %v came %s", chat.Refusals(), messages[0].Body)
	}
}

// An httpsReceiver takes any signed body.
type httpsReceiver struct {
	*httptest.Server
	requests chan string // "content type: body"
}

const customPath = "/hooks/Xk29fLq8Zr71mWp0aB"

// subscribeHTTPS starts the server, and subscribes a receiver that repeats the path in its answers.
func (w *world) subscribeHTTPS() (*subscriber, *httpsReceiver) {
	r := &httpsReceiver{requests: make(chan string, 100)}
	var verifier *standardwebhooks.Webhook
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if err := verifier.Verify(body, req.Header); err != nil {
			w.Errorf("%s: %v", body, err)
		}
		r.requests <- req.Header.Get("Content-Type") + ": " + string(body)
		_ = json.NewEncoder(rw).Encode("posted to " + req.URL.Path)
	}))
	r.StartTLS()
	w.Cleanup(r.Close)
	w.config.Webhooks = r.Client()
	w.start()
	s := w.subscribe(nil, allPosts)
	verifier, err := standardwebhooks.NewWebhook(s.Secret)
	w.must(err)
	s.edit(func(s *subscription.Subscription) { s.URL = r.URL + customPath })
	return s, r
}

func (r *httpsReceiver) next(w *world) string {
	w.Helper()
	w.eventually("a request has come", func() bool { return len(r.requests) > 0 })
	return <-r.requests
}

func TestHTTPSReceiver(t *testing.T) {
	w := newWorld(t)
	s, r := w.subscribeHTTPS()
	w.net.NewAccount("").Write(note("a", "a heron"))
	_, body, _ := strings.Cut(r.next(w), ": ")
	w.same("the text", gjson.Get(body, "events.0.commit.record.text").Str, "a heron")
	w.eventually("it is delivered", func() bool { return s.show().Stats.Delivered == 1 })
	attempts := call[wire.AttemptList](w, http.MethodGet, s.path+"/attempts", nil).Attempts
	w.same("the answer", attempts[0].Response, "\"posted to /hooks/***\"\n")
}

func TestUntrustedCertificateGetsNothing(t *testing.T) {
	w := newWorld(t)
	r := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request came") }))
	t.Cleanup(r.Close)
	w.start()
	s := w.subscribe(nil, allPosts)
	s.edit(func(s *subscription.Subscription) { s.URL = r.URL })
	w.net.NewAccount("").Write(note("a", "x"))
	w.eventually("the error names the certificate", func() bool { return strings.Contains(s.show().Stats.LastError, "certificate") })
}

func TestCustomFormat(t *testing.T) {
	w := newWorld(t)
	ana := w.net.NewAccount("ana.test")
	s, r := w.subscribeHTTPS()
	s.edit(func(s *subscription.Subscription) {
		s.Format, s.Body = "custom", `record.text == "skip" ? dyn(null) : record.text == "plain" ? dyn(context.author.handle) :
			record.text == "fail" ? dyn(record.absent) : dyn({"said": record.text})`
	})
	for i, text := range []string{"skip", "plain", "fail", "hello", "skip"} {
		ana.Write(note(fmt.Sprint(i), text))
	}
	w.same("the first request", r.next(w), "text/plain; charset=utf-8: ana.test")
	w.same("the second request", r.next(w), `application/json: {"said":"hello"}`)
	w.eventually("the rest is delivered", func() bool { return s.show().Stats.Delivered == 4 })
	dead := call[wire.DeadLetterList](w, http.MethodGet, s.path+"/dead-letters", nil).DeadLetters
	if len(dead) != 1 || !strings.Contains(dead[0].Attempt.Error, "absent") || len(r.requests) > 0 {
		t.Errorf("the dead letters are %+v, and %d more requests came", dead, len(r.requests))
	}
	s.act("test")
	if got := r.next(w); !strings.HasPrefix(got, `application/json: {"said":`) {
		t.Errorf("the test request is %s", got)
	}
}

func TestConcurrentRequestsAndSuccessStatuses(t *testing.T) {
	w := newWorld(t)
	accounts := w.net.NewAccounts(8)
	w.start()
	s := w.subscribe(nil, allPosts)
	s.edit(func(s *subscription.Subscription) {
		s.Batch.MaxEvents, s.Delivery = 1, wire.Delivery{Concurrency: len(accounts), TimeoutMs: 60_000, SuccessStatuses: []int{http.StatusFound}}
	})
	var arrived sync.WaitGroup
	arrived.Add(len(accounts))
	s.Answer(func(*simnet.Webhook) simnet.Answer {
		arrived.Done()
		arrived.Wait() // None is answered until all are in flight.
		return simnet.Answer{Status: http.StatusFound, Header: http.Header{"Location": {"/elsewhere"}}, Delay: time.Millisecond}
	})
	for _, a := range accounts {
		a.Write(note("a", "x"))
	}
	w.eventually("all are delivered", func() bool { return s.show().Stats.Delivered == uint64(len(accounts)) })
	w.same("the number of requests", fmt.Sprint(len(s.Webhooks())), fmt.Sprint(len(accounts)))
}
