//go:build examples

package examples_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/hookd/hookd/test/internal/harness"
)

type request struct {
	header http.Header
	body   []byte
}

func (r request) replacing(old, replacement string) request {
	return request{r.header, bytes.ReplaceAll(r.body, []byte(old), []byte(replacement))}
}

// A recorder stands between hookd and an example, so that a test can send hookd's own requests again, altered.
type recorder struct {
	url    string
	target string
	known  chan struct{} // Closed once target is set. The bot registers before the test has read its port.

	mu       sync.Mutex
	requests []request
}

func newRecorder(t *testing.T) *recorder {
	rec := &recorder{known: make(chan struct{})}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(rec.target, "://")
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that is cut short fails its signature check.
		rec.mu.Lock()
		rec.requests = append(rec.requests, request{r.Header.Clone(), body})
		rec.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case <-rec.known:
			proxy.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	rec.url = server.URL
	return rec
}

func (rec *recorder) forwardTo(url string) {
	rec.target = url
	close(rec.known)
}

// request finds the first request whose body holds text.
func (rec *recorder) request(t *testing.T, text string) request {
	t.Helper()
	rec.mu.Lock()
	defer rec.mu.Unlock()
	for _, r := range rec.requests {
		if bytes.Contains(r.body, []byte(text)) {
			return r
		}
	}
	t.Fatalf("hookd sent nothing about %s", text)
	return request{}
}

func (rec *recorder) mustRefuse(t *testing.T, what string, r request) {
	t.Helper()
	if status, body := harness.Send(t, http.MethodPost, rec.target, r.header, r.body); status != http.StatusUnauthorized {
		t.Errorf("%s got %d %s, want 401", what, status, body)
	}
}

func (rec *recorder) mustAccept(t *testing.T, what string, r request) {
	t.Helper()
	if status, body := harness.Send(t, http.MethodPost, rec.target, r.header, r.body); status/100 != 2 {
		t.Errorf("%s got %d %s, want 2xx", what, status, body)
	}
}
