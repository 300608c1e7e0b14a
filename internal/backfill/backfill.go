// Package backfill gives subscriptions the records that they could not get live: history, and repairs.
//
// The unit of work is a job, a durable row for one subscription and one account. While a job sends a whole
// repository, the gate holds that account's live events on disk. Afterwards it passes on those that are newer than
// the repository's rev, which stays behind as a mark. History from Jetstream works the same way, but holds the
// events of all accounts at once.
//
// The gate runs in the pipeline's transaction and never waits. All else is done by one runner per subscription with
// work, which records its progress in the transaction that queues the records, and so resumes exactly.
package backfill

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/route"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/store"
)

// Options are the parts that a Backfiller relies on.
type Options struct {
	Store    *store.Store
	Registry *subs.Registry
	Router   *route.Router
	Resolver *identity.Resolver
	Guarded  *http.Client // for PDSes
	Spool    string       // the folder for downloads

	Jetstream, JetstreamKey string

	Reject func(reason string)
	Log    *slog.Logger
}

// A Backfiller is safe for concurrent use.
type Backfiller struct {
	Options
	pds      *pdsClient
	shelf    *shelf
	auditDue chan struct{}
	running  sync.WaitGroup

	// Only transactions that write use these, and there is one at a time.
	repairs *simplelru.LRU[string, repairCount]
	seen    seenMarks
	held    map[uint64]int64 // bytes, by subscription

	mu      sync.Mutex
	ctx     context.Context // nil unless Run is running
	runners map[uint64]*runner
}

// New must be called before the registry and the router are shared.
func New(o Options) *Backfiller {
	b := &Backfiller{Options: o, pds: newPDSClient(o.Guarded), auditDue: make(chan struct{}, 1), runners: map[uint64]*runner{}}
	b.shelf = newShelf(b.pds, o.Resolver, o.Spool, o.Store.Limits().MaxBytes/4)
	b.held = measureHeld(o.Store)
	b.repairs, _ = simplelru.NewLRU[string, repairCount](10_000, nil) // fails only for a size below 1
	o.Router.SetGate(b.gate)
	o.Registry.Follow(subs.Follower{Changed: b.changed, Describe: b.describe})
	return b
}

// Run resumes unfinished work, and takes on more until ctx ends.
func (b *Backfiller) Run(ctx context.Context) {
	b.mu.Lock()
	b.ctx = ctx
	b.mu.Unlock()
	for _, number := range b.unfinished() {
		b.wake(number)
	}
	b.runAudits(ctx)
	b.mu.Lock()
	b.ctx = nil
	b.mu.Unlock()
	b.running.Wait()
}

func (b *Backfiller) unfinished() (numbers []uint64) {
	b.Store.View(func(tx *store.Tx) {
		for _, table := range []store.Table{store.Jobs, store.Held} {
			for next, found := uint64(0), true; found; {
				found = false
				tx.Scan(table, "", store.NumberKey(next), func(key string, _ []byte) bool {
					numbers, next, found = append(numbers, store.KeyNumber(key)), store.KeyNumber(key)+1, true
					return false
				})
			}
		}
		for _, s := range b.Registry.All() {
			if s.Backfill != nil && (!s.Live() || loadHistory(tx, s.Number()).Phase != flowing) {
				numbers = append(numbers, s.Number())
			}
		}
	})
	return numbers
}

func (b *Backfiller) wakeAfter(tx *store.Tx, number uint64) {
	tx.AfterCommit(func() { b.wake(number) })
}

func (b *Backfiller) wake(number uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.runners[number]; r != nil {
		signal(r.nudged)
	} else if ctx := b.ctx; ctx != nil {
		fetching, stop := context.WithCancel(ctx)
		r = newRunner(b, number, stop)
		b.runners[number] = r
		b.running.Go(func() { r.run(ctx, fetching) })
	}
}

// abandon ends the downloads of a subscription that has been deleted.
func (b *Backfiller) abandon(number uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.runners[number]; r != nil {
		r.stopFetching()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// await waits for a signal or until a time, which never comes if it is zero.
func await(ctx context.Context, c <-chan struct{}, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-c:
	case <-due:
	}
}
