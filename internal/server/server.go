// Package server puts hookd's parts together and runs them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/deliver"
)

// shutdownWait is how long API calls get to finish at shutdown.
const shutdownWait = 3 * time.Second

// A Server is a running hookd.
type Server struct {
	config Config
	url    string
	parts  atomic.Pointer[parts]

	stopped chan struct{}
	err     error
}

// Start returns once the API is listening. The server stops when ctx ends, or when its database fails.
func Start(ctx context.Context, c Config) (_ *Server, err error) {
	if err := c.normalize(); err != nil {
		return nil, err
	}
	s := &Server{config: c, stopped: make(chan struct{})}
	var service service = &node{server: s}
	if c.NATS == "" {
		if service, err = openSingle(s); err != nil {
			return nil, err
		}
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
		_ = service.close()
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
	if err := service.start(); err != nil {
		return nil, err
	}
	log := c.Log.With("url", s.url, "did", s.config.ServiceDID, "version", c.Version)
	if p := s.parts.Load(); p != nil {
		log = log.With("subscriptions", p.registry.Len())
	}
	log.Info("hookd is listening")
	go func() {
		defer close(s.stopped)
		s.err = errors.Join(s.run(ctx, service, public, metrics), service.close())
		c.Log.Info("stopped")
	}()
	return s, nil
}

// A service is what a Server runs behind its listeners.
type service interface {
	start() error // The configuration is complete by then.
	run(ctx context.Context) error
	close() error

	apiHandler() http.Handler
	sent() deliver.Totals // by this process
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

func (s *Server) run(ctx context.Context, service service, public, metrics net.Listener) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.serve(ctx, public, notReadyUntil(s.config.FileApplied, service.apiHandler())) })
	if metrics != nil {
		g.Go(func() error { return s.serve(ctx, metrics, s.metricsHandler(service)) })
	}
	g.Go(func() error { return service.run(ctx) })
	return g.Wait()
}

// serve gives the calls in progress some time to finish once ctx ends.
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownWait)
	defer cancel()
	_ = server.Shutdown(ctx) // Close ends the requests that are still open.
	return server.Close()
}
