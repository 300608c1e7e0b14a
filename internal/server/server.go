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
	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/api/dashboard"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/backfill"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/ingest"
	"github.com/hookd/hookd/internal/route"
	"github.com/hookd/hookd/internal/subs"
	"github.com/hookd/hookd/store"
)

// drainFor is how long requests in flight get to finish at shutdown: as long as a receiver gets to answer.
const drainFor = 15 * time.Second

// A Server is a running hookd.
type Server struct {
	config     Config
	url        string
	store      *store.Store
	resolver   *identity.Resolver
	dispatcher *deliver.Dispatcher
	registry   *subs.Registry
	router     *route.Router
	history    *backfill.Backfiller
	pipeline   *ingest.Pipeline
	labelers   *ingest.Labelers
	meter      meter

	stopped chan struct{}
	err     error
}

// Start returns once the API is listening. The server stops when ctx ends, or when its store fails.
func Start(ctx context.Context, c Config) (_ *Server, err error) {
	if err := c.tidy(); err != nil {
		return nil, err
	}
	s := &Server{config: c, stopped: make(chan struct{})}
	if s.store, err = store.Open(c.Data, store.Options{MaxBytes: c.MaxDisk, Retention: c.Retention, Gap: event.Expired}); err != nil {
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
		_ = s.store.Close()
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
	if c.AdminToken == "" {
		if s.config.AdminToken, err = loadAdminToken(c.Data); err != nil {
			return nil, fmt.Errorf("keep the admin token: %w", err)
		}
		c.Log.Info("the admin token is in a file", "path", AdminTokenPath(c.Data))
	}
	s.url = "http://" + public.Addr().String()
	s.config.name(public.Addr())
	if err := s.assemble(); err != nil {
		return nil, err
	}
	c.Log.Info("hookd is listening", "url", s.url, "did", s.config.ServiceDID, "version", c.Version, "subscriptions", s.registry.Len())
	go func() {
		defer close(s.stopped)
		s.err = errors.Join(s.run(ctx, public, metrics), s.store.Close())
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

func (s *Server) policy() guard.Policy {
	return guard.Policy{AllowPrivate: s.config.AllowPrivate, AllowNets: s.config.AllowNet}
}

func (s *Server) jetstream() *jetstream.Client {
	return &jetstream.Client{URL: s.config.Jetstream, Key: s.config.JetstreamKey, Log: s.config.Log, OnReject: s.meter.reject}
}

func (s *Server) assemble() (err error) {
	c, guarded := s.config, s.policy().Client()
	if c.Webhooks == nil {
		c.Webhooks = s.policy().Client()
	}
	s.meter.startedAt, s.meter.rejections = time.Now(), map[string]uint64{}
	s.dispatcher = deliver.New(deliver.Options{Client: c.Webhooks, GiveUpAfter: s.store.Limits().Retention, UserAgent: "hookd/" + c.Version, Log: c.Log})
	s.registry, err = subs.Open(subs.Options{Store: s.store, Dispatcher: s.dispatcher, GuestEventsPerSecond: c.GuestEventsPerSecond, Log: c.Log})
	if err != nil {
		return err
	}
	s.resolver = identity.New(identity.Options{
		PLC: c.PLC, PLCRate: c.PLCRate, HandleResolver: c.HandleResolver, Guarded: guarded, Cache: identityCache{s.store}, Log: c.Log,
	})
	s.router = route.New(s.registry, s.store)
	s.history = backfill.New(backfill.Options{
		Store: s.store, Registry: s.registry, Router: s.router, Resolver: s.resolver, Guarded: guarded, Spool: c.Data,
		Jetstream: c.Jetstream, JetstreamKey: c.JetstreamKey, Reject: s.meter.reject, Log: c.Log,
	})
	services := ingest.Services{Store: s.store, Registry: s.registry, Router: s.router, Resolver: s.resolver, Reject: s.meter.reject, Log: c.Log}
	source := ingest.Options{Services: services, History: s.history, Relay: c.Relay, VerifyAll: c.VerifyAll, Cores: c.Cores}
	if c.FromJetstream {
		source.Jetstream = s.jetstream()
	}
	s.pipeline, s.labelers = ingest.New(source), ingest.NewLabelers(services, guarded)
	return nil
}

func (s *Server) handler() http.Handler {
	c := s.config
	return api.New(api.Options{
		Registry: s.registry, Store: s.store, Resolver: s.resolver, Guard: s.policy(),
		AdminToken: c.AdminToken, ServiceDID: c.ServiceDID, PublicURL: c.PublicURL, Allow: c.Allow, Labeler: c.Labeler, Guests: c.Guests,
		Status: s.status, CheckJetstream: s.jetstream().CheckKey, Dashboard: dashboard.Handler(),
		Ready:            func() bool { upstream, _ := s.pipeline.Status(); return upstream.Connected },
		TrustFlyClientIP: c.FlyApp != "", Log: c.Log,
	})
}

// run returns when every part has stopped using the store.
func (s *Server) run(ctx context.Context, public, metrics net.Listener) error {
	defer s.resolver.Close()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.serve(ctx, public, s.handler()) })
	if metrics != nil {
		g.Go(func() error { return s.serve(ctx, metrics, s.metricsHandler()) })
	}
	g.Go(func() error {
		return s.store.Maintain(ctx, func(did string) bool { return s.registry.Index.Named([]byte(did)) })
	})
	g.Go(func() error { return s.pipeline.Run(ctx) })
	for _, part := range []func(context.Context){s.labelers.Run, s.history.Run, s.sample, s.drainWebhooks} {
		g.Go(func() error { part(ctx); return nil })
	}
	return g.Wait()
}

func (s *Server) drainWebhooks(ctx context.Context) {
	<-ctx.Done()
	s.config.Log.Info("stopping; webhooks in flight may finish")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor)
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
	_ = server.Shutdown(ctx) // Close ends those that outstay it
	return server.Close()
}

// identityCache keeps DID documents in the store.
type identityCache struct{ store *store.Store }

func (c identityCache) Get(did string) (value []byte) {
	c.store.View(func(tx *store.Tx) { value = append(value, tx.Get(store.Identities, did)...) })
	return value
}

func (c identityCache) Put(did string, value []byte) { c.store.Stage(store.Identities, did, value) }

func (c identityCache) Delete(did string) { c.store.Stage(store.Identities, did, nil) }
