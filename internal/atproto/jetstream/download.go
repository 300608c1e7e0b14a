package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

var (
	errSilent   = errors.New("the server stopped answering")
	errReplaced = errors.New("the file was replaced during its download")
)

// watchdog ends a request whose server goes silent. Only time spent waiting for the server counts,
// so the body may be left unread for hours.
type watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
	body    io.ReadCloser
}

func newWatchdog(ctx context.Context, timeout time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(errSilent) })
	return &watchdog{ctx: ctx, cancel: cancel, timer: timer, timeout: timeout, body: http.NoBody}
}

// wrapBody replaces the answer's body with the watchdog, which then times each read of it.
func (w *watchdog) wrapBody(resp *http.Response) {
	w.timer.Stop()
	w.body, resp.Body = resp.Body, w
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	defer w.timer.Stop()
	return w.body.Read(p)
}

func (w *watchdog) Close() error {
	w.timer.Stop()
	defer w.cancel(nil)
	return w.body.Close()
}

// download reads one version of a file through any number of requests. Compaction replaces files
// under the same name, and bytes of two versions must never be joined: that is errReplaced.
type download struct {
	ctx     context.Context
	client  *Client
	request request

	body     io.ReadCloser // nil between requests
	etag     string
	offset   int64
	size     int64 // -1 if the server does not say
	failures int   // requests that failed since the last byte was read
	done     bool
}

func (d *download) Read(p []byte) (int, error) {
	for !d.done {
		n, err := d.readOnce(p)
		if n > 0 || err == nil {
			return n, nil // an error that came with the bytes has closed the body, and the next Read reopens it
		}
		d.failures++
		if err := d.client.waitToRetry(d.ctx, err, d.failures); err != nil {
			return 0, err
		}
	}
	return 0, io.EOF
}

func (d *download) readOnce(p []byte) (int, error) {
	if d.body == nil {
		if err := d.open(); err != nil {
			return 0, err
		}
	}
	n, err := d.body.Read(p)
	d.offset += int64(n)
	if n > 0 {
		d.failures = 0
	}
	if err == nil {
		return n, nil
	}
	d.close()
	// A body can end early, and cleanly, when the key's quota runs out.
	d.done = d.offset == d.size || d.size < 0 && errors.Is(err, io.EOF)
	if d.done {
		return n, nil
	}
	return n, temporaryError{error: fmt.Errorf("%s: cut short at byte %d: %w", d.request.method, d.offset, err)}
}

func (d *download) open() error {
	r := d.request
	r.header = http.Header{"Accept-Encoding": {"identity"}} // offsets must be the file's own
	if d.offset > 0 {
		if d.etag == "" {
			return errReplaced // without an ETag there is no way to tell
		}
		r.header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
		r.header.Set("If-Range", d.etag)
	}
	resp, err := d.client.send(d.ctx, r)
	if refused, ok := errors.AsType[statusError](err); ok && refused.status == http.StatusRequestedRangeNotSatisfiable {
		return errReplaced
	}
	if err != nil {
		return err
	}
	if d.offset == 0 {
		d.etag, d.size = resp.Header.Get("ETag"), resp.ContentLength
	} else if !d.continuedBy(resp) {
		_ = resp.Body.Close()
		return errReplaced
	}
	d.body = resp.Body
	return nil
}

func (d *download) continuedBy(resp *http.Response) bool {
	var first, last int64
	_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &d.size)
	return err == nil && first == d.offset && resp.StatusCode == http.StatusPartialContent && resp.Header.Get("ETag") == d.etag
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close()
		d.body = nil
	}
}

// download gives read the file from its first byte, and does so again whenever the file is replaced meanwhile.
func (c *Client) download(ctx context.Context, r request, read func(*download) error) error {
	for restarts := 1; ; restarts++ {
		d := &download{ctx: ctx, client: c, request: r}
		err := read(d)
		d.close()
		if !errors.Is(err, errReplaced) {
			return err
		}
		if err := c.waitToRetry(ctx, temporaryError{error: fmt.Errorf("%s: %w", r.method, err)}, restarts); err != nil {
			return err
		}
	}
}
