package guard

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// These tests only classify. Nothing here opens a connection.

var (
	publicAddresses = []string{
		"1.1.1.1", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.15.255.255", "172.32.0.0", "2606:4700::1111",
	}
	privateAddresses = []string{
		"0.0.0.0", "0.1.2.3", "127.0.0.1", "127.255.255.254", "10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1",
		"169.254.169.254", "100.64.0.0", "100.127.255.255", "192.0.0.8", "198.18.0.1", "224.0.0.1", "255.255.255.255",
		"::", "::1", "fe80::1", "fe80::1%eth0", "fc00::1", "fdaa::3", "fec0::1", "ff02::1", "2606:4700::1111%eth0",
		"::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1", // mapped and compatible
		"2002:a00:1::", "64:ff9b::a00:1", "64:ff9b:1::a00:1", "2001:0:a00:1::", // 6to4, NAT64 and Teredo
	}

	open   = Policy{AllowPrivate: true}
	office = Policy{AllowNets: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fdaa::/16")}}
)

// verdicts asks about an address as a dialer would, and as registration would.
func verdicts(p Policy, scheme, address string) []error {
	target := netip.AddrPortFrom(netip.MustParseAddr(address), 8443).String()
	return []error{
		p.control(scheme == "http")("tcp", target, nil),
		p.CheckURL(scheme + "://" + strings.ReplaceAll(target, "%", "%25") + "/hook"),
	}
}

func expect(t *testing.T, p Policy, scheme string, allowed bool, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		for _, err := range verdicts(p, scheme, address) {
			if (err == nil) != allowed || err != nil && (!errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "--allow-private")) {
				t.Errorf("%s to %s under %+v: %v", scheme, address, p, err)
			}
		}
	}
}

func TestOnlyPublicHTTPSByDefault(t *testing.T) {
	expect(t, Policy{}, "https", true, publicAddresses...)
	expect(t, Policy{}, "http", false, publicAddresses...)
	expect(t, Policy{}, "https", false, privateAddresses...)
	expect(t, Policy{}, "http", false, privateAddresses...)
}

func TestAllowPrivateLiftsBothRules(t *testing.T) {
	expect(t, open, "http", true, publicAddresses...)
	expect(t, open, "http", true, privateAddresses...)
}

func TestAllowNetsLiftThemOnlyThere(t *testing.T) {
	expect(t, office, "http", true, "10.1.0.0", "10.1.255.255", "::ffff:10.1.2.3", "fdaa:0:1::2")
	expect(t, office, "https", false, "10.0.255.255", "10.2.0.0", "127.0.0.1", "fdab::1", "64:ff9b::a01:1")
	expect(t, office, "https", true, publicAddresses...)
	expect(t, office, "http", false, publicAddresses...)
}

func TestCheckURL(t *testing.T) {
	loopback := Policy{AllowNets: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	for _, c := range []struct {
		policy    Policy
		url, want string
	}{
		{Policy{}, "https://bot.example/hook?key=1", ""},
		{Policy{}, "HTTPS://user:hush@Bot.Example.:8443", ""},
		{Policy{}, "https://1password.example2/", ""},
		{Policy{}, "http://bot.example/hush", "use https://"},
		{Policy{}, "https://LocalHost./hush", "is this machine"},
		{Policy{}, "https://app.localhost", "is this machine"},
		{Policy{}, "https://bot.example:hush@127.0.0.1/", "private or reserved"},
		{Policy{}, "https://receiver", "not a public host name"},
		{Policy{}, "https://bot.internal", "not a public host name"},
		{Policy{}, "https://2130706433", "not a public host name"},
		{Policy{}, "https://0x7f.1", "not a public host name"},
		{Policy{}, "https://0177.0.0.1", "not a public host name"},
		{office, "http://bot.internal:3000", ""},
		{office, "http://localhost:3000", "is this machine"},
		{loopback, "http://localhost:3000", ""},
		{open, "http://localhost:3000", ""},
		{open, "", "must start with https://"},
		{open, "bot.example/hush", "begin it with https://"},
		{open, "localhost:3000/hush", "begin it with http://"},
		{open, "127.0.0.1:3000/hush", "begin it with http://"},
		{Policy{}, "localhost:3000/hush", `no scheme, and "localhost" is this machine`},
		{open, "file:///hush", "must start with https://"},
		{open, "https:///hush", "no host"},
		{open, "https://bot.example:0", "from 1 to 65535"},
		{open, "https://bot.example:65536", "from 1 to 65535"},
		{open, "https://bot example/hush", "not a URL"},
	} {
		err := c.policy.CheckURL(c.url)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%q under %+v: got %v, want %q", c.url, c.policy, err, c.want)
		}
	}
}

func FuzzCheckURL(f *testing.F) {
	f.Add("https://bot.example/hook")
	f.Add("http://[fdaa::3%25eth0]:80")
	f.Fuzz(func(t *testing.T, url string) {
		strict, listed, wide := Policy{}.CheckURL(url), office.CheckURL(url), open.CheckURL(url)
		if strict == nil && listed != nil || listed == nil && wide != nil || errors.Is(strict, ErrRefused) && wide != nil {
			t.Errorf("%q: a wider policy refuses more: %v, then %v, then %v", url, strict, listed, wide)
		}
	})
}
