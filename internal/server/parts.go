package server

import (
	"context"
	"net/http"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/alert"
	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/api/dashboard"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/relay"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/history"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
)

// makeParts makes each part from those before it. The database is already open.
func (s *Server) makeParts() (err error) {
	c := s.config
	s.guarded = s.config.policy().Client()
	if c.Webhooks == nil {
		c.Webhooks = s.config.policy().Client()
	}
	s.meter.startedAt, s.meter.rejections = time.Now(), map[string]uint64{}
	s.dispatcher = deliver.New(deliver.Options{
		Client: c.Webhooks, GiveUpAfter: s.db.Retention(), UserAgent: "hookd/" + c.Version, Log: c.Log,
		Inspector: inspector{},
	})
	s.engine, err = engine.New(engine.Options{DB: s.db, Registry: s.registry, Reject: s.meter.reject, Log: c.Log, GuestAccounts: c.Guests.Accounts})
	if err != nil {
		return err
	}
	s.resolver = identity.New(identity.Options{
		PLC: c.PLC, PLCRate: c.PLCRate, HandleResolver: c.HandleResolver, Guarded: s.guarded, Cache: s.db.Identities(), Log: c.Log,
	})
	cache := include.Options{Resolver: s.resolver, PDS: pds.NewClient(s.guarded), Log: c.Log}
	if c.FromJetstream {
		cache.MaxAge = time.Minute // Jetstream shows only the changes that some filter asks for.
	}
	s.context = include.New(cache)
	parts := source.Parts{DB: s.db, Registry: s.registry, Engine: s.engine, Resolver: s.resolver, Context: s.context, Reject: s.meter.reject, Log: c.Log}
	upstream := source.ReposOptions{Relay: c.Relay, VerifyAll: c.VerifyAll, Cores: c.Cores}
	if c.FromJetstream {
		upstream.Jetstream = s.newJetstreamClient()
	}
	if s.repos, err = source.NewRepos(parts, upstream); err != nil {
		s.resolver.Close()
		return err
	}
	s.labelers = source.NewLabelers(parts, s.guarded)
	s.lifecycle = lifecycle.New(lifecycle.Options{
		DB: s.db, Registry: s.registry, Engine: s.engine, Dispatcher: s.dispatcher, Repos: s.repos, Labelers: s.labelers,
		Context: s.context, GuestEventsPerSecond: c.GuestEventsPerSecond, Log: c.Log,
	})
	return nil
}

// inspector is a [deliver.Inspector].
type inspector struct{}

func (inspector) IsGap(body []byte) bool { return event.IsGap(body) }

func (inspector) Mask(text, url string) string { return render.MaskText(text, url) }

// notifyDispatcher is how a committed event reaches package deliver. The database calls it for each queue that has grown.
func (s *Server) notifyDispatcher(number uint64) {
	if sub := s.registry.ByNumber(number); sub != nil {
		s.dispatcher.Notify(sub.ID)
	}
}

func (s *Server) newJetstreamClient() *jetstream.Client {
	return &jetstream.Client{URL: s.config.Jetstream, Key: s.config.JetstreamKey, Log: s.config.Log, OnReject: s.meter.reject}
}

func (s *Server) runHistory(ctx context.Context) error {
	transport := guard.TrustedTransport()
	defer transport.CloseIdleConnections()
	return history.Run(ctx, history.Options{
		DB: s.db, Registry: s.registry, Engine: s.engine, Lifecycle: s.lifecycle, Resolver: s.resolver,
		Repos: s.repos, Labelers: s.labelers, Relay: &relay.Client{URL: s.config.Relay, HTTP: &http.Client{Transport: transport}},
		Guarded: s.guarded, Jetstream: s.newJetstreamClient, Folder: s.config.Data, Log: s.config.Log,
	})
}

func (s *Server) runAlerts(ctx context.Context) error {
	c := s.config
	return alert.Run(ctx, alert.Options{
		DB: s.db, Registry: s.registry, Sender: s.dispatcher, Upstream: s.repos.Status, Log: c.Log,
		URL: c.AlertURL, Secret: c.AlertSecret, After: c.AlertAfter,
	})
}

func (s *Server) apiHandler() http.Handler {
	c := s.config
	return api.New(api.Options{
		DB: s.db, Registry: s.registry, Engine: s.engine, Lifecycle: s.lifecycle, Resolver: s.resolver, Guard: s.config.policy(),
		AdminToken: c.AdminToken, ServiceDID: c.ServiceDID, PublicURL: c.PublicURL, Allow: c.Allow, Labeler: c.Labeler, Guests: c.Guests,
		Status: s.status, CheckJetstream: s.newJetstreamClient().CheckKey, Dashboard: dashboard.Handler(),
		Ready:            func() bool { return s.repos.Status().Connected },
		TrustFlyClientIP: c.FlyApp != "", Log: c.Log,
	})
}
