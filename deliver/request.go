package deliver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/guard"
)

const (
	requestTimeout = 15 * time.Second
	maxRetryAfter  = time.Hour
	maxAnswerBytes = 4 << 10

	// answerGrace is how long an answer's body may take after its status. The body is only logged.
	answerGrace = 250 * time.Millisecond
)

// An answer is the outcome of a request.
type answer struct {
	Attempt
	body       []byte
	retryAfter time.Duration // 0 if the receiver asked for no wait
	expired    bool          // the target's timeout ended it
	advice     Advice        // from the target's Format

	// inconclusive is set if the request failed for a reason that cannot lie in its body, such as a
	// connection that was never made.
	inconclusive bool
}

// prepare sets a batch's headers and signs it, after which its body need not stay in memory.
func (d *Dispatcher) prepare(b *batch) {
	b.header = http.Header{"User-Agent": {d.userAgent}}
	for name, value := range b.target.Headers {
		b.header.Set(name, value)
	}
	b.header.Set("Content-Type", cmp.Or(b.contentType, "application/json"))
	b.signErr = sign(b.header, b, time.Now())
}

// post makes the request for a prepared batch, and reads the answer's body for at most grace.
func (d *Dispatcher) post(ctx context.Context, b *batch, grace time.Duration) answer {
	ctx, cancel := context.WithTimeout(ctx, b.target.timeout())
	defer cancel()
	a := answer{Attempt: Attempt{WebhookID: b.id, Type: b.kind, Time: time.Now(), Events: b.events}.withEvents(b.parts)}

	trace := d.connections.begin()
	resp, err := d.send(httptrace.WithClientTrace(ctx, &trace.ClientTrace), b)
	d.connections.returned(trace)
	defer d.connections.end(trace, resp, ctx.Err() != nil)
	if err != nil {
		a.Duration, a.Error, a.expired = time.Since(a.Time), d.describe(err, b.target), errors.Is(err, context.DeadlineExceeded)
		// A transport that reports no connections at all is believed about a timeout only.
		sent := trace.connected.Load() || !trace.asked.Load() && a.expired
		a.inconclusive = !sent || errors.Is(context.Cause(ctx), errInterrupted) || errors.Is(err, errEventChanged)
		return a
	}
	defer resp.Body.Close()
	if resp.ContentLength != 0 {
		defer time.AfterFunc(grace, cancel).Stop()
		a.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes)) // The status stands even if the body breaks off.
		a.Response = d.redact(strings.ToValidUTF8(string(a.body), "?"), b.target)
	}
	a.Duration, a.Status = time.Since(a.Time), resp.StatusCode
	a.OK = a.Status/100 == 2 || slices.Contains(b.target.SuccessStatuses, a.Status)
	if b.target.Format != nil {
		a.advice = b.target.Format.ReadAnswer(a.Status, resp.Header, a.body)
	}
	if a.OK {
		return a
	}

	a.Error = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", a.Status, http.StatusText(a.Status)))
	if a.Status/100 == 3 {
		a.Error += ": redirects are not followed, so register the final URL"
	}
	// Some frameworks put RateLimit-Reset on every answer; only with 429 is it a request to wait.
	if a.Status == http.StatusTooManyRequests || resp.Header.Get("Retry-After") != "" {
		a.retryAfter = guard.RetryAfter(resp.Header, time.Now(), maxRetryAfter)
	}
	a.retryAfter = cmp.Or(a.advice.Wait, a.retryAfter)
	if a.advice.Gone != "" {
		a.Error += ": " + a.advice.Gone
	}
	return a
}

func (d *Dispatcher) send(ctx context.Context, b *batch) (*http.Response, error) {
	if b.signErr != nil {
		return nil, b.signErr
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.target.URL, bytes.NewReader(b.body))
	if err != nil {
		return nil, errors.New("the URL is not valid") // The parser's message would quote the URL, which may be secret.
	}
	if b.stream != nil {
		req.ContentLength, req.GetBody = int64(b.size), b.stream.open
		req.Body, _ = b.stream.open() // It cannot fail.
	}
	req.Header = b.header
	return d.client.Do(req)
}
