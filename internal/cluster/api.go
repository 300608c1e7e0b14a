package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/tunnel"
	"github.com/hookd/hookd/internal/wire"
)

const (
	apiSubject = "api"
	// callerHeader carries the address that a call came from, because failed sign-ins are limited by it.
	callerHeader = "Hookd-Caller"
	// readerWait lets a call outlast a clean change of reader.
	readerWait = 3 * time.Second
	// callsWait is what the calls in progress get when the reader stops. The next reader has to wait for them.
	callsWait = 500 * time.Millisecond
)

// ServeHTTP has the reader answer, whichever node that is. Only /healthz is about this node alone.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, s := n.conn.Load(), n.session.Load()
	switch {
	case path.Clean(r.URL.Path) == "/healthz":
		answer(w, http.StatusOK, map[string]string{"status": "ok"})
	case conn == nil || !conn.IsConnected():
		unavailable(w, r, "this node cannot reach NATS, which holds its cluster's data; its log says why")
	case s == nil || !s.connected():
		unavailable(w, r, "this node has reached NATS but is not in its cluster, because it is starting or stopping or NATS is failing; its log says why")
	default:
		if reader := s.reader.Load(); reader != nil && reader.serving() {
			reader.api.ServeHTTP(w, r)
		} else {
			s.forward(w, r)
		}
	}
}

func (s *session) connected() bool { return s.conn.IsConnected() && s.lease.check() == nil }

// serving is false once another node may be the reader, so that no answer is out of date.
func (r *Reader) serving() bool { return r.lease.check() == nil && r.DB.Err() == nil }

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}

// unavailable answers anyone, so the message must not quote an error, which may name NATS's servers.
func unavailable(w http.ResponseWriter, r *http.Request, message string) {
	w.Header().Set("Retry-After", "5")
	if r.URL.Path == "/" { // A person has opened the dashboard.
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, "hookd is unavailable: "+message+".\n\nReload this page to try again.", http.StatusServiceUnavailable)
		return
	}
	answer(w, http.StatusServiceUnavailable, wire.Error{Name: "Unavailable", Message: message})
}

// oneCall keeps no connection, so that no call is sent to a node that has gone.
func oneCall(dial func(ctx context.Context, network, address string) (net.Conn, error)) http.RoundTripper {
	return &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}
}

func (s *session) forward(w http.ResponseWriter, r *http.Request) {
	proxy := httputil.ReverseProxy{
		Transport: oneCall(s.dialReader),
		ErrorLog:  slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "reader", r.In.URL.RawQuery
			for name, values := range r.In.Header {
				if strings.Contains(name, "Forwarded") { // The reader is to see the call as it came.
					r.Out.Header[name] = values
				}
			}
			r.Out.Header.Set(callerHeader, r.In.RemoteAddr)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			unavailable(w, r, "the cluster's reader did not answer, and another node is taking over; a change may or may not have been made")
		},
	}
	proxy.ServeHTTP(w, r)
}

func (s *session) dialReader(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, readerWait)
	defer cancel()
	for {
		conn, err := tunnel.Dial(ctx, s.conn.Conn, s.subject(apiSubject))
		if err == nil || backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			return conn, err
		}
	}
}

func (r *Reader) serveAPI(ctx context.Context) error {
	s := r.session
	s.reader.Store(r)
	defer s.reader.Store(nil)
	return s.serve(ctx, s.subject(apiSubject), r.serving, http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		call.RemoteAddr = call.Header.Get(callerHeader)
		r.api.ServeHTTP(w, call)
	}))
}

// serve answers the other nodes' requests on a subject, until ctx ends.
func (s *session) serve(ctx context.Context, subject string, accepting func() bool, handler http.Handler) error {
	listener, err := tunnel.Listen(s.conn.Conn, subject, accepting)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn)}
	go server.Serve(listener) //nolint:errcheck // This listener fails only when it is closed.
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callsWait)
	defer cancel()
	_ = server.Shutdown(ctx) // Close ends the calls that are still open.
	return server.Close()
}
