package deliver_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

// raw answers with these bytes and hangs up.
func raw(answer string) handler {
	return func(r *request) int {
		conn, _, _ := http.NewResponseController(r.w).Hijack()
		_, _ = io.WriteString(conn, answer)
		conn.Close()
		return 0
	}
}

func TestOutcomeOfEachAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		answer  handler
		took    time.Duration
		problem string // empty for a success
	}{
		"just in time":    {slowly(15*time.Second-1, always(299)), 15*time.Second - 1, ""},
		"too late":        {slowly(15*time.Second+1, always(200)), 15 * time.Second, "no answer within 15s"},
		"redirect":        {withHeader("Location", "/elsewhere", 307), 0, "HTTP 307 Temporary Redirect: redirects are not followed"},
		"redirect as GET": {withHeader("Location", "/elsewhere", 302), 0, "redirects are not followed"},
		"hung up":         {raw(""), 0, "closed without an answer"},
		"not HTTP":        {raw("SSH-2.0\x1b[2J\r\n"), 0, "malformed HTTP"},
		"upgrade":         {raw("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"), 0, "HTTP 101"},
		"hints first":     {raw("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"), 0, ""},
		"body cut short":  {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nok"), 0, ""},
		"body never ends": {func(r *request) int {
			http.NewResponseController(r.w).Flush()
			<-r.Context().Done()
			return 0
		}, 250 * time.Millisecond, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withHarness(t, c.answer, func(h *harness) {
				s := h.add(deliver.Target{})
				s.push("a1")
				h.wait(c.took)
				a := s.attempt(0)
				if a.OK != (c.problem == "") || !strings.Contains(a.Error, c.problem) || a.Duration != c.took || strings.Contains(a.Error, "\x1b") {
					t.Errorf("attempt = %+v", a)
				}
				equal(h, "requests", len(h.take()), 1)
				equal(h, "acknowledged", s.Stats().Queued == 0, a.OK)
			})
		})
	}
}

func TestEndlessAnswerIsCutOff(t *testing.T) {
	var written atomic.Int64
	endless := func(r *request) int {
		for err := error(nil); err == nil; written.Add(1000) {
			_, err = io.WriteString(r.w, strings.Repeat("é", 499)+"\xff.")
		}
		return 0
	}
	withHarness(t, endless, func(h *harness) {
		s := h.add(deliver.Target{})
		s.push("a1")
		if a := s.attempt(0); !a.OK || len(a.Response) != 4096 || strings.Contains(a.Response, "\xff") || written.Load() > 32<<10 {
			t.Errorf("kept %d bytes of %d, and OK is %v", len(a.Response), written.Load(), a.OK)
		}
	})
}

func TestSecretsReachNeitherAttemptsNorTheLog(t *testing.T) {
	echo := func(r *request) int {
		r.w.WriteHeader(http.StatusUnauthorized)
		_, password, _ := r.BasicAuth()
		token := strings.TrimPrefix(r.Header.Get("X-Auth"), "Bearer ")
		fmt.Fprint(r.w, r.URL.RawQuery, " ", r.Header.Get("X-Auth"), " ", token, " ", password)
		return 0
	}
	withHarness(t, echo, func(h *harness) {
		s := h.add(deliver.Target{
			URL:     "http://me:hush-password@receiver.test/hush-path?key=hush-query",
			Headers: map[string]string{"X-Auth": "Bearer hush-header"},
		})
		s.push("a1")
		equal(h, "response", s.attempt(0).Response, "*** *** *** ***")
		h.answerWith(raw("nonsense\r\n"))
		h.wait(time.Minute)
		if told := h.log.String() + s.sending().LastError; strings.Contains(told, "hush") || strings.Count(told, "endpoint is failing") != 1 {
			t.Errorf("told %s", told)
		}
	})
}
