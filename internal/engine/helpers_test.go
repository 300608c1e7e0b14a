package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/subscribe"
	"github.com/hookd/hookd/verify"
)

const (
	alice = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"
	bob   = "did:plc:bbbbbbbbbbbbbbbbbbbbbbbb"
)

var (
	allPosts      = match.Filter{Collections: []string{simnet.Posts}}
	fromRepos     = &wire.Backfill{Source: wire.FromRepos}
	fromJetstream = &wire.Backfill{Source: wire.FromJetstream}
)

func from(dids ...string) match.Filter { return match.Filter{DIDs: dids} }

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may choose another.
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A world is an engine on a real database. A test plays the sources and package history.
type world struct {
	tester
	*Engine
	dir   string
	heads map[string]*write // each account's last write
	read  map[uint64]uint64 // by subscription, the position of the first event that queued has not returned
}

func newWorld(t tester, dir string) *world {
	w := &world{tester: t, dir: dir, heads: map[string]*write{}, read: map[uint64]uint64{}}
	w.restart()
	t.Cleanup(func() { w.must(w.db.Close()) })
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v", err)
	}
}

func (w *world) restart() {
	if w.Engine != nil {
		w.must(w.db.Close())
	}
	db, err := state.Open(w.dir, state.Options{MaxBytes: 16 << 20})
	w.must(err)
	w.Engine, err = New(Options{DB: db, Registry: subscription.NewRegistry(), Reject: func(string) {}, Log: slog.New(slog.DiscardHandler)})
	w.must(err)
}

func (w *world) subscribe(backfill *wire.Backfill, filters ...match.Filter) uint64 {
	return w.subscribeAs(subscription.Admin, backfill, filters...)
}

func (w *world) subscribeAs(owner string, backfill *wire.Backfill, filters ...match.Filter) uint64 {
	s := &subscription.Subscription{
		Spec: subscription.Spec{Filters: filters, Backfill: backfill}, Owner: owner, Guest: owner != subscription.Admin, FiltersAt: time.Now(),
	}
	w.must(s.Compile())
	w.must(w.Save(nil, s))
	return s.Number
}

func (w *world) setBackfill(number uint64, backfill *wire.Backfill) {
	before := w.registry.ByNumber(number)
	after := *before
	after.Backfill = backfill
	w.must(w.Save(before, &after))
}

// A write is a commit with one operation.
type write struct {
	did, rev, rkey, action string
	cid, record            []byte
	before                 *write
}

// commit makes an account's next commit. Its record has a text, unless it is a delete.
func (w *world) commit(did, action, rkey, text string) *write {
	c := &write{did: did, rkey: rkey, action: action, before: w.heads[did], rev: syntax.TID(time.Now(), 0)}
	if c.before != nil && c.before.rev >= c.rev {
		c.rev = syntax.TID(syntax.TIDTime(c.before.rev).Add(time.Microsecond), 0)
	}
	if action != event.Delete {
		c.record, _ = cbor.Marshal(map[string]string{"text": text})
		sum := sha256.Sum256(c.record)
		c.cid = append([]byte{1, 0x71, 0x12, 0x20}, sum[:]...)
	}
	w.heads[did] = c
	return c
}

func (c *write) tree() []byte {
	if c == nil {
		return nil
	}
	return []byte("the tree at " + c.rev)
}

func (c *write) input() Input {
	op := verify.Op{Action: c.action, Path: []byte(simnet.Posts + "/" + c.rkey), CID: c.cid, Record: c.record}
	frame := &subscribe.Frame{Kind: subscribe.Commit, DID: []byte(c.did), Rev: []byte(c.rev), Time: event.Timestamp(time.Now()), PrevData: c.before.tree()}
	return Input{Commit: &Commit{Frame: frame, Result: verify.Result{Data: c.tree(), Ops: []verify.Op{op}, Complete: true}}, ReadAt: time.Now()}
}

// live hands commits to the engine as one batch.
func (w *world) live(commits ...*write) {
	var b Batch
	for _, c := range commits {
		b.Inputs = append(b.Inputs, c.input())
	}
	w.must(w.Apply(&b))
}

// accountEvent is alice's, and active if its status is empty.
func accountEvent(status string, age time.Duration) *event.Event {
	return &event.Event{Event: match.Event{
		Kind: event.KindAccount, DID: []byte(alice), Active: status == "", Status: status, Time: event.Timestamp(time.Now().Add(-age)), Live: true,
	}}
}

func (w *world) liveEvents(events ...*event.Event) {
	for _, ev := range events {
		w.must(w.Apply(&Batch{Inputs: []Input{{Event: ev, ReadAt: time.Now()}}}))
	}
}

func (w *world) job(number uint64, did string) *state.Job {
	j, err := w.db.Job(state.Scope{Subscription: number, DID: did})
	w.must(err)
	return j
}

// download queues records of a repository that is at a rev.
func (w *world) download(j *state.Job, rev string, last bool, records ...*write) {
	chunk := Chunk{Rev: rev, Last: last}
	for _, r := range records {
		chunk.Records = append(chunk.Records, w.match(j.Subscription, RecordEvent(j.DID, rev, simnet.Posts, r.rkey, r.cid, r.record)))
	}
	w.must(w.QueueRecords(j, chunk))
}

func (w *world) match(number uint64, ev *event.Event) Match {
	m, err := w.Match(context.Background(), w.registry.ByNumber(number), ev)
	w.must(err)
	return m
}

// releaseOnce queues one chunk of the held events of each scope that is Releasing, and reports whether there was one.
func (w *world) releaseOnce(number uint64) bool {
	scopes := []state.Scope{{Subscription: number}}
	w.must(w.db.Read(func(v *state.View) {
		if v.Progress(number).Phase != state.Releasing {
			scopes = nil
		}
		v.VisitJobs(state.Scope{Subscription: number}, func(j *state.Job) bool {
			if j.Phase == state.Releasing {
				scopes = append(scopes, j.Scope)
			}
			return true
		})
	}))
	for _, scope := range scopes {
		_, err := w.Release(context.Background(), scope)
		w.must(err)
	}
	return len(scopes) > 0
}

func (w *world) releaseAll(number uint64) {
	for more := true; more; {
		more = w.releaseOnce(number)
	}
}

// take returns the events that have been queued since it was last called, and acknowledges them.
func (w *world) take(number uint64) (events []simnet.Event) {
	q := w.db.Queue(number)
	q.Peek(w.read[number], func(m deliver.Message) bool {
		var e simnet.Event
		w.must(json.Unmarshal(m.Body, &e))
		events, w.read[number] = append(events, e), m.Position+1
		return true
	})
	if len(events) > 0 {
		q.Ack(w.read[number]-1, len(events))
	}
	return events
}

func brief(e simnet.Event) string {
	return strings.TrimSpace(cmp.Or(e.Commit.Operation, e.Kind) + " " + e.Commit.RKey + e.Account.Status + e.Gap.Reason)
}

func (w *world) want(number uint64, want ...string) {
	w.Helper()
	var got []string
	for _, e := range w.take(number) {
		got = append(got, brief(e))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("queued %q, want %q", got, want)
	}
}
