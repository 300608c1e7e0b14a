// Package lifecycle creates, changes, shows and deletes subscriptions.
//
// A change goes to the engine, which stores it and puts it in the registry, and then to the dispatcher and the
// sources. [Manager.storeGroup], [Manager.save] and [Manager.delete] make those calls, one after another.
package lifecycle

import (
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// These errors are the caller's to correct.
var (
	ErrNameTaken = engine.ErrNameTaken
	ErrBadCursor = errors.New("the cursor is not one that this list gave")
)

// Options are the parts that a change has to reach. All but the last two are required.
type Options struct {
	DB         *state.DB
	Registry   *subscription.Registry
	Engine     *engine.Engine
	Dispatcher Dispatcher
	Context    *include.Cache
	Repos      *source.Repos
	Labelers   *source.Labelers
	Log        *slog.Logger

	GuestEventsPerSecond float64 // 0 is unlimited
	// AwaitSender returns when a change has reached the node that delivers a subscription. It is nil outside a cluster.
	AwaitSender func(*subscription.Subscription)
}

// A Manager is safe for concurrent use.
type Manager struct {
	opts     Options
	previews atomic.Uint64 // how many have been started

	changing sync.Mutex // It is held from reading a subscription until its change has reached every part.

	groupMu sync.Mutex
	group   *group // New subscriptions join this. It is nil if none is waiting.
}

// New starts delivering to the subscriptions that the engine has loaded.
func New(o Options) *Manager {
	if o.AwaitSender == nil {
		o.AwaitSender = func(*subscription.Subscription) {}
	}
	m := &Manager{opts: o}
	m.changing.Lock() // A delivery may disable its subscription at once.
	defer m.changing.Unlock()
	for s := range o.Registry.AllWithoutFilters() {
		m.dispatch(&s, o.DB.Queue(s.Number).Saved())
	}
	return m
}

// Update calls edit on a copy of a subscription and stores the result, unless edit fails.
// edit holds up all other changes, so it must not use the network. It must replace slices, and not write to them.
func (m *Manager) Update(id string, edit func(*subscription.Subscription) error) (*subscription.Subscription, error) {
	s, err := m.update(id, edit)
	if err == nil {
		m.opts.AwaitSender(s)
		m.opts.Labelers.WaitUntilConnected(s)
	}
	return s, err
}

func (m *Manager) update(id string, edit func(*subscription.Subscription) error) (*subscription.Subscription, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	before := m.opts.Registry.ByID(id)
	if before == nil {
		return nil, subscription.ErrNotFound
	}
	after := *before
	after.Headers = maps.Clone(before.Headers)
	if err := edit(&after); err != nil {
		return nil, err
	}
	if err := m.save(before, &after); err != nil {
		return nil, err
	}
	if after.State == wire.Active && before.State != wire.Active {
		m.Retry(id)
	}
	return &after, nil
}

// save takes a changed subscription to every part. The caller holds m.changing.
func (m *Manager) save(before, after *subscription.Subscription) error {
	if err := compileIfChanged(before, after); err != nil {
		return err
	}
	if after.State == wire.Done && (!subscription.SameBackfill(before, after) || after.Compiled != before.Compiled) {
		after.State, after.StateReason = wire.Active, "" // A finished snapshot has more to send.
	}
	if err := m.opts.Engine.Save(before, after); err != nil {
		return err
	}
	m.announce(before, after)
	return nil
}

// announce tells the sources and the dispatcher of a subscription that has been stored. before is nil for a new one.
func (m *Manager) announce(before, after *subscription.Subscription) {
	m.tellSources(before, after)
	m.dispatch(after, nil)
}

// tellSources has the upstreams read as a changed subscription needs. Either version may be nil.
func (m *Manager) tellSources(before, after *subscription.Subscription) {
	m.opts.Repos.SubscriptionsChanged()
	m.opts.Labelers.Update(before, after)
}

// compileIfChanged keeps the compiled filters if the new ones differ only in their spelling.
func compileIfChanged(before, after *subscription.Subscription) error {
	unchanged := func() bool { return reflect.DeepEqual(before.Filters, after.Filters) }
	if unchanged() {
		return nil
	}
	if err := after.Compile(); err != nil {
		return err
	}
	if unchanged() {
		after.Compiled = before.Compiled
	} else {
		after.FiltersAt = time.Now().UTC()
	}
	return nil
}

// Delete removes a subscription and all that is queued for it, unless check fails. The rules for Update's edit apply to check.
func (m *Manager) Delete(id string, check func(*subscription.Subscription) error) error {
	s, err := m.delete(id, check)
	if err == nil {
		m.opts.AwaitSender(s)
	}
	return err
}

func (m *Manager) delete(id string, check func(*subscription.Subscription) error) (*subscription.Subscription, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	s := m.opts.Registry.ByID(id)
	if s == nil {
		return nil, subscription.ErrNotFound
	}
	if err := check(s); err != nil {
		return nil, err
	}
	m.opts.Dispatcher.Remove(id)
	if err := m.opts.Engine.Delete(s); err != nil {
		return nil, err
	}
	m.tellSources(s, nil)
	m.opts.Log.Info("subscription deleted", "subscription", id)
	return s, nil
}

// SnapshotComplete reports whether a subscription is a snapshot whose history has all been queued.
func (m *Manager) SnapshotComplete(s *subscription.Subscription) bool {
	if s.Live() {
		return false
	}
	progress, err := m.opts.Engine.BackfillProgress(s)
	return err == nil && progress.State == wire.BackfillDone
}

// FinishSnapshot makes an active snapshot done, and reports false if it has changed and is not complete after all.
func (m *Manager) FinishSnapshot(id string) bool {
	_, err := m.update(id, func(s *subscription.Subscription) error {
		if s.State != wire.Active || !m.SnapshotComplete(s) {
			return engine.ErrStale
		}
		s.State, s.StateReason = wire.Done, "the snapshot is complete"
		return nil
	})
	return !errors.Is(err, engine.ErrStale)
}
