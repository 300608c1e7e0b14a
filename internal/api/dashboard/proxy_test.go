//go:build browser

package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
)

// A proxy stands between the browser and hookd, to make the connection a bad one.
type proxy struct {
	hookd     *httputil.ReverseProxy
	ended     <-chan struct{} // with the test
	intercept atomic.Pointer[interception]
}

// An interception handles the calls whose method and path, as in "POST /v1/subscriptions", begin with its route.
type interception struct {
	route  string
	handle http.HandlerFunc
}

func (w *world) signInThroughProxy() *proxy {
	w.t.Helper()
	target, err := url.Parse(w.hookd.URL())
	must(w.t, err)
	p := &proxy{hookd: httputil.NewSingleHostReverseProxy(target)}
	p.hookd.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(p)
	p.ended = w.t.Context().Done()
	w.t.Cleanup(func() {
		w.tolerateViolations() // The page outlives its proxy.
		server.CloseClientConnections()
		server.Close()
	})
	w.open(server.URL + "/#token=" + adminToken)
	w.see("Upstreams")
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if i := p.intercept.Load(); i != nil && strings.HasPrefix(r.Method+" "+r.URL.Path, i.route) {
		i.handle(w, r)
		return
	}
	p.hookd.ServeHTTP(w, r)
}

// loseAnswer lets the next such call have its effect, and answers it as a gateway that has given up does.
func (p *proxy) loseAnswer(route string) {
	p.intercept.Store(&interception{route, func(w http.ResponseWriter, r *http.Request) {
		p.intercept.Store(nil)
		p.hookd.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	}})
}

// hold makes such calls wait until release is called.
func (p *proxy) hold(route string) (release func()) {
	released := make(chan struct{})
	p.intercept.Store(&interception{route, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			p.hookd.ServeHTTP(w, r)
		case <-p.ended:
		}
	}})
	return sync.OnceFunc(func() { close(released) })
}
