package server

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
)

// A single is a hookd that runs by itself, on its own database.
type single struct {
	server     *Server
	db         *state.DB
	registry   *subscription.Registry
	dispatcher *deliver.Dispatcher
}

func openSingle(server *Server) (_ *single, err error) {
	s, c := &single{server: server, registry: subscription.NewRegistry()}, &server.config
	s.db, err = state.Open(c.Data, state.Options{MaxBytes: c.MaxDisk, Retention: c.Retention, OnQueued: s.notifyDispatcher, Log: c.Log})
	return s, err
}

// notifyDispatcher is how a committed event reaches package deliver. The database calls it for each queue that has grown.
func (s *single) notifyDispatcher(number uint64) {
	if sub := s.registry.ByNumber(number); sub != nil {
		s.dispatcher.Notify(sub.ID)
	}
}

func (s *single) start() error {
	c := &s.server.config
	s.dispatcher = c.newDispatcher(c.policy().Client(), s.db.Retention())
	p := &parts{config: c, db: s.db, registry: s.registry, dispatcher: s.dispatcher}
	s.server.parts.Store(p)
	return p.make()
}

func (s *single) run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	p := s.server.parts.Load()
	defer p.close()
	g.Go(func() error { return p.run(ctx) })
	g.Go(func() error { s.drainWebhooks(ctx); return nil })
	return g.Wait()
}

func (s *single) drainWebhooks(ctx context.Context) {
	<-ctx.Done()
	s.server.config.Log.Info("stopping; webhooks in flight may finish")
	var wait time.Duration
	for sub := range s.registry.AllWithoutFilters() {
		wait = max(wait, sub.StopWait())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(wait, subscription.DefaultTimeout))
	defer cancel()
	s.dispatcher.Close(ctx)
}

func (s *single) close() error { return s.db.Close() }

func (s *single) apiHandler() http.Handler { return s.server.parts.Load().apiHandler() }

func (s *single) sent() deliver.Totals { return s.dispatcher.Totals() }
