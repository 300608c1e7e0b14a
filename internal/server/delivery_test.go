package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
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

// edit changes the stored subscription without the API's checks.
func (s *subscriber) edit(change func(*subscription.Subscription)) {
	s.w.Helper()
	_, err := s.w.parts().lifecycle.Update(s.show().ID, func(sub *subscription.Subscription) error {
		change(sub)
		return nil
	})
	s.w.must(err)
}

// nextContext waits for the create of a record, and returns the context that it came with.
func (s *subscriber) nextContext(rkey string) gjson.Result {
	s.w.Helper()
	id := s.next("create " + rkey)[0].ID
	for _, hook := range slices.Backward(s.Webhooks()) {
		if e := gjson.GetBytes(hook.Body, fmt.Sprintf("events.#(id==%q)", id)); e.Exists() {
			return e.Get("context")
		}
	}
	return gjson.Result{}
}

func (w *world) same(what, got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("%s is %q, want %q", what, got, want)
	}
}

func profile(displayName string) simnet.Op {
	return simnet.Put("app.bsky.actor.profile", "self", simnet.Record{"displayName": displayName})
}

func including(parts ...string) func(*subscription.Subscription) {
	return func(s *subscription.Subscription) { s.Include = parts }
}

func TestContextFollowsChangesInTheStream(t *testing.T) {
	w := newWorld(t)
	ana, ben := w.net.NewAccount("ana.test"), w.net.NewAccount("ben.test")
	ana.Write(profile("Ana"))
	parent := ben.Write(note("parent", "first"))
	reply := func(rkey string) simnet.Op {
		op := simnet.Reply(parent, "an answer")
		op.RKey = rkey
		return op
	}
	w.start()
	filter := from(ana)
	filter.Collections = allPosts.Collections
	s, plain := w.subscribe(nil, filter), w.subscribe(nil, filter)
	s.edit(including("author", "links", "refs"))

	written := ana.Write(reply("a"))
	context := s.nextContext("a")
	w.same("the author", context.Get("author").Raw, `{"handle":"ana.test","displayName":"Ana"}`)
	w.same("the link", context.Get("links.web").Str, "https://bsky.app/profile/"+written.DID+"/post/a")
	ref := context.Get("refs").Map()[parent.URI]
	w.same("the parent", ref.Get("author.handle").Str+" "+ref.Get("record.text").Str, "ben.test first")
	w.same("the context of a plain subscription", plain.nextContext("a").Raw, "")

	ana.Write(profile("Ana B"))
	ben.Write(parent.Delete()) // No filter wants this.
	ana.Write(reply("b"))
	context = s.nextContext("b")
	w.same("the new name", context.Get("author.displayName").Str, "Ana B")
	w.same("the deleted parent", context.Get("refs").Map()[parent.URI].Raw, "null")

	ana.SetHandle("ana2.test")
	s.next("identity ana2.test")
	ana.Write(reply("c"))
	w.same("the new handle", s.nextContext("c").Get("author.handle").Str, "ana2.test")
}

func TestContextFollowsChangesThatJetstreamShows(t *testing.T) {
	w := newWorld(t)
	ana := w.net.NewAccount("ana.test")
	w.net.EnableJetstream(simnet.JetstreamOptions{})
	w.config.FromJetstream = true
	w.start()
	s := w.subscribe(nil, from(ana))
	s.edit(including("author"))
	ana.Write(note("a", "x"))
	w.same("the author", s.nextContext("a").Get("author").Raw, `{"handle":"ana.test"}`)
	ana.Write(profile("Ana"))
	w.same("the new name", s.nextContext("self").Get("author.displayName").Str, "Ana")
}

func TestRetryHasTheSameContext(t *testing.T) {
	w := newWorld(t)
	ana := w.net.NewAccount("ana.test")
	ana.Write(profile("Ana"))
	w.start()
	s := w.subscribe(nil, allPosts)
	s.edit(including("author"))
	s.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: http.StatusServiceUnavailable} })
	ana.Write(note("a", "x"))
	w.eventually("a request has failed", func() bool { return s.show().Stats.LastError != "" })
	s.act("pause")
	ana.Write(profile("Ana B"))
	ana.Write(note("b", "x"))
	w.eventually("both posts are queued", func() bool { return s.show().Stats.Queued == 2 })
	s.Answer(nil)
	s.act("resume")
	w.same("the name in the retry", s.nextContext("a").Get("author.displayName").Str, "Ana")
	w.same("the name after it", s.nextContext("b").Get("author.displayName").Str, "Ana B")
	hooks := s.Webhooks()
	w.same("the retry's id", hooks[len(hooks)-2].ID, hooks[0].ID)
}

func TestLookUpsRunAheadOfAWaitingEvent(t *testing.T) {
	w := newWorld(t)
	stuck, next := w.net.NewAccount(""), w.net.NewAccount("")
	next.Write(profile("Next"))
	asked, nextAsked := make(chan struct{}), make(chan struct{})
	closeAsked, closeNextAsked := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(nextAsked) })
	w.net.PDS.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "getRecord") {
			return false
		}
		if r.URL.Query().Get("did") == next.DID {
			closeNextAsked()
		}
		closeAsked()
		select { // The first account's answer comes only once the second has been asked about.
		case <-nextAsked:
		case <-r.Context().Done():
		}
		return false
	})
	w.start()
	s, plain := w.subscribe(nil, allPosts), w.subscribe(nil, allPosts)
	s.edit(including("author"))
	stuck.Write(note("a", "x"))
	<-asked
	plain.next("create a")
	next.Write(note("b", "x"))
	w.same("what is missing", s.nextContext("a").Get("missing").Raw, "")
	w.same("the second name", s.nextContext("b").Get("author.displayName").Str, "Next")
}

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
