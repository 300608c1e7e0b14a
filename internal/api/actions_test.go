package api

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
)

func TestPingReturnsTheAttempt(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	ok := read[wire.Attempt](w.admin.do("POST " + path + "/test"))
	equal(t, "attempt", fmt.Sprintln(ok.OK, ok.Status, ok.Type, ok.WebhookID), fmt.Sprintln(true, 200, "ping", w.receiver.Webhooks()[0].ID))

	w.answerAll(simnet.Answer{Status: 401, Body: "who?"})
	failed := read[wire.Attempt](w.admin.do("POST " + path + "/test"))
	equal(t, "attempt", fmt.Sprintln(failed.OK, failed.Status, failed.Response), "false 401 who?\n")
	eventually(t, "both attempts, newest first", func() bool {
		return reflect.DeepEqual(w.attempts(path), []wire.Attempt{failed, ok})
	})
}

func TestPauseQueuesAndResumeSends(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	equal(t, "state", w.admin.do("POST "+path+"/pause").sub().State, wire.Paused)
	w.enqueue(path, w.deletions("a", "b")...)
	w.restart()
	w.admin.do("POST " + path + "/test").is(200)
	stats := w.admin.do("GET " + path).sub().Stats
	if stats.Queued != 2 || stats.OldestQueued.IsZero() || stats.LastMatch.IsZero() || w.receiver.Count() != 0 {
		t.Errorf("while paused: %+v, and %d received", stats, w.receiver.Count())
	}

	w.answerAll(simnet.Answer{Status: 503, Header: http.Header{"Retry-After": {"3000"}}})
	equal(t, "state", w.admin.do("POST "+path+"/resume").sub().State, wire.Active)
	w.waitStats(path, "a long wait", func(s wire.Stats) bool {
		return time.Until(s.NextAttempt) > 30*time.Minute && strings.Contains(s.LastError, "503")
	})
	w.receiver.Answer(nil)
	w.admin.do("POST " + path + "/resume").is(200)
	equal(t, "received", w.received(2), "a b")
	w.waitStats(path, "the counts", func(s wire.Stats) bool { return s.Delivered == 2 && s.Queued == 0 && !s.LastSuccess.IsZero() })
}

func TestDisabledIsRevivedByResumeOrANewURL(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	for i, revive := range []func() reply{
		func() reply { return w.admin.do("POST " + path + "/resume") },
		func() reply { return w.admin.do("PATCH "+path, `{"url": "%s/new"}`, w.receiver.URL) },
	} {
		w.answerAll(simnet.Answer{Status: 410})
		w.enqueue(path, w.deletions(fmt.Sprint(i))...)
		eventually(t, "it to be disabled", func() bool { return w.stored(path).State == wire.Disabled })
		if got := w.admin.do("PATCH "+path, `{"name": "x"}`).sub(); got.State != wire.Disabled || !strings.Contains(got.StateReason, "410") {
			t.Errorf("%s, %q", got.State, got.StateReason)
		}
		w.receiver.Answer(nil)
		equal(t, "state", revive().sub().State, wire.Active)
		w.received(i + 1)
	}
}

func TestSnapshotThatEndedWhilePausedResumesAsDone(t *testing.T) {
	w := newWorld(t)
	for snapshot, want := range map[bool]wire.State{true: wire.Done, false: wire.Active} {
		path := w.admin.create(fmt.Sprintf(`"backfill": {"snapshot": %t}`, snapshot))
		w.admin.do("POST " + path + "/pause").is(200)
		finished := &state.Job{Scope: state.Scope{Subscription: w.stored(path).Number, DID: w.alice.DID}}
		equal(t, "SetJob", w.options.DB.Update(func(c *state.Change) { c.SetJob(finished) }), nil)
		equal(t, "state", w.admin.do("POST "+path+"/resume").sub().State, want)
	}
}

