package guard

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

var errWouldDial = errors.New("it would have been dialled")

// offline returns p's client, for which every name resolves to one address and nothing is ever dialled.
func offline(p Policy, resolved string) *http.Client {
	c := p.Client()
	pools := c.Transport.(*transport)
	for _, pool := range []*http.Transport{pools.secure, pools.plain} {
		pool.DialContext = func(_ context.Context, network, _ string) (net.Conn, error) {
			if err := p.control(pool == pools.plain)(network, resolved, nil); err != nil {
				return nil, err
			}
			return nil, errWouldDial
		}
	}
	return c
}

func get(c *http.Client, url string) error {
	resp, err := c.Get(url)
	if err == nil {
		resp.Body.Close()
	}
	return err
}

func TestResolvedAddressDecides(t *testing.T) {
	for _, c := range []struct {
		policy        Policy
		url, resolved string
		want          error
	}{
		{Policy{}, "https://bot.example", "1.1.1.1:443", errWouldDial},
		{Policy{}, "https://bot.example", "10.1.0.1:443", ErrRefused},
		{Policy{}, "https://bot.internal", "1.1.1.1:443", ErrRefused},
		{office, "http://bot.example", "10.1.0.1:80", errWouldDial},
		{office, "http://bot.example", "1.1.1.1:80", ErrRefused},
		{office, "https://bot.example", "1.1.1.1:443", errWouldDial},
	} {
		if err := get(offline(c.policy, c.resolved), c.url); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// redirecting answers for first.example itself, and leaves other hosts to the guard.
type redirecting struct {
	to      string
	guarded http.RoundTripper
}

func (r redirecting) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host != "first.example" {
		return r.guarded.RoundTrip(req)
	}
	w := httptest.NewRecorder()
	http.Redirect(w, req, r.to, http.StatusFound)
	return w.Result(), nil
}

func TestEachRedirectIsJudged(t *testing.T) {
	for to, want := range map[string]string{
		"https://second.example": errWouldDial.Error(),
		"http://second.example":  "use https://",
		"https://10.0.0.1":       "private or reserved",
		"https://first.example":  "more than 5 redirects",
	} {
		c := offline(Policy{}, "1.1.1.1:443")
		c.Transport = redirecting{to, c.Transport}
		if err := get(FollowRedirects(c), "https://first.example"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("to %s: got %v, want %q", to, err, want)
		}
		if err := get(c, "https://first.example"); err != nil {
			t.Errorf("the plain client followed to %s: %v", to, err)
		}
	}
}

func TestClientWhileWritesNothingOnceItIsNotAllowed(t *testing.T) {
	var requests atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer receiver.Close()
	lapsed := errors.New("lapsed")
	client := Policy{AllowPrivate: true}.ClientWhile(func() error {
		if requests.Load() > 0 {
			return lapsed
		}
		return nil
	})
	defer client.CloseIdleConnections()
	for _, want := range []error{nil, lapsed} { // The second finds the first one's connection open.
		resp, err := client.Post(receiver.URL, "text/plain", nil)
		if err == nil {
			resp.Body.Close()
		}
		if !errors.Is(err, want) || requests.Load() != 1 {
			t.Fatalf("got %v after %d requests, want %v after one", err, requests.Load(), want)
		}
	}
}
