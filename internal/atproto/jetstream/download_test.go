package jetstream

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/simnet"
)

func TestDownloadResumesAtItsByte(t *testing.T) {
	for method, before := range map[string]int64{"getSegment": 0, "getBlock": 50} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, simnet.JetstreamOptions{BlockRows: 50})
			w.segments(1, 100)
			var ranges []string
			w.server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				w.mu.Lock()
				defer w.mu.Unlock()
				if r.Header.Get("If-Range") != "" {
					ranges = append(ranges, r.Header.Get("Range"))
				}
				return false
			})
			w.server.CutShort(2, 200)
			events, tip, err := w.archive(Filter{}, 0, before)
			if err != nil || !slices.Equal(ranges, []string{"bytes=200-", "bytes=400-"}) || w.server.Requests(method) != 3 {
				t.Fatalf("asked for %q; error %v", ranges, err)
			}
			wantSeqs(t, events, span(1, tip)...)
		})
	}
}

func TestFileCompactedMidDownloadIsNotSpliced(t *testing.T) {
	for name, ignoreIfRange := range map[string]bool{"a server": false, "a cache that ignores If-Range": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, simnet.JetstreamOptions{BlockRows: 10})
			w.segments(1, 30)
			file := w.firstSegment()
			firstBlockEnd := headerSize + 8 + int(littleEndian.Uint64(file[headerSize:]))
			records := w.alice.Records()
			w.alice.Commit(records[0].Delete(), records[14].Delete())
			w.server.CutShort(1, firstBlockEnd+50)
			w.server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("Range") != "" {
					w.server.Compact()
				}
				if ignoreIfRange {
					r.Header.Del("If-Range")
				}
				return false
			})
			events, _, err := w.archive(Filter{}, 0, 0)
			if err != nil || !errors.Is(w.retried[len(w.retried)-1], errReplaced) {
				t.Fatalf("error %v after %v", err, w.retried)
			}
			wantSeqs(t, events, append(span(1, 14), span(16, 30)...)...)
		})
	}
}

func TestQuotaRunsOutMidDownload(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 10})
	w.segments(1, 30)
	w.server.CutShort(1, 700)
	w.client.OnRetry = func(err error) {
		if w.retried = append(w.retried, err); len(w.retried) == 1 {
			w.server.Throttle(1, 0)
		}
	}
	if w.wantArchive(30); len(w.retried) != 2 || !strings.Contains(w.retried[1].Error(), "429") {
		t.Errorf("retried after %v", w.retried)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestWaitsAsLongAsTheServerAsks(t *testing.T) {
	for header, value := range map[string]func(time.Time) string{
		"Retry-After":     func(until time.Time) string { return fmt.Sprint(time.Until(until).Seconds()) },
		"retry-after":     func(until time.Time) string { return until.UTC().Format(http.TimeFormat) },
		"RateLimit-Reset": func(until time.Time) string { return fmt.Sprint(until.Unix()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			until, requests := time.Now().Add(10*time.Minute), 0
			c := &Client{URL: "https://jetstream.test", HTTP: &http.Client{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
				answer := httptest.NewRecorder()
				if requests++; requests == 1 {
					answer.Header().Set(header, value(until))
					answer.WriteHeader(http.StatusTooManyRequests)
				}
				answer.Body.WriteString(`{"sealedTipSeq": 0}`)
				return answer.Result(), nil
			})}}
			if _, err := c.Archive(t.Context(), Filter{}, 0, 0, nil, nil); err != nil || requests != 2 || !time.Now().Equal(until) {
				t.Errorf("%s: %d requests, done %v late, error %v", header, requests, time.Since(until), err)
			}
		})
	}
}

func TestSilentServerIsAskedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simnet.JetstreamOptions{})
	w.segments(1, 3)
	file := w.firstSegment()
	w.client.testTimeout = 200 * time.Millisecond
	w.server.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet || w.server.Requests("getSegment") != 2 {
			return false
		}
		_, _ = rw.Write(file[:300])
		rw.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	})
	w.wantArchive(3)
}
