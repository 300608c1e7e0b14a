package backfill

import (
	"maps"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
	"github.com/hookd/hookd/store"
)

const (
	// clockSkew is how far ahead a rev may be, and so how much later than a subscription an earlier commit may look.
	clockSkew = 5 * time.Minute
	// unnamedShare bounds the jobs for accounts that nobody named, which anyone can cause.
	unnamedShare = 5 // percent of --max-disk
)

// changed starts the history that a new or changed subscription asks for, and calls off what it no longer does.
func (b *Backfiller) changed(tx *store.Tx, before, after *subs.Subscription) {
	switch {
	case after == nil:
		tx.Delete(store.Cursors, historyKey(before.Number()))
		delete(b.held, before.Number())
		tx.AfterCommit(func() { b.abandon(before.Number()) })
		b.wakeAfter(tx, before.Number())
		return
	case before == nil && after.Backfill == nil:
		return
	}
	number, restart := after.Number(), subs.RestartsHistory(before, after)
	b.wakeAfter(tx, number)
	if !restart && before.Set() == after.Set() {
		return
	}
	named := map[string]bool{}
	for did := range after.Named() {
		named[did] = true
	}
	callOff(tx, number, func(p pair, j *job) bool { return restart || !j.Unnamed && !named[p.did] })
	if restart {
		restartHistory(tx, after)
	} else {
		for did := range before.Named() {
			delete(named, did)
		}
	}
	if after.Backfill == nil || restart && after.Backfill.Source == wire.FromJetstream {
		return
	}
	behindJetstream := after.Backfill.Source == wire.FromJetstream && loadHistory(tx, number).Phase != flowing
	for _, did := range slices.Sorted(maps.Keys(named)) {
		p := pair{number, did}
		j := &job{Phase: holding, Task: first, History: true, Overflowed: loadJob(tx, p).Overflowed}
		if behindJetstream || b.floor(tx, p).rev != "" {
			j.Task = resync // the receiver may hold records of the account that are gone
		}
		j.start(tx, p)
		j.Salt = j.AskedAt.String()
		saveJob(tx, p, j)
	}
}

func callOff(tx *store.Tx, number uint64, unwanted func(pair, *job) bool) {
	jobs := map[pair]*job{}
	scanJobs(tx, pair{number: number}, func(p pair, j *job) bool {
		if unwanted(p, j) {
			jobs[p] = j
		}
		return true
	})
	for p, j := range jobs {
		saveJob(tx, p, &job{Phase: j.Phase.released(), Serial: tx.Sequence(store.Jobs)})
	}
}

func (p phase) released() phase {
	if p == flowing {
		return flowing
	}
	return releasing
}

func restartHistory(tx *store.Tx, s *subs.Subscription) {
	h := &history{Phase: loadHistory(tx, s.Number()).Phase.released(), Serial: tx.Sequence(store.Jobs), HeldFrom: time.Now()}
	if s.Backfill != nil && s.Backfill.Source == wire.FromJetstream {
		h.Phase = holding
	}
	saveHistory(tx, s.Number(), h)
}

// start readies a job to send a whole repository, as of no earlier than now.
func (j *job) start(tx *store.Tx, p pair) {
	j.Serial, j.AskedAt, j.Rev, j.After = tx.Sequence(store.Jobs), time.Now().UTC(), "", ""
	j.Through = max(j.Through, chain.Load(tx, p.did).Rev)
}

func (b *Backfiller) askResync(tx *store.Tx, p pair, through, salt string) {
	j := loadJob(tx, p)
	j.Unnamed = !b.Registry.ByNumber(p.number).Names(p.did)
	if _, size := b.Store.Size(store.Jobs); j.Unnamed && size > b.Store.Limits().MaxBytes/100*unnamedShare {
		b.giveUp(tx, p)
		return
	}
	if j.Task == nothing {
		j.NextAt, j.Failures, j.Error = b.nextRepair(p.did, salt), 0, ""
	}
	j.Task, j.Through, j.Salt = resync, max(j.Through, through), salt
	j.start(tx, p)
	if !j.NextAt.After(time.Now()) { // else live events flow until its turn comes
		j.Phase = holding
	}
	saveJob(tx, p, j)
	b.wakeAfter(tx, p.number)
}

// giveUp tells a subscription that an account which it does not name was reset, if it holds any of its records.
func (b *Backfiller) giveUp(tx *store.Tx, p pair) {
	if s := b.Registry.ByNumber(p.number); s != nil && b.Router.Owes(tx, s, syncEvent(p.did, "")) {
		b.Router.Send(tx, event.NewGap(p.did, event.Gap{Reason: event.GapChain, To: time.Now()}), p.number)
	}
}

