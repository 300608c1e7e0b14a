package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
)

const (
	fetchTimeout = 10 * time.Second
	maxBody      = 64 << 10

	defaultRetryAfter = 2 * time.Second
	maxRetryAfter     = 10 * time.Minute
)

var reservedEndings = []string{"alt", "arpa", "example", "internal", "invalid", "local", "localhost", "onion", "test"}

func isReserved(host string) bool {
	return slices.Contains(reservedEndings, strings.ToLower(host[strings.LastIndexByte(host, '.')+1:]))
}

// A source is where one DID's document is served.
type source struct {
	url    string
	client *http.Client
	queue  *queue
}

func (r *Resolver) locate(did string) (source, error) {
	if !syntax.IsDID(did) {
		return source{}, fmt.Errorf("%w: it is not a valid DID", ErrNotFound)
	}
	if strings.HasPrefix(did, "did:plc:") {
		return source{r.plc + "/" + url.PathEscape(did), r.trusted, r.plcQueue}, nil
	}
	host, ok := strings.CutPrefix(did, "did:web:")
	if !ok {
		return source{}, fmt.Errorf("%w: only did:plc and did:web are supported", ErrNotFound)
	}
	origin, err := webOrigin(host)
	return source{origin + "/.well-known/did.json", r.guarded, r.webQueue}, err
}

func webOrigin(host string) (string, error) {
	name, port, hasPort := strings.Cut(strings.ToLower(host), "%3a")
	_, badPort := strconv.ParseUint(port, 10, 16)
	switch {
	case name == "localhost" && !hasPort:
		return "http://localhost", nil
	case name == "localhost" && badPort == nil:
		return "http://localhost:" + port, nil
	case hasPort || !syntax.IsHandle(name):
		return "", fmt.Errorf("%w: a did:web is a host name with no path, and no port except on localhost", ErrNotFound)
	case isReserved(name):
		return "", fmt.Errorf("%w: its host name has a reserved ending", ErrNotFound)
	}
	return "https://" + name, nil
}

func (s source) fetch(ctx context.Context, did string) (*Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	began := time.Now()
	body, err := get(ctx, s.client, s.url)
	if refused, ok := errors.AsType[*statusError](err); ok && (refused.status == http.StatusNotFound || refused.status == http.StatusGone) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	if err != nil {
		return nil, err
	}
	id, err := parseDocument(did, body)
	if err != nil {
		return nil, err
	}
	id.Fetched = began
	return id, nil
}

// A statusError is an answer other than a success.
type statusError struct {
	host       string
	status     int
	retryAfter time.Duration // 0 unless the host asked for a pause
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.host, e.status, http.StatusText(e.status))
}

func get(ctx context.Context, client *http.Client, target string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	req.Header = guard.Header()
	resp, err := client.Do(req)
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		// The resolver's own message gives its address, which is not for users to see.
		return nil, fmt.Errorf("no address was found for %s", req.URL.Host)
	}
	if err != nil {
		// The wrapper only repeats the URL, which after a redirect is a stranger's text.
		return nil, fmt.Errorf("ask %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	// The body of a failure is read too, so that its connection can be used again.
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	switch {
	case resp.StatusCode/100 != 2:
		refused := &statusError{host: req.URL.Host, status: resp.StatusCode}
		if refused.status == http.StatusTooManyRequests {
			refused.retryAfter = cmp.Or(guard.RetryAfter(resp.Header, time.Now(), maxRetryAfter), defaultRetryAfter)
		}
		return nil, refused
	case err != nil:
		return nil, fmt.Errorf("read from %s: %w", req.URL.Host, err)
	case len(body) > maxBody:
		return nil, fmt.Errorf("%s sent more than %d KiB", req.URL.Host, maxBody>>10)
	}
	return body, nil
}

// trustedClient is for the servers that the operator named. The default pool keeps two idle
// connections to a host, so parallel look-ups would each pay for a handshake.
func trustedClient() *http.Client {
	transport := guard.TrustedTransport()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 256, 128
	transport.MaxResponseHeaderBytes = maxBody
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second} // one dead connection would fail every look-up
	return &http.Client{Transport: transport}
}
