package engine

import (
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// When commits of a named account are missing, a subscription without a backfill gets a repair: a gap event and
// the records written since. A subscription with a backfill gets a resync: a sync event and the whole repository.

const (
	// ClockSkew is how far ahead a rev may be dated. A commit from before a subscription can look this much later.
	ClockSkew = 5 * time.Minute
	// unnamedJobsPercent is the share of --max-disk for resyncs of accounts that nobody names, which anyone can cause.
	unnamedJobsPercent = 5
)

// A chainGap is a stretch of a named account's commits that hookd may not have seen.
type chainGap struct {
	did      string
	after    string    // This is the last rev before it, or empty if none is known.
	through  string    // At this rev the repository holds all that was missed.
	from, to time.Time // The commits on either side were read then. from is zero if after is empty.
	certain  bool      // If this is false, it is only that nothing is known of the account before through.
	inCommit bool      // The commit at through withheld some of its own operations.
	filtered bool      // Commits since after may be missing just because hookd did not ask Jetstream for them.

	sets    []uint32  // Unless this is nil, the account was in these sets at the gap's place in the stream.
	namedAt time.Time // gapFor sets this to when the subscription began to name the account.
}

// predates reports whether the gap may be no more than the account's life before a subscription named it.
func (g chainGap) predates(skew time.Duration) bool {
	return !g.certain && !syntax.TIDTime(g.through).After(g.namedAt.Add(skew))
}

// gapFor returns the gap as one subscription sees it. A head from before an account joined a set proves nothing,
// because hookd then read only some of its commits.
func (e *Engine) gapFor(c *state.Change, s *subscription.Subscription, g chainGap) chainGap {
	g.namedAt = e.namedAt(c, s, g.did)
	if !g.inCommit && g.from.Before(g.namedAt.Truncate(time.Second)) && len(s.AccountSets()) > 0 && !s.Names(g.did) {
		g.certain = false
	}
	return g
}

// namingAt lists the subscriptions that name a gap's account, and did so at the gap's place in the stream.
func (e *Engine) namingAt(g chainGap) (naming []*subscription.Subscription) {
	for _, number := range e.registry.Index.Naming([]byte(g.did)) {
		s := e.registry.ByNumber(number)
		if s != nil && (g.sets == nil || len(s.AccountSets()) == 0 || e.namesIn(s, g.sets, g.did)) {
			naming = append(naming, s)
		}
	}
	return naming
}

// ApplyAudit repairs an account whose PDS is at a later rev than the head that the audit found.
func (e *Engine) ApplyAudit(did string, head state.Head, rev string) error {
	return e.db.Update(func(c *state.Change) {
		// If the head's tree was known, a commit that has arrived since has already shown any gap.
		if c.Head(did).Rev >= rev && head.Tree != nil {
			return
		}
		gap := chainGap{did: did, after: head.Rev, through: rev, from: head.At, to: time.Now(), certain: head.Tree != nil}
		e.repair(c, gap, 0)
		e.resync(c, gap, 0)
	})
}

// repair tells the subscriptions without a backfill of a gap, and gives each a job that fetches what was written in it.
// It also has the sets that are made from the account loaded again.
func (e *Engine) repair(c *state.Change, gap chainGap, skew time.Duration) {
	e.reloadSets(c, gap)
	var tell []uint64
	for _, s := range e.namingAt(gap) {
		scope := state.Scope{Subscription: s.Number, DID: gap.did}
		if s.Backfill != nil {
			continue
		}
		gap := e.gapFor(c, s, gap)
		if gap.predates(skew) {
			continue
		}
		if c.NoteChainGap(scope, gap.through) { // An audit and the account's next commit may both find it.
			tell = append(tell, s.Number)
		}
		e.requestRepair(c, scope, gap)
	}
	e.enqueue(c, gap.event(), nil, tell...)
}

func (g chainGap) event() *event.Event {
	from := g.from
	if g.after != "" && syntax.TIDTime(g.after).Before(from) { // That commit was read late.
		from = syntax.TIDTime(g.after)
	}
	ev := event.NewGap(g.did, event.Gap{Reason: event.GapChain, From: from, To: g.to})
	ev.Salt = g.through
	return ev
}

func (e *Engine) requestRepair(c *state.Change, scope state.Scope, gap chainGap) {
	j, covered := c.Job(scope), c.Coverage(scope).Rev
	if gap.through <= max(j.Through, covered) {
		return
	}
	if j.Task == state.NoTask {
		since := gap.after
		if since == "" || !gap.certain || gap.filtered {
			// Records from before the subscription are not missing, but the gap's own last commit always is.
			justBeforeEnd := syntax.TID(syntax.TIDTime(gap.through).Add(-time.Microsecond), 0)
			since = max(since, min(syntax.TID(gap.namedAt, 0), justBeforeEnd))
		}
		j = &state.Job{
			Scope: scope, Phase: j.Phase, Task: state.Repair, Serial: c.NewSerial(),
			Since: max(since, covered), NextAt: e.nextRepair(gap.did, gap.through),
		}
	}
	j.Through, j.AskedAt = gap.through, time.Now()
	c.SetJob(j)
	e.addWorkAfter(c, scope.Subscription, Work{})
}

// resync shows a sync event to the subscriptions with a backfill, which starts a resync unless history covers the gap.
func (e *Engine) resync(c *state.Change, gap chainGap, skew time.Duration) {
	for _, s := range e.namingAt(gap) {
		// A repository's rev says exactly what it covers. Jetstream shows only the commits that match, so there a
		// gap from before the subscription has to be told by its date.
		if s.Backfill != nil && (s.Backfill.Source == wire.FromRepos || !e.gapFor(c, s, gap).predates(skew)) {
			e.passOrHold(c, s, newSync(gap.did, gap.through))
		}
	}
}

// newSync makes a sync event that did not come from upstream.
func newSync(did, rev string) *event.Event {
	return &event.Event{Event: match.Event{
		Kind: event.KindSync, DID: []byte(did), Rev: []byte(rev), Time: event.Timestamp(time.Now()), Live: true, Proof: event.ProofSigned,
	}}
}

// requestResync has a repository sent again, once it has reached the rev through. salt goes into the records' ids.
func (e *Engine) requestResync(c *state.Change, s *subscription.Subscription, scope state.Scope, through, salt string) {
	j := c.Job(scope)
	j.Unnamed = !e.names(s, scope.DID)
	if _, size := e.db.JobsSize(); j.Unnamed && size > e.db.MaxBytes()/100*unnamedJobsPercent {
		e.giveUpResync(c, s, scope.DID)
		return
	}
	if j.Task == state.NoTask {
		j.NextAt, j.Failures, j.Error = e.nextRepair(scope.DID, salt), 0, ""
	}
	j.Task, j.Through, j.Salt = state.Resync, max(j.Through, through), salt
	startOver(c, j)
	if !j.NextAt.After(time.Now()) { // Otherwise live events pass until the download is due.
		j.Phase = state.Holding
	}
	c.SetJob(j)
	e.addWorkAfter(c, scope.Subscription, Work{})
}

// giveUpResync sends a gap in place of the repository of an unnamed account, if the receiver has any of its records.
func (e *Engine) giveUpResync(c *state.Change, s *subscription.Subscription, did string) {
	if e.getsSync(c, s, did, "") {
		e.enqueue(c, event.NewGap(did, event.Gap{Reason: event.GapChain, To: time.Now()}), nil, s.Number)
	}
}

func (e *Engine) getsSync(c *state.Change, s *subscription.Subscription, did, rev string) bool {
	return len(e.asRecipient(&c.View, s, e.matchWithinBudget(s, newSync(did, rev)))) > 0
}

// retryFailedJob brings a failed download forward, because its account has become active.
func (e *Engine) retryFailedJob(c *state.Change, scope state.Scope) {
	if j := c.Job(scope); j.Task != state.NoTask && j.Failures > 0 {
		j.NextAt = e.nextRepair(scope.DID, time.Now().String())
		c.SetJob(j)
		e.addWorkAfter(c, scope.Subscription, Work{})
	}
}

// A repairPace is how often an account has lately been downloaded for a repair or a resync.
type repairPace struct {
	count  int
	cause  string
	nextAt time.Time
}

// nextRepair returns when an account may next be downloaded. The waits double, so that a broken server cannot cause
// a download for each commit. All subscriptions that give the same cause get the same time, and so share a download.
func (e *Engine) nextRepair(did, cause string) time.Time {
	const longestWait = time.Hour
	pace, _ := e.repairs.Get(did)
	if pace.cause == cause {
		return pace.nextAt
	}
	now := time.Now()
	switch {
	case now.Sub(pace.nextAt) > longestWait:
		pace = repairPace{count: 1, nextAt: now}
	case now.After(pace.nextAt):
		pace.nextAt = pace.nextAt.Add(backoff.Wait(pace.count, 250*time.Millisecond, longestWait))
		if pace.nextAt.Before(now) {
			pace.nextAt = now
		}
		pace.count++
	}
	pace.cause = cause
	e.repairs.Add(did, pace)
	return pace.nextAt
}
