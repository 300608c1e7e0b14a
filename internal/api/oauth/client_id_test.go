package oauth

import (
	"net/netip"
	"net/url"
	"testing"
)

// The origin is the sender's word, so it must never make an approval go to another machine.
func FuzzLoopbackCallback(f *testing.F) {
	for _, origin := range []string{
		"http://localhost:8080", "http://127.0.0.1", "http://[::1]:80", "http://localhost.example", "http://127.0.0.1@a.example", "http://localhost/a",
	} {
		f.Add(origin)
	}
	f.Fuzz(func(t *testing.T, origin string) {
		callback := loopbackCallback(origin)
		if callback == "" {
			return
		}
		u, err := url.Parse(callback)
		if err != nil {
			t.Fatal(err)
		}
		if addr, _ := netip.ParseAddr(u.Hostname()); !addr.IsLoopback() || u.Scheme != "http" || u.User != nil || u.Path != CallbackPath {
			t.Errorf("%q has the callback %q", origin, callback)
		}
	})
}
