// Package guard keeps URLs that strangers supply from reaching the operator's own network.
//
// The check that counts is made on the address being dialled, after DNS and before the first packet,
// so a name that changes its answer cannot get past it. CheckURL only gives an early and clear
// refusal to URLs that could never pass that check. A proxy is given the checked address, never the name.
package guard

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"code.dny.dev/ssrf"
)

// ErrRefused is wrapped by every refusal that a wider Policy would lift.
var ErrRefused = errors.New("refused unless hookd runs with --allow-private or a matching --allow-net")

var (
	errScheme    = errors.New("the URL must start with https://")
	errPlainHTTP = fmt.Errorf("use https://, as http:// is %w", ErrRefused)
)

// A Policy says where requests may go. The zero value permits only HTTPS to public addresses.
type Policy struct {
	AllowPrivate bool           // permits any address, and plain HTTP
	AllowNets    []netip.Prefix // the same, for these networks only
}

var (
	// public refuses IANA's special-purpose ranges and all IPv6 outside global unicast, which
	// takes in the mapped, NAT64, 6to4, Teredo and unique-local forms.
	public = ssrf.New()

	localEndings = []string{".local", ".localdomain", ".internal", ".flycast", ".home.arpa"}

	// C resolvers read hosts such as 2130706433 and 0x7f.1 as IPv4 addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// CheckURL refuses a URL whose text alone shows that Client would not fetch it. It asks no DNS
// server, and its errors leave out the URL's path, query and password, which may be secret.
func (p Policy) CheckURL(raw string) error {
	if !strings.Contains(raw, "://") {
		return p.explainNoScheme(raw) // the parser would blame the colon in 192.0.2.1:3000/hook
	}
	u, err := url.Parse(raw)
	if err != nil {
		return fmt.Errorf("not a URL: %w", errors.Unwrap(err))
	}
	return p.checkURL(u)
}

// explainNoScheme names the scheme that the host is likely to speak, and any refusal that would follow if it were added.
func (p Policy) explainNoScheme(raw string) error {
	u, err := url.Parse("https://" + strings.TrimPrefix(raw, "//"))
	if err != nil || u.Hostname() == "" || u.User != nil || strings.HasSuffix(u.Host, ":") {
		return errScheme
	}
	if (Policy{}).checkURL(u) != nil { // A server on a private network seldom has a certificate.
		u.Scheme = "http"
	}
	if err := p.checkURL(u); err != nil {
		return fmt.Errorf("the URL has no scheme, and %w", err)
	}
	return fmt.Errorf("the URL has no scheme; begin it with %s://", u.Scheme)
}

func (p Policy) checkURL(u *url.URL) error {
	if u.Scheme != "https" && u.Scheme != "http" {
		return errScheme
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if host == "" {
		return errors.New("the URL has no host")
	}
	if port := u.Port(); port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errors.New("the URL's port must be from 1 to 65535")
		}
	}
	if p.AllowPrivate {
		return nil
	}
	plain := u.Scheme == "http"
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.checkAddr(addr, plain)
	}
	return p.checkName(host, plain)
}

func (p Policy) checkName(host string, plain bool) error {
	switch {
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		if !p.listed(netip.AddrFrom4([4]byte{127, 0, 0, 1})) && !p.listed(netip.IPv6Loopback()) {
			return fmt.Errorf("%q is this machine, which is %w", host, ErrRefused)
		}
	case len(p.AllowNets) > 0:
		// Any name may lead into a listed network, and only dialling will tell.
	case isLocalName(host):
		return fmt.Errorf("%q is not a public host name, so it is %w", host, ErrRefused)
	case plain:
		return errPlainHTTP
	}
	return nil
}

func isLocalName(host string) bool {
	return !strings.Contains(host, ".") || endsInNumber.MatchString(host) ||
		slices.ContainsFunc(localEndings, func(ending string) bool { return strings.HasSuffix(host, ending) })
}

func (p Policy) checkAddr(addr netip.Addr, plain bool) error {
	switch {
	case p.AllowPrivate || p.listed(addr):
		return nil
	case public.SafeAddr(addr) != nil:
		return fmt.Errorf("%q is a private or reserved address, which is %w", addr, ErrRefused)
	case plain:
		return errPlainHTTP
	}
	return nil
}

func (p Policy) listed(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(p.AllowNets, func(n netip.Prefix) bool { return n.Contains(addr) })
}
