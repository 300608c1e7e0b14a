package oauth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
)

const maxAnswerBytes = 64 << 10

// A transport bounds each answer, and turns a failure into an error that names its cause. indigo does neither.
type transport struct{ guarded http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, guard.Header())
	request.Close = true // Anyone can cause these requests, so they leave no idle connection behind.
	host := request.URL.Host
	response, err := t.guarded.RoundTrip(request)
	if err != nil {
		return nil, unreachable(host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return nil, unreachable(host, err)
	}
	if len(body) > maxAnswerBytes {
		return nil, fmt.Errorf("%s sent more than %d KiB", host, maxAnswerBytes>>10)
	}
	if response.StatusCode/100 != 2 {
		refused := &refusal{host: host, status: response.StatusCode}
		_ = json.Unmarshal(body, refused)     // The status alone will do.
		if refused.Code != "use_dpop_nonce" { // indigo answers that one by asking again.
			return nil, refused
		}
	}
	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

func unreachable(host string, err error) error {
	if errors.Is(err, guard.ErrRefused) {
		return fmt.Errorf("hookd may not ask %s: %w", host, err)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok { // The resolver's own message gives its address, which is not for users to see.
		return fmt.Errorf("no address was found for %s; %w", host, ErrUnavailable)
	}
	return fmt.Errorf("%s did not answer: %w; %w", host, err, ErrUnavailable)
}

// A refusal is an answer other than a success. A redirect is one, because the specification forbids following it.
type refusal struct {
	host   string
	status int

	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d, %s", r.host, r.status, describe(r.Code, r.Description))
}

func (r *refusal) Is(target error) bool {
	return target == ErrUnavailable && (r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests)
}

// describe quotes an OAuth error, which is a stranger's text.
func describe(code, description string) string {
	if code == "" && description == "" {
		return "with no reason given"
	}
	return fmt.Sprintf("saying %q", syntax.Clean(cmp.Or(description, code), 300))
}

// explain drops the wrapper of http.Client, which only repeats the URL.
func explain(step string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return fmt.Errorf("%s: %w", step, err)
}
