package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/cluster"
)

// A node is a hookd in a cluster. It has parts only while it is the reader.
type node struct {
	server *Server
	*cluster.Node
}

func (n *node) start() error {
	c := &n.server.config
	nats, err := c.nats()
	o := cluster.Options{
		NATS: nats, Data: c.Data, MaxBytes: c.MaxDisk, Retention: c.Retention,
		Guard: c.policy(), NewDispatcher: c.newDispatcher, GuestEventsPerSecond: c.GuestEventsPerSecond, Read: n.read,
	}
	o.Resolver, o.Context = c.newLookups(c.policy().Client(), nil)
	n.Node = cluster.New(o)
	return err
}

func (n *node) read(ctx context.Context, reader *cluster.Reader) error {
	p := &parts{config: &n.server.config, db: reader.DB, registry: reader.Registry, dispatcher: reader, cluster: reader}
	if err := p.make(); err != nil {
		return err
	}
	defer p.close()
	n.server.parts.Store(p)
	defer n.server.parts.Store(nil)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return p.run(ctx) })
	g.Go(func() error { return reader.Run(ctx, p.apiHandler(), p.lifecycle.Disable) })
	return g.Wait()
}

func (n *node) run(ctx context.Context) error { return n.Run(ctx) }

func (n *node) close() error {
	if n.Node != nil {
		n.Context.Close()
		n.Resolver.Close()
	}
	return nil
}

func (n *node) apiHandler() http.Handler { return n.Node }

func (n *node) sent() deliver.Totals { return n.Sent() }

// Migrate moves the database in c.Data into the cluster that c names, and returns how many events were queued.
func Migrate(ctx context.Context, c Config) (queued uint64, err error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	nats, err := c.nats()
	if err != nil {
		return 0, err
	}
	return cluster.Migrate(ctx, c.Data, nats)
}
