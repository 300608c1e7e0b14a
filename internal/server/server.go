// Package server puts hookd's parts together and runs them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
)

// shutdownWait is how long requests in flight get to finish at shutdown: as long as a receiver gets to answer by default.
const shutdownWait = 15 * time.Second

// A Server is a running hookd.
type Server struct {
	config     Config
	url        string
	db         *state.DB
	registry   *subscription.Registry
	guarded    *http.Client // It makes the requests to strangers' hosts, other than webhooks.
	dispatcher *deliver.Dispatcher
	engine     *engine.Engine
	resolver   *identity.Resolver
	context    *include.Cache
	repos      *source.Repos
	labelers   *source.Labelers
	lifecycle  *lifecycle.Manager
	meter      meter

	stopped chan struct{}
	err     error
}

// Start returns once the API is listening. The server stops when ctx ends, or when its database fails.
func Start(ctx context.Context, c Config) (_ *Server, err error) {
	if err := c.normalize(); err != nil {
		return nil, err
	}
	s := &Server{config: c, registry: subscription.NewRegistry(), stopped: make(chan struct{})}
	if s.db, err = state.Open(c.Data, state.Options{MaxBytes: c.MaxDisk, Retention: c.Retention, OnQueued: s.notifyDispatcher, Log: c.Log}); err != nil {
		return nil, err
	}
	var public, metrics net.Listener
	defer func() {
		if err == nil {
			return
		}
		for _, l := range []net.Listener{public, metrics} {
			if l != nil {
				_ = l.Close()
			}
		}
		_ = s.db.Close()
	}()
	if public, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if c.MetricsListen != "" {
		if metrics, err = net.Listen("tcp", c.MetricsListen); err != nil {
			return nil, fmt.Errorf("--metrics-listen: %w", err)
		}
		c.Log.Info("serving metrics", "address", metrics.Addr().String())
	}
	if err := s.config.loadSecrets(); err != nil {
		return nil, err
	}
	s.url = "http://" + public.Addr().String()
	s.config.setPublicNames(public.Addr())
	if err := s.makeParts(); err != nil {
		return nil, err
	}
	c.Log.Info("hookd is listening", "url", s.url, "did", s.config.ServiceDID, "version", c.Version, "subscriptions", s.registry.Len())
	go func() {
		defer close(s.stopped)
		s.err = errors.Join(s.run(ctx, public, metrics), s.db.Close())
		c.Log.Info("stopped")
	}()
	return s, nil
}

// URL is the address that the API listens on.
func (s *Server) URL() string { return s.url }

// AdminToken is the token that was given or generated.
func (s *Server) AdminToken() string { return s.config.AdminToken }

// ServiceDID is the audience that service-auth tokens must name.
func (s *Server) ServiceDID() string { return s.config.ServiceDID }

// Wait returns when the server has stopped, with nil if that was asked for.
func (s *Server) Wait() error {
	<-s.stopped
	return s.err
}

// run returns when every part has stopped using the database.
func (s *Server) run(ctx context.Context, public, metrics net.Listener) error {
	defer s.resolver.Close()
	defer s.context.Close()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.serve(ctx, public, s.apiHandler()) })
	if metrics != nil {
		g.Go(func() error { return s.serve(ctx, metrics, s.metricsHandler()) })
	}
	g.Go(func() error {
		return s.db.Maintain(ctx, func(did string) bool { return s.registry.Named([]byte(did)) })
	})
	g.Go(func() error { return s.repos.Run(ctx) })
	g.Go(func() error { return s.runHistory(ctx) })
	g.Go(func() error { return s.runAlerts(ctx) })
	for _, part := range []func(context.Context){s.labelers.Run, s.sample, s.drainWebhooks} {
		g.Go(func() error { part(ctx); return nil })
	}
	return g.Wait()
}

func (s *Server) drainWebhooks(ctx context.Context) {
	<-ctx.Done()
	s.config.Log.Info("stopping; webhooks in flight may finish")
	wait := shutdownWait
	for _, sub := range s.registry.All() {
		if !sub.Guest { // A stranger must not be able to delay a restart.
			wait = max(wait, time.Duration(sub.Delivery.TimeoutMs)*time.Millisecond)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	s.dispatcher.Close(ctx)
}

func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx) // Close ends the requests that are still open.
	return server.Close()
}
