package source

import (
	"log/slog"
	"testing"

	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/match"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newParts returns parts with one subscription, and without a resolver.
func newParts(t *testing.T, filters ...match.Filter) Parts {
	p := Parts{DB: must(state.Open(t.TempDir(), state.Options{})), Registry: subscription.NewRegistry(), Reject: func(string) {}, Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(func() { _ = p.DB.Close() })
	p.Engine = must(engine.New(engine.Options{DB: p.DB, Registry: p.Registry, Reject: p.Reject, Log: p.Log}))
	s := &subscription.Subscription{Spec: subscription.Spec{Filters: filters}}
	if err := s.Compile(); err != nil {
		t.Fatal(err)
	}
	if err := p.Engine.Save(nil, s); err != nil {
		t.Fatal(err)
	}
	return p
}
