package fault

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const profiles = "app.bsky.actor.profile"

// addParallelSubscribers adds subscribers with several requests in flight, and some that take context.
func (s *script) addParallelSubscribers(named, posts match.Filter) {
	var inFlight atomic.Int64
	s.addSubscriber("parallel", posts, nil).receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if inFlight.Add(1) > 1 {
			s.overlapped.Store(true)
		}
		defer inFlight.Add(-1)
		time.Sleep(5 * time.Millisecond)
		// Uneven delays would reorder an account's events, if two requests held them.
		return simnet.Answer{Delay: time.Duration(len(hook.Body)%20) * time.Millisecond}
	})
	s.configureLast(8, 3)

	ways := []simnet.Answer{{Status: 500}, {Status: 503}, {Hangup: true}}
	s.addFailingSubscriber("parallel-broken", named, ways...)
	s.configureLast(4, 100)
	s.addRefusingSubscriber("parallel-refusing", named, http.StatusUnprocessableEntity)
	s.configureLast(4, 100)
	s.addFailingSubscriber("context", named, ways...)
	s.configureLast(1, 100, "author", "links", "refs")
	s.addFailingSubscriber("parallel-context", posts, ways...)
	s.configureLast(4, 100, "author", "links")
}

// configureLast changes the subscriber that was added last.
func (s *script) configureLast(concurrency, maxEvents int, include ...string) {
	sub := s.subscribers[len(s.subscribers)-1]
	sub.parallel, sub.takesContext = concurrency > 1, include != nil
	_, err := s.api().Subscription(sub.name).Update(s.Context(), client.Request{SubscriptionRequest: wire.SubscriptionRequest{
		Delivery: &wire.DeliveryRequest{Concurrency: &concurrency}, Batch: &wire.BatchRequest{MaxEvents: &maxEvents}, Include: include,
	}})
	s.must(err)
}

// renameAccounts changes the named accounts' profiles, so a body that was made again would not be the same.
func (s *script) renameAccounts() {
	for _, a := range s.named {
		s.commit(a, whole, simnet.Put(profiles, "self", simnet.Record{"displayName": fmt.Sprint(a.DID, " ", len(s.facts))}))
	}
}

// wrongContext lists the commits that lack their context or have another account's.
func wrongContext(s *subscriber) (problems []string) {
	if !s.takesContext {
		return nil
	}
	events := s.receiver.Events()
	for _, e := range events {
		c := e.Context
		hasAuthor := c.Author.Handle != "" || slices.Contains(c.Missing, "author")
		isOwn := strings.HasSuffix(c.Links.Profile, "/"+e.DID) && (c.Author.DisplayName == "" || strings.HasPrefix(c.Author.DisplayName, e.DID))
		if e.Kind == "commit" && (!hasAuthor || !isOwn) {
			problems = append(problems, fmt.Sprintf("%s got %s with the context %+v", s.name, keyOf(e), c))
		}
	}
	if !slices.ContainsFunc(events, func(e simnet.Event) bool { return e.Context.Author.DisplayName != "" }) {
		problems = append(problems, s.name+" never got a profile")
	}
	return problems
}
