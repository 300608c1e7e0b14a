// Package engine decides which subscriptions get an event, and when. Verified events go in, and queue entries come out.
//
// Sources hand over live events with [Engine.Apply]. For each one the engine checks that it is new (commits.go,
// unsigned.go), finds its recipients (recipients.go), and then queues it, holds it behind history or drops it as
// already covered (order.go). Package history hands over what it downloads with [Engine.QueueRecords],
// [Engine.QueueRows] and [Engine.QueueLabels].
//
// The files whose names begin with sets keep sets of accounts up to date, and those that begin with plan give backfills
// their jobs.
//
// The engine never uses the network and starts no goroutine. Each decision is made inside one [state.Change], so
// that it, the queue entries that follow from it and the cursor become durable together.
package engine

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// The engine passes over events for these reasons.
const (
	rejectStale     = "stale_rev"
	rejectOldStatus = "stale_account_event"
	rejectRepeat    = "repeated_event"
	rejectUnproved  = "unproved_operation"
)

// Options are the parts that an Engine relies on. All but GuestAccounts are required.
type Options struct {
	DB       *state.DB
	Registry *subscription.Registry // must be empty; New fills it
	Reject   func(reason string)    // counts something that was passed over
	Log      *slog.Logger

	GuestAccounts int // how many accounts a guest may have; 0 is unlimited
}

// An Engine is safe for concurrent use.
type Engine struct {
	db       *state.DB
	registry *subscription.Registry
	reject   func(reason string)
	log      *slog.Logger

	guestAccounts int64

	previews  atomic.Pointer[[]*Preview] // replaced, under mu, and never edited
	queued    atomic.Uint64
	workReady chan struct{}
	auditDue  chan struct{}
	setsDue   chan struct{}

	// These are used only inside a Change, and there is one at a time.
	repairs   *simplelru.LRU[string, repairPace] // how often each account has lately needed repair
	deferring map[uint64]bool                    // the subscriptions that have deferred events
	newGaps   []*state.PendingGap                // from noteLoss to sendGaps

	ownSetsMu sync.Mutex // It is held, outside any Change, until all of a change to an owner's set is written.

	mu              sync.Mutex
	reservations    map[*Reservation]bool
	work            map[uint64]Work   // by subscription, until history takes it
	jetstreamErrors map[uint64]string // why each subscription's history from Jetstream is not advancing
}

// New loads the stored sets and subscriptions into the registry.
func New(o Options) (*Engine, error) {
	e := &Engine{
		db: o.DB, registry: o.Registry, reject: o.Reject, log: o.Log, guestAccounts: int64(o.GuestAccounts),
		setsDue: make(chan struct{}, 1), reservations: map[*Reservation]bool{},
		workReady: make(chan struct{}, 1), auditDue: make(chan struct{}, 1),
		deferring: map[uint64]bool{}, work: map[uint64]Work{}, jetstreamErrors: map[uint64]string{},
	}
	e.repairs, _ = simplelru.NewLRU[string, repairPace](10_000, nil) // It fails only for a size below 1.
	if err := e.fillCatalog(); err != nil {
		return nil, err
	}
	if err := o.DB.LoadSubscriptions(e.loadSubscription); err != nil {
		return nil, err
	}
	return e, errors.Join(e.dropReservedSets(), e.findUnfinishedWork(), e.writePendingMembers())
}

// Queued counts the events queued so far, each once however many queues took it.
func (e *Engine) Queued() uint64 { return e.queued.Load() }
