package match

import (
	"bytes"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

const maxHostBytes = 253

var domainPattern = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)+$`)

// normalizeDomain takes a host, perhaps after "*." or ".", or a URL.
func normalizeDomain(s string) (string, error) {
	link := s
	if _, isURL := cutWebScheme([]byte(s)); !isURL {
		link = "https://" + strings.TrimPrefix(strings.TrimPrefix(s, "*."), ".")
	}
	host := appendHost(nil, []byte(link))
	if !domainPattern.Match(host) || strings.ContainsAny(s, " \t\r\n") {
		return "", fmt.Errorf("%s is not a host such as example.com, or an http or https URL", syntax.Quote(s))
	}
	return string(host), nil
}

func cutWebScheme(link []byte) (rest []byte, ok bool) {
	scheme, rest, _ := bytes.Cut(link, []byte(":"))
	return rest, bytes.EqualFold(scheme, []byte("https")) || bytes.EqualFold(scheme, []byte("http"))
}

// appendHost appends the host to which a browser would follow a link, in lower-case ASCII, or nothing if
// there is none. url.Parse would allocate, and would refuse links that work, such as one that ends in "100%".
func appendHost(dst, link []byte) []byte {
	host, ok := cutWebScheme(bytes.TrimSpace(link))
	if !ok {
		return dst
	}
	host = bytes.TrimLeft(host, `/\`)
	if end := bytes.IndexAny(host, `/\?#`); end >= 0 {
		host = host[:end]
	}
	host, _, _ = bytes.Cut(host[bytes.LastIndexByte(host, '@')+1:], []byte(":"))
	if bytes.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf || r == '%' }) {
		host = asciiHost(host)
	}
	if host = bytes.TrimSuffix(host, []byte(".")); len(host) > maxHostBytes {
		return dst
	}
	for _, b := range host {
		dst = append(dst, lowerASCII(b))
	}
	return dst
}

// asciiHost decodes a host's escapes and gives it in Punycode, or gives nil.
func asciiHost(host []byte) []byte {
	if len(host) > utf8.UTFMax*maxHostBytes { // Punycode takes quadratic time.
		return nil
	}
	name, err := url.PathUnescape(string(host))
	if err == nil {
		name, err = idna.Lookup.ToASCII(name)
	}
	if err != nil {
		return nil
	}
	return []byte(name)
}

func lowerASCII(b byte) byte {
	if b >= 'A' && b <= 'Z' {
		b += 'a' - 'A'
	}
	return b
}

// linkHosts holds the hosts of a record's links. Each has "www." before it, so that the domain
// www.example.com, as it is copied from a browser, also matches a link to example.com.
type linkHosts struct {
	text []byte
	ends []int
}

func (h *linkHosts) set(links [][]byte) {
	h.text, h.ends = h.text[:0], h.ends[:0]
	for _, link := range links {
		h.text = appendHost(append(h.text, "www."...), link)
		h.ends = append(h.ends, len(h.text))
	}
}

// anyDomain visits each host and the domains above it, until found returns true.
func (h *linkHosts) anyDomain(found func(domain []byte) bool) bool {
	start := 0
	for _, end := range h.ends {
		for domain := h.text[start:end]; len(domain) > 0; _, domain, _ = bytes.Cut(domain, []byte(".")) {
			if found(domain) {
				return true
			}
		}
		start = end
	}
	return false
}
