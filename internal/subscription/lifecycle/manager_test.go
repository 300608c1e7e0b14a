package lifecycle

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const alice = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newManager returns a manager whose sources are not running.
func newManager(t testing.TB) *Manager {
	p := source.Parts{DB: must(state.Open(t.TempDir(), state.Options{})), Registry: subscription.NewRegistry(), Context: include.New(include.Options{}), Reject: func(string) {}, Log: slog.New(slog.DiscardHandler)}
	p.Engine = must(engine.New(engine.Options{DB: p.DB, Registry: p.Registry, Reject: p.Reject, Log: p.Log}))
	dispatcher := deliver.New(deliver.Options{})
	t.Cleanup(func() {
		dispatcher.Close(t.Context())
		_ = p.DB.Close()
	})
	return New(Options{
		DB: p.DB, Registry: p.Registry, Engine: p.Engine, Dispatcher: dispatcher, Context: p.Context.(*include.Cache), Log: p.Log,
		Repos: must(source.NewRepos(p, source.ReposOptions{})), Labelers: source.NewLabelers(p, nil),
	})
}

func storedBy(m *Manager) (all []*subscription.Subscription) {
	err := m.opts.DB.VisitStoredSubscriptions(func(s *subscription.Subscription) { all = append(all, s) })
	return must(all, err)
}

func named(owner, name string) subscription.Subscription {
	return subscription.Subscription{Owner: owner, Spec: subscription.Spec{Name: name, URL: "http://127.0.0.1:1", Filters: []match.Filter{{DIDs: []string{alice}}}}}
}

func TestANameBelongsToOneOfAnOwnersSubscriptions(t *testing.T) {
	m := newManager(t)
	first := must(m.Create(named("one", "bot")))
	must(m.Create(named("other", "bot")))
	if _, err := m.Create(named("one", "bot")); !errors.Is(err, ErrNameTaken) {
		t.Errorf("a second of the same name gave %v", err)
	}
	if err := m.Delete(first.ID, func(*subscription.Subscription) error { return nil }); err != nil {
		t.Fatal(err)
	}
	must(m.Create(named("one", "bot")))
}

func TestCallsThatShareACommitEachGetTheirOwnAnswer(t *testing.T) {
	const calls, names = maxGroup, 10
	m := newManager(t)
	var calling sync.WaitGroup
	var created atomic.Int64
	m.changing.Lock()
	for i := range calls {
		calling.Go(func() {
			s, err := m.Create(named("one", fmt.Sprint("bot", i%names)))
			if errors.Is(err, ErrNameTaken) {
				return
			}
			created.Add(1)
			if err != nil || !slices.ContainsFunc(storedBy(m), func(stored *subscription.Subscription) bool { return stored.ID == s.ID }) {
				t.Errorf("call %d returned %v, and its subscription is not stored", i, err)
			}
		})
	}
	for joined := false; !joined; runtime.Gosched() {
		m.groupMu.Lock()
		joined = m.group != nil && len(m.group.subs) == calls
		m.groupMu.Unlock()
	}
	m.changing.Unlock()
	calling.Wait()
	if created.Load() != names || m.opts.Registry.Len() != names {
		t.Errorf("%d calls succeeded and made %d subscriptions, for %d names", created.Load(), m.opts.Registry.Len(), names)
	}
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	m := newManager(t)
	s := must(m.Create(named("one", "bot")))
	_, err := m.Update(s.ID, func(s *subscription.Subscription) error {
		s.Name, s.Filters = "renamed", []match.Filter{{Where: "not CEL"}}
		return nil
	})
	if stored := storedBy(m); err == nil || m.opts.Registry.ByID(s.ID) != s || stored[0].Name != "bot" {
		t.Errorf("the error is %v, and %+v is stored", err, stored[0])
	}
}

func TestOnlyAChangeOfMeaningStartsAFinishedSnapshotAgain(t *testing.T) {
	m := newManager(t)
	snapshot := named("one", "copy")
	snapshot.Backfill = &wire.Backfill{Source: wire.FromRepos, Snapshot: true}
	id := must(m.Create(snapshot)).ID
	must(m.Update(id, func(s *subscription.Subscription) error { s.State = wire.Done; return nil }))
	stateWith := func(dids ...string) wire.State {
		return must(m.Update(id, func(s *subscription.Subscription) error { s.Filters = []match.Filter{{DIDs: dids}}; return nil })).State
	}
	if respelt, widened := stateWith(" "+alice, alice), stateWith(alice, "did:web:bob.example"); respelt != wire.Done || widened != wire.Active {
		t.Errorf("it is %s when respelt, and %s when widened", respelt, widened)
	}
}
