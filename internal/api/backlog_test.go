package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
)

// statuses lists a subscription's kept events, one to a page.
func (w *world) statuses(path, query string) string {
	var listed []string
	for cursor := ""; ; {
		page := read[wire.EventList](w.admin.do("GET " + path + "/events?limit=1&cursor=" + cursor + query))
		for _, raw := range page.Events {
			var e struct {
				Status string
				Commit struct{ RKey string }
				Gap    struct{ Reason string }
			}
			equal(w.t, "decoding", json.Unmarshal(raw, &e), nil)
			listed = append(listed, e.Commit.RKey+e.Gap.Reason+":"+e.Status)
		}
		if cursor = page.Cursor; cursor == "" {
			return strings.Join(listed, " ")
		}
	}
}

func TestEventsSayWhatBecameOfThem(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create(`"batch": {"maxEvents": 1}`)
	events := w.deletions("a", "b", "c", "d")
	for i, status := range []int{200, 413, 503} {
		w.answerAll(simnet.Answer{Status: status})
		w.enqueue(path, events[i])
		eventually(t, "its attempt", func() bool {
			attempts := w.attempts(path)
			return len(attempts) > 0 && strings.Join(attempts[0].EventIDs, " ") == events[i].ID()
		})
	}
	w.enqueue(path, events[3])
	w.restart()
	equal(t, "all", w.statuses(path, ""), "d:queued c:queued b:dead a:delivered")
	equal(t, "by id", w.statuses(path, "&ids="+events[1].ID()+",evt_none,"+events[3].ID()), "d:queued b:dead")
	equal(t, "no ids", w.statuses(path, "&ids="), "")

	w.answerAll(simnet.Answer{Status: 200})
	w.admin.do("POST "+path+"/replay", `{"since": "2000-01-01T00:00:00Z"}`).is(200)
	w.admin.do("POST " + path + "/resume").is(200)
	w.waitStats(path, "the replay", func(s wire.Stats) bool { return s.Queued == 0 })
	equal(t, "after a replay", w.statuses(path, ""), "d:delivered c:delivered b:delivered a:delivered")
	equal(t, "dead letters", len(read[wire.DeadLetterList](w.admin.do("GET "+path+"/dead-letters")).DeadLetters), 0)
}

func TestAnAttemptsEventsAreFoundInALongQueue(t *testing.T) {
	w := newWorld(t)
	w.answerAll(simnet.Answer{Status: 503})
	path := w.admin.create(`"batch": {"maxEvents": 2}`)
	w.enqueue(path, w.deletions(strings.Fields("a b"+strings.Repeat(" later", 10_050))...)...)
	var attempts []wire.Attempt
	eventually(t, "an attempt", func() bool {
		attempts = w.attempts(path)
		return len(attempts) > 0
	})
	equal(t, "events", w.statuses(path, "&ids="+strings.Join(attempts[0].EventIDs, ",")), "b:queued a:queued")
}

func TestPurgeDropsQueuedHeldAndFailingEvents(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.enqueue(path, w.deletions("sent")...)
	w.waitStats(path, "a delivery", func(s wire.Stats) bool { return s.Delivered == 1 })
	w.answerAll(simnet.Answer{Status: 503})
	w.enqueue(path, w.deletions("a", "b")...)
	w.waitStats(path, "a failure", func(s wire.Stats) bool { return s.LastError != "" })
	equal(t, "holding", w.options.DB.Update(func(c *state.Change) {
		for _, did := range []string{"", w.alice.DID, state.Deferred} {
			c.Hold(state.Scope{Subscription: w.stored(path).Number, DID: did}, w.deletions("held")[0])
		}
	}), nil)

	w.as(w.bob).do("POST " + path + "/purge").refuses(404)
	equal(t, "dropped", read[wire.Purged](w.admin.do("POST "+path+"/purge")).Dropped, 5)
	equal(t, "again", read[wire.Purged](w.admin.do("POST /xrpc/dev.hookd.purge", `{"id": %q}`, w.stored(path).ID)).Dropped, 0)
	w.restart()
	held, _ := w.options.DB.HeldSize()
	equal(t, "held", held, 0)
	w.enqueue(path, w.deletions("next")...)
	w.answerAll(simnet.Answer{Status: 200})
	w.admin.do("POST " + path + "/resume").is(200)
	equal(t, "received", w.received(3), "sent  next")
	gap := w.receiver.Events()[1].Gap
	equal(t, "gap", fmt.Sprint(gap.Reason, gap.Dropped), event.GapPurged+"5")
}

func TestAnEventThatOvertookAnotherIsDelivered(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create(`"batch": {"maxEvents": 1}`, `"delivery": {"concurrency": 2}`)
	events := w.deletions("stuck", "ahead")
	events[1].DID = []byte(w.bob.DID)
	w.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if hook.Events[0].Commit.RKey == "stuck" {
			return simnet.Answer{Delay: time.Minute}
		}
		return simnet.Answer{Status: 200}
	})
	w.enqueue(path, events...)
	eventually(t, "its status", func() bool { return w.statuses(path, "") == "ahead:delivered stuck:queued" })
}
