package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/alert"
	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/api/dashboard"
	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/atproto/relay"
	"github.com/hookd/hookd/internal/cluster"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/history"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/subscription/lifecycle"
)

// parts are all that reads the upstreams, decides who gets what, and answers the API.
type parts struct {
	// These are given.
	config     *Config
	db         *state.DB
	registry   *subscription.Registry
	dispatcher dispatcher
	cluster    *cluster.Reader // nil for a single hookd

	guarded   *http.Client // It makes the requests to strangers' hosts, other than webhooks.
	engine    *engine.Engine
	resolver  *identity.Resolver
	context   *include.Cache
	repos     *source.Repos
	labelers  *source.Labelers
	lifecycle *lifecycle.Manager
	meter     meter
}

// A dispatcher delivers for the whole service.
type dispatcher interface {
	lifecycle.Dispatcher
	Totals() deliver.Totals
}

// make makes each part from those before it.
func (p *parts) make() (err error) {
	c := p.config
	p.guarded = c.policy().Client()
	p.meter.startedAt, p.meter.rejections = time.Now(), map[string]uint64{}
	p.engine, err = engine.New(engine.Options{DB: p.db, Registry: p.registry, Reject: p.meter.reject, Log: c.Log, GuestAccounts: c.Guests.Accounts})
	if err != nil {
		return err
	}
	p.resolver, p.context = c.newLookups(p.guarded, p.db.Identities())
	shared := source.Parts{DB: p.db, Registry: p.registry, Engine: p.engine, Resolver: p.resolver, Context: p.context, Reject: p.meter.reject, Log: c.Log}
	var awaitSender func(*subscription.Subscription)
	if p.cluster != nil {
		shared.Context, awaitSender = p.cluster.ContextCache(p.context), p.cluster.AwaitSender
	}
	upstream := source.ReposOptions{Relay: c.Relay, VerifyAll: c.VerifyAll, Cores: c.Cores}
	if c.FromJetstream {
		upstream.Jetstream = p.newJetstreamClient()
	}
	if p.repos, err = source.NewRepos(shared, upstream); err != nil {
		p.close()
		return err
	}
	p.labelers = source.NewLabelers(shared, p.guarded)
	p.lifecycle = lifecycle.New(lifecycle.Options{
		DB: p.db, Registry: p.registry, Engine: p.engine, Dispatcher: p.dispatcher, Repos: p.repos, Labelers: p.labelers,
		Context: p.context, GuestEventsPerSecond: c.GuestEventsPerSecond, AwaitSender: awaitSender, Log: c.Log,
	})
	return nil
}

// run returns when every part has stopped using the database.
func (p *parts) run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		return p.db.Maintain(ctx, func(did string) bool { return p.registry.Named([]byte(did)) })
	})
	g.Go(func() error { return p.repos.Run(ctx) })
	g.Go(func() error { return p.runHistory(ctx) })
	g.Go(func() error { return p.runAlerts(ctx) })
	for _, part := range []func(context.Context){p.labelers.Run, p.sample} {
		g.Go(func() error { part(ctx); return nil })
	}
	return g.Wait()
}

func (p *parts) close() {
	p.context.Close()
	p.resolver.Close()
}

// newLookups returns a resolver, and a cache of context that uses it. identities may be nil.
func (c *Config) newLookups(guarded *http.Client, identities identity.Cache) (*identity.Resolver, *include.Cache) {
	resolver := identity.New(identity.Options{
		PLC: c.PLC, PLCRate: c.PLCRate, HandleResolver: c.HandleResolver, Guarded: guarded, Cache: identities, Log: c.Log,
	})
	cache := include.Options{Resolver: resolver, PDS: pds.NewClient(guarded), Log: c.Log}
	if c.FromJetstream {
		cache.MaxAge = time.Minute // Jetstream shows only the changes that some filter asks for.
	}
	return resolver, include.New(cache)
}

func (c *Config) newDispatcher(guarded *http.Client, giveUpAfter time.Duration) *deliver.Dispatcher {
	return deliver.New(deliver.Options{
		Client: cmp.Or(c.Webhooks, guarded), GiveUpAfter: giveUpAfter, UserAgent: "hookd/" + c.Version, Log: c.Log, Inspector: inspector{},
	})
}

// inspector is a [deliver.Inspector].
type inspector struct{}

func (inspector) IsGap(body []byte) bool { return event.IsGap(body) }

func (inspector) Mask(text, url string) string { return render.MaskText(text, url) }

func (p *parts) newJetstreamClient() *jetstream.Client {
	return &jetstream.Client{URL: p.config.Jetstream, Key: p.config.JetstreamKey, Log: p.config.Log, OnReject: p.meter.reject}
}

func (p *parts) runHistory(ctx context.Context) error {
	transport := guard.TrustedTransport()
	defer transport.CloseIdleConnections()
	o := history.Options{
		DB: p.db, Registry: p.registry, Engine: p.engine, Lifecycle: p.lifecycle, Resolver: p.resolver,
		Repos: p.repos, Labelers: p.labelers, Relay: &relay.Client{URL: p.config.Relay, HTTP: &http.Client{Transport: transport}},
		Guarded: p.guarded, Jetstream: p.newJetstreamClient, Folder: p.config.Data, Log: p.config.Log,
	}
	if p.cluster != nil {
		o.OtherNode = p.cluster.Downloader
	}
	return history.Run(ctx, o)
}

func (p *parts) runAlerts(ctx context.Context) error {
	c := p.config
	return alert.Run(ctx, alert.Options{
		DB: p.db, Registry: p.registry, Sender: p.dispatcher, Upstream: p.repos.Status, Log: c.Log,
		URL: c.AlertURL, Secret: c.AlertSecret, After: c.AlertAfter,
	})
}

func (p *parts) apiHandler() http.Handler {
	c := p.config
	return api.New(api.Options{
		DB: p.db, Registry: p.registry, Engine: p.engine, Lifecycle: p.lifecycle, Resolver: p.resolver, Guard: p.config.policy(),
		AdminToken: c.AdminToken, ServiceDID: c.ServiceDID, PublicURL: c.PublicURL, Allow: c.Allow, Labeler: c.Labeler, Guests: c.Guests,
		Status: p.status, CheckJetstream: p.newJetstreamClient().CheckKey, Dashboard: dashboard.Handler(),
		Ready:            func() bool { return p.repos.Status().Connected },
		TrustFlyClientIP: c.FlyApp != "", Log: c.Log,
	})
}
