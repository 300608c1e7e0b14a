package syntax

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Account turns a DID, handle, @Handle, at:// URI or bsky.app profile URL into a DID or a lower-case handle.
func Account(typed string) (string, error) {
	u, err := Subject(typed)
	if err != nil {
		return "", err
	}
	if u.Collection != "" {
		return "", fmt.Errorf("%s is a record, not an account; its account is %s", Quote(typed), Quote(u.Authority))
	}
	return u.Authority, nil
}

// Subject reads whatever Account does, a record's at:// URI, or the bsky.app URL of a post, feed or list.
// The authority may still be a handle.
func Subject(typed string) (URI, error) {
	path, err := atPath(trim(typed))
	if err != nil {
		return URI{}, err
	}
	authority, rest, _ := strings.Cut(path, "/")
	if authority, err = identifier(authority); err != nil || rest == "" {
		return URI{Authority: authority}, err
	}
	u, err := ParseURI("at://" + authority + "/" + rest)
	if err == nil && u.RKey == "" {
		return URI{}, fmt.Errorf("%s is a whole collection; name an account, or add the record's key", Quote(typed))
	}
	return u, err
}

// trim removes the spaces and the invisible direction marks that come along when a handle is copied from a page.
func trim(typed string) string {
	return strings.TrimFunc(typed, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Bidi_Control) || r == '\u200b' || r == '\ufeff'
	})
}

// appCollections maps the pages of bsky.app to the collections that they show.
var appCollections = map[string]string{
	"post":  "app.bsky.feed.post",
	"feed":  "app.bsky.feed.generator",
	"lists": "app.bsky.graph.list",
}

// atPath reduces each way of naming an account or record to "authority[/collection/rkey]".
func atPath(s string) (string, error) {
	if path, ok := cutPrefixFold(s, "at://"); ok {
		return strings.TrimRight(path, "/"), nil
	}
	page := s
	for _, prefix := range []string{"https://", "http://", "www."} {
		page, _ = cutPrefixFold(page, prefix)
	}
	page, ok := cutPrefixFold(page, "bsky.app/profile/")
	if !ok {
		if s = strings.TrimRight(s, "/"); strings.Contains(s, "/") {
			return "", fmt.Errorf("%s is not a handle, a DID, an at:// URI or a https://bsky.app/profile/ URL", Quote(s))
		}
		return s, nil
	}
	if end := strings.IndexAny(page, "?#"); end >= 0 {
		page = page[:end]
	}
	parts := strings.SplitN(strings.TrimRight(page, "/"), "/", 4)
	account := parts[0]
	if _, escaped := cutPrefixFold(account, "did%3A"); escaped {
		if plain, err := url.PathUnescape(account); err == nil {
			account = plain
		}
	}
	if len(parts) < 3 {
		return account, nil // the profile, or one of its tabs
	}
	collection, ok := appCollections[parts[1]]
	if !ok {
		return "", fmt.Errorf("%s is not the page of a profile, post, feed or list", Quote(s))
	}
	return account + "/" + collection + "/" + parts[2], nil
}

func identifier(s string) (string, error) {
	s = strings.TrimPrefix(s, "@")
	if _, ok := cutPrefixFold(s, "did:"); ok {
		return did(s)
	}
	handle := strings.TrimSuffix(s, ".")
	switch {
	case IsHandle(handle):
		return strings.ToLower(handle), nil
	case s == "":
		return "", errors.New("it is empty; give a handle such as alice.bsky.social, or a DID")
	case strings.Contains(s, "@"):
		return "", fmt.Errorf("%s looks like an email address; give a handle such as alice.bsky.social, or a DID", Quote(s))
	case IsHandle(s+".bsky.social") && !strings.Contains(s, "."):
		return "", fmt.Errorf("%s is not a whole handle; did you mean %s.bsky.social?", Quote(s), strings.ToLower(s))
	}
	return "", fmt.Errorf("%s is not a handle such as alice.bsky.social, or a DID", Quote(s))
}

// did lowers the parts of a DID that are never upper case: the scheme, the method, a did:plc's
// identifier and a did:web's host.
func did(typed string) (string, error) {
	method, id, _ := strings.Cut(typed[len("did:"):], ":")
	switch method = strings.ToLower(method); {
	case method == "plc":
		id = strings.ToLower(id)
	case method == "web" && !strings.Contains(id, ":"):
		id = strings.Replace(strings.ToLower(id), "%3a", "%3A", 1)
	}
	if s := "did:" + method + ":" + id; IsDID(s) {
		return s, nil
	}
	return "", fmt.Errorf("%s is not a valid DID", Quote(typed))
}

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return s, false
	}
	return s[len(prefix):], true
}

// ServerURL turns a bare host, or a ws(s) or http(s) URL with or without an XRPC method, into
// "http(s)://host[:port][/prefix]". A bare host is https unless it is this machine.
// Errors never repeat the input, which may hold a password.
func ServerURL(typed string) (string, error) {
	s := trim(typed)
	if !strings.Contains(s, "://") {
		s = "//" + s
	}
	u, err := url.Parse(s)
	if err != nil || !validHost(u) {
		return "", errors.New("not a host or URL such as bsky.network or http://localhost:2583")
	}
	if u.User != nil {
		return "", errors.New("a server's URL cannot hold a user name or password")
	}
	scheme := "https"
	switch u.Scheme {
	case "https", "wss":
	case "http", "ws":
		scheme = "http"
	case "":
		if isLoopback(strings.ToLower(u.Hostname())) {
			scheme = "http"
		}
	default:
		return "", fmt.Errorf("the scheme %s is not https, http, wss or ws", Quote(u.Scheme))
	}
	prefix, _, _ := strings.Cut(u.Path+"/", "/xrpc/")
	base := url.URL{Scheme: scheme, Host: strings.ToLower(u.Host), Path: strings.TrimRight(prefix, "/")}
	return base.String(), nil
}

// validHost adds what url.Parse leaves unchecked, or checks for some schemes only.
func validHost(u *url.URL) bool {
	_, err := strconv.ParseUint(u.Port(), 10, 16)
	bareIPv6 := strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[")
	return u.Hostname() != "" && !bareIPv6 && !strings.HasSuffix(u.Host, ":") && (u.Port() == "" || err == nil)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
