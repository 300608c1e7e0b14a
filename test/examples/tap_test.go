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

// A tap stands between hookd and an example, so that a test can send hookd's own requests again, altered.
type tap struct {
	url    string
	target string
	known  chan struct{} // closed once target is: the bot registers before the test has read its port

	mu       sync.Mutex
	requests []request
}

func newTap(t *testing.T) *tap {
	tp := &tap{known: make(chan struct{})}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(tp.target, "://")
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails its signature check
		tp.mu.Lock()
		tp.requests = append(tp.requests, request{r.Header.Clone(), body})
		tp.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case <-tp.known:
			proxy.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	tp.url = server.URL
	return tp
}

func (tp *tap) forwardTo(url string) {
	tp.target = url
	close(tp.known)
}

// request finds the first request whose body holds text.
func (tp *tap) request(t *testing.T, text string) request {
	t.Helper()
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for _, r := range tp.requests {
		if bytes.Contains(r.body, []byte(text)) {
			return r
		}
	}
	t.Fatalf("hookd sent nothing about %s", text)
	return request{}
}

func (tp *tap) mustRefuse(t *testing.T, what string, r request) {
	t.Helper()
	if status, body := harness.Send(t, http.MethodPost, tp.target, r.header, r.body); status != http.StatusUnauthorized {
		t.Errorf("%s got %d %s, want 401", what, status, body)
	}
}

func (tp *tap) mustAccept(t *testing.T, what string, r request) {
	t.Helper()
	if status, body := harness.Send(t, http.MethodPost, tp.target, r.header, r.body); status/100 != 2 {
		t.Errorf("%s got %d %s, want 2xx", what, status, body)
	}
}
