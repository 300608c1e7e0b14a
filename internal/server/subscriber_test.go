package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// A subscriber is a subscription and its receiver.
type subscriber struct {
	*simnet.Receiver
	w      *world
	path   string
	read   int    // how many events next has passed
	ignore string // next leaves out the events that brief writes like this
}

func (w *world) subscribe(backfill *wire.BackfillRequest, filters ...match.Filter) *subscriber {
	w.Helper()
	r := w.newReceiver()
	request := &wire.SubscriptionRequest{URL: &r.URL, Secret: &r.Secret, Filters: filters, Backfill: backfill}
	created := call[wire.Subscription](w, http.MethodPost, "/v1/subscriptions", request)
	return &subscriber{Receiver: r, w: w, path: "/v1/subscriptions/" + created.ID}
}

func (s *subscriber) show() wire.Subscription {
	return call[wire.Subscription](s.w, http.MethodGet, s.path, nil)
}

func (s *subscriber) act(action string) {
	call[wire.Subscription](s.w, http.MethodPost, s.path+"/"+action, nil)
}

func (s *subscriber) delete() { call[wire.Ref](s.w, http.MethodDelete, s.path, nil) }

func (s *subscriber) refilter(filters ...match.Filter) {
	call[wire.Subscription](s.w, http.MethodPatch, s.path, &wire.SubscriptionRequest{Filters: filters})
}

// edit changes the stored subscription without the API's checks.
func (s *subscriber) edit(change func(*subscription.Subscription)) {
	s.w.Helper()
	_, err := s.w.parts().lifecycle.Update(s.show().ID, func(sub *subscription.Subscription) error {
		change(sub)
		return nil
	})
	s.w.must(err)
}

func (s *subscriber) backfilled() (progress *wire.BackfillProgress) {
	s.w.Helper()
	s.w.eventually("the backfill is done", func() bool {
		progress = s.show().Stats.Backfill
		return progress.State == "done"
	})
	return progress
}

// next checks that these events, as brief writes them, are the next to arrive.
func (s *subscriber) next(want ...string) []simnet.Event {
	s.w.Helper()
	events, got := s.take(len(want))
	if !slices.Equal(got, want) {
		s.w.Fatalf("got  %q\nwant %q", got, want)
	}
	return events
}

// take returns fewer than count events if the test runs out of time.
func (s *subscriber) take(count int) (events []simnet.Event, briefs []string) {
	for ; len(events) < count; s.read++ {
		if _, err := s.WaitEvents(s.w.ctx, s.read+1); err != nil {
			break
		}
		if e := s.Events()[s.read]; brief(e) != s.ignore {
			events, briefs = append(events, e), append(briefs, brief(e))
		}
	}
	return events, briefs
}

// holds waits until a receiver that drops repeated ids and folds the rest has exactly these accounts' records.
func (s *subscriber) holds(accounts ...*simnet.Account) {
	s.w.Helper()
	want, got := simnet.Holdings(accounts...), map[string]string{}
	if _, err := s.Wait(s.w.ctx, func(events []simnet.Event) bool {
		got = simnet.Fold(simnet.FirstArrivals(events))
		return maps.Equal(got, want)
	}); err != nil {
		s.w.Fatalf("the receiver holds %d records and the network %d, or they differ", len(got), len(want))
	}
	s.read = s.Count()
}

func brief(e simnet.Event) string {
	words := []string{cmp.Or(e.Commit.Operation, e.Kind), e.Commit.RKey, e.Identity.Handle, e.Account.Status, e.Label.Val, e.Gap.Reason}
	if e.Label.Neg {
		words = append(words, "negated")
	}
	if e.Kind == "member" {
		words = append(words, map[bool]string{true: "joined", false: "left"}[e.Member.Active])
	}
	if !e.Live {
		words = slices.Insert(words, 0, "past")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
