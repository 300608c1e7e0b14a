package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
)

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
	w.startFromJetstream()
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
