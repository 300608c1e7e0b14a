package cli

import (
	"fmt"
	"net"
	"testing"
	"time"
)

const refused = "refused"

func parses[T any](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for typed, want := range cases {
		got := refused
		if value, err := parse(typed); err == nil {
			got = fmt.Sprint(value)
		}
		equal(t, typed, got, want)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	parses(t, parseDuration, map[string]string{
		"72h": "72h0m0s", "3D": "72h0m0s", "1.5d": "36h0m0s", "1d 30m": "24h30m0s", "0": "0s",
		"3": refused, "-1h": refused, "": refused, "1.2.3d": refused, "999999999d": refused,
	})
	parses(t, parseSize, map[string]string{
		"1GiB": "1073741824", "64 mib": "67108864", "2GB": "2000000000", "512": "512", "-1": refused, "": refused, "9EiB": refused,
	})
	parses(t, parseRate, map[string]string{"0.5": "0.5", "NaN": refused, "inf": refused, "-1": refused})
	parses(t, parseAddress, map[string]string{
		":80": ":80", "80": "127.0.0.1:80", "http://localhost:80/": "localhost:80", "[::1]:80": "[::1]:80",
		"localhost": refused, ":99999": refused, "": refused,
	})
	parses(t, localURL, map[string]string{
		":8080": "http://127.0.0.1:8080", "0.0.0.0:1": "http://127.0.0.1:1", "[::]:1": "http://127.0.0.1:1", "[::1]:1": "http://[::1]:1",
	})
	parses(t, parseNetwork, map[string]string{"10.1.2.3/8": "10.0.0.0/8", "::ffff:10.0.0.1": "10.0.0.1/32", "lan": refused})
	parses(t, parseReceiver, map[string]string{
		"3000": "http://localhost:3000", ":3000/hook": "http://localhost:3000/hook", "localhost:3000/hook": "http://localhost:3000/hook",
		"HTTPS://app.test/a?b": "https://app.test/a?b", "": refused, "/hook": refused, "99999": refused,
		"discord.com/api/webhooks/1/token": "https://discord.com/api/webhooks/1/token",
	})
	now := time.Date(2026, 3, 4, 12, 0, 0, 0, time.FixedZone("", 3600))
	since := func(typed string) (string, error) {
		at, err := parseSince(typed, now)
		return at.UTC().Format(time.DateTime), err
	}
	parses(t, since, map[string]string{
		"2h": "2026-03-04 09:00:00", "1d ago": "2026-03-03 11:00:00", "2026-01-02": "2026-01-01 23:00:00",
		"2026-01-02 15:04:05": "2026-01-02 14:04:05", "2026-01-02t15:04:05.678z": "2026-01-02 15:04:05", "2026-13-01": refused, "": refused,
	})
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1d12h", "64MiB", ":8080", "fdaa::/16", "2026-01-02 15:04", "3000/hook"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if d, err := parseDuration(typed); err == nil {
			if again, err := parseDuration(d.String()); err != nil || again != d || d < 0 {
				t.Errorf("%q is %v, which reads back as %v, %v", typed, d, again, err)
			}
		}
		if size, err := parseSize(typed); err == nil && size < 0 {
			t.Errorf("%q is the size %d", typed, size)
		}
		if address, err := parseAddress(typed); err == nil {
			_, _, err := net.SplitHostPort(address)
			check(t, err)
		}
		if network, err := parseNetwork(typed); err == nil && !network.IsValid() {
			t.Errorf("%q is the network %v", typed, network)
		}
		if u, err := parseReceiver(typed); err == nil && u.Hostname() == "" {
			t.Errorf("%q is the receiver %v", typed, u)
		}
		_, _ = parseSince(typed, time.Now())
	})
}