// hasten retries a failed job now that its account is active again.
func (b *Backfiller) hasten(tx *store.Tx, p pair) {
	if j := loadJob(tx, p); j.Task != nothing && j.Failures > 0 {
		j.NextAt = b.nextRepair(p.did, time.Now().String())
		saveJob(tx, p, j)
		b.wakeAfter(tx, p.number)
	}
}

// A repairCount is how often an account has lately needed repair.
type repairCount struct {
	count  int
	cause  string
	nextAt time.Time
}

// nextRepair spaces an account's repairs ever wider, so that a broken server cannot cause a download per commit.
// All subscriptions that ask for the same cause get the same time, and so share the download.
func (b *Backfiller) nextRepair(did, cause string) time.Time {
	const longest = time.Hour
	r, _ := b.repairs.Get(did)
	if r.cause == cause {
		return r.nextAt
	}
	now := time.Now()
	switch {
	case now.Sub(r.nextAt) > longest:
		r = repairCount{count: 1, nextAt: now}
	case now.After(r.nextAt):
		r.nextAt = slices.MaxFunc([]time.Time{now, r.nextAt.Add(backoff.Wait(r.count, 250*time.Millisecond, longest))}, time.Time.Compare)
		r.count++
	}
	r.cause = cause
	b.repairs.Add(did, r)
	return r.nextAt
}

func syncEvent(did, rev string) *event.Event {
	return &event.Event{Event: match.Event{
		Kind: event.KindSync, DID: []byte(did), Rev: []byte(rev), Time: event.Timestamp(time.Now()), Live: true, Proof: event.ProofSigned,
	}}
}

// Resync has the subscriptions with history that name an account fetch it again, unless their history covers the hole.
func (b *Backfiller) Resync(tx *store.Tx, hole chain.Hole) { b.resync(tx, hole, clockSkew) }

func (b *Backfiller) resync(tx *store.Tx, hole chain.Hole, skew time.Duration) {
	for _, number := range b.Registry.Index.Naming([]byte(hole.DID)) {
		// A repository leaves its rev as a floor for the gate to judge by. Jetstream shows only the commits that match.
		if s := b.Registry.ByNumber(number); s != nil && s.Backfill != nil && (s.Backfill.Source == wire.FromRepos || !predates(hole, s, skew)) {
			b.gate(tx, s, syncEvent(hole.DID, hole.Through))
		}
	}
}

// predates reports whether a hole may be no more than the account's life before the subscription.
func predates(hole chain.Hole, s *subs.Subscription, skew time.Duration) bool {
	return !hole.Certain && !syntax.TIDTime(hole.Through).After(s.FiltersAt.Add(skew))
}

// FillIn tells the other subscriptions that name the account of the hole, and fetches what was written in it.
func (b *Backfiller) FillIn(tx *store.Tx, hole chain.Hole) { b.fillIn(tx, hole, clockSkew) }

func (b *Backfiller) fillIn(tx *store.Tx, hole chain.Hole, skew time.Duration) {
	var told []uint64
	through := syntax.TIDTime(hole.Through)
	for _, number := range b.Registry.Index.Naming([]byte(hole.DID)) {
		s, p := b.Registry.ByNumber(number), pair{number, hole.DID}
		if s == nil || s.Backfill != nil || predates(hole, s, skew) {
			continue
		}
		// An audit and the account's next commit may both find the same hole.
		if key := recentKey(number, "hole "+hole.DID+hole.Through); tx.Get(store.Recent, key) == nil {
			tx.Put(store.Recent, key, nil)
			told = append(told, number)
		}
		j, filled := loadJob(tx, p), b.floor(tx, p).rev
		if hole.Through <= max(j.Through, filled) {
			continue
		}
		if j.Task == nothing {
			since := hole.After
			if since == "" || !hole.Certain || hole.Unread {
				since = max(since, min(syntax.TID(s.FiltersAt, 0), syntax.TID(through.Add(-time.Microsecond), 0)))
			}
			*j = job{Phase: j.Phase, Task: fillIn, Serial: tx.Sequence(store.Jobs), Since: max(since, filled), NextAt: b.nextRepair(hole.DID, hole.Through)}
		}
		j.Through, j.AskedAt = hole.Through, time.Now()
		saveJob(tx, p, j)
		b.wakeAfter(tx, number)
	}
	if hole.After != "" && syntax.TIDTime(hole.After).Before(hole.From) { // it was read late
		hole.From = syntax.TIDTime(hole.After)
	}
	gap := event.NewGap(hole.DID, event.Gap{Reason: event.GapChain, From: hole.From, To: hole.To})
	gap.Salt = hole.Through
	b.Router.Send(tx, gap, told...)
}