func TestRotation(t *testing.T) {
	w := newWorld(t)
	path, first := w.admin.create(), w.receiver.Secret
	rotate := "POST " + path + "/rotate-secret"
	signs := func(secret string) bool {
		equal(t, "SetSecret", w.receiver.SetSecret(secret), nil)
		return read[wire.Attempt](w.admin.do("POST " + path + "/test")).OK
	}
	second := w.admin.do(rotate).sub().Secret
	w.admin.do(rotate, `{"secret": %q}`, second).is(200) // as a script that is run again does
	w.restart()
	equal(t, "both sign", first != second && signs(first) && signs(second), true)
	equal(t, "grace", time.Until(w.stored(path).OldSecretUntil).Round(time.Hour), 24*time.Hour)

	third := deliver.NewSecret()
	equal(t, "secret", w.admin.do(rotate, `{"secret": %q, "graceSeconds": 0}`, third).sub().Secret, third)
	equal(t, "which sign", fmt.Sprint(signs(first), signs(second), signs(third)), "false false true")

	w.admin.do(rotate, `{"graceSeconds": 7200}`).is(200)
	equal(t, "grace", time.Until(w.stored(path).OldSecretUntil).Round(time.Hour), 2*time.Hour)
	w.admin.do("PATCH "+path, `{"secret": %q}`, first).is(200)
	equal(t, "which sign after a PATCH", fmt.Sprint(signs(first), signs(third)), "true false")

	w.admin.do(rotate, `{"graceSeconds": -1}`).refuses(400, "graceSeconds")
	w.admin.do(rotate, `{"graceSeconds": 9223372036854775807}`).refuses(400, "graceSeconds")
	w.admin.do(rotate, `{"secret": ""}`).refuses(400, "secret")
}

func TestReplay(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.enqueue(path, w.deletions("a")...)

	between := time.Now().Add(2 * time.Millisecond).Truncate(time.Millisecond)
	eventually(t, "the clock", func() bool { return time.Now().After(between) })
	w.enqueue(path, w.deletions("b", "c")...)
	w.waitStats(path, "delivery", func(s wire.Stats) bool { return s.Delivered == 3 })

	replay := func(since time.Time) uint64 {
		return read[wire.Requeued](w.admin.do("POST "+path+"/replay", `{"since": %s}`, asJSON(since))).Queued
	}
	equal(t, "queued from the future", replay(time.Now().Add(time.Hour)), 0)
	equal(t, "queued from the far future", replay(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)), 0)
	equal(t, "queued", replay(between), 2)
	equal(t, "received", w.received(5), "a b c b c")
	w.waitStats(path, "delivery", func(s wire.Stats) bool { return s.Delivered == 5 })
	equal(t, "queued since the year 1", replay(time.Time{}), 3)
	w.admin.do("POST "+path+"/replay").refuses(400, "since: required")

	newest := read[wire.EventList](w.admin.do("GET " + path + "/events?limit=2"))
	oldest := read[wire.EventList](w.admin.do("GET " + path + "/events?cursor=" + newest.Cursor))
	if len(newest.Events) != 2 || len(oldest.Events) != 1 || oldest.Cursor != "" || !strings.Contains(string(oldest.Events[0]), `"rkey":"a"`) {
		t.Errorf("pages: %s, then %s", asJSON(newest), asJSON(oldest))
	}
}

func TestDeadLettersAndRedrive(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.answerAll(simnet.Answer{Status: 413})
	w.enqueue(path, w.deletions("big")...)
	var letters []wire.DeadLetter
	eventually(t, "a dead letter", func() bool {
		letters = read[wire.DeadLetterList](w.admin.do("GET " + path + "/dead-letters")).DeadLetters
		return len(letters) == 1
	})
	equal(t, "status", letters[0].Attempt.Status, 413)

	w.receiver.Answer(nil)
	equal(t, "queued", read[wire.Requeued](w.admin.do("POST "+path+"/dead-letters/redrive")).Queued, 1)
	equal(t, "received", w.received(1), "big")
	equal(t, "dead", w.admin.do("GET "+path).sub().Stats.Dead, 0)
}

func TestStatsAndGraceSurviveARestart(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.enqueue(path, w.deletions("a")...)
	w.waitStats(path, "a success", func(s wire.Stats) bool { return s.Delivered == 1 })
	w.answerAll(simnet.Answer{Status: 503})
	w.enqueue(path, w.deletions("b")...)
	w.waitStats(path, "a failure", func(s wire.Stats) bool { return s.LastError != "" })
	w.admin.do("POST " + path + "/pause").is(200)
	before := w.admin.do("POST "+path+"/rotate-secret", `{"graceSeconds": 3600}`).sub()

	w.restart()
	after := w.admin.do("GET " + path).sub()
	equal(t, "last error and match", fmt.Sprint(after.Stats.LastError, after.Stats.LastMatch), fmt.Sprint(before.Stats.LastError, before.Stats.LastMatch))
	equal(t, "last success", after.Stats.LastSuccess.Sub(before.Stats.LastSuccess).Abs() < time.Second, true)
	equal(t, "failing", read[wire.Status](w.admin.do("GET /v1/status")).Failing, 1)
	equal(t, "grace", time.Until(after.OldSecretUntil).Round(time.Hour), time.Hour)
	equal(t, "no grace", w.admin.do("POST "+path+"/rotate-secret", `{"graceSeconds": 0}`).sub().OldSecretUntil.IsZero(), true)
}
