package subscribe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// outcome is the trace without its dials.
func (tr *trace) outcome() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(tr.words), func(w string) bool { return w[0] == '@' }), " ")
}

func TestRefusalsAreRetriedForEverWithBackoff(t *testing.T) {
	for _, status := range []int{200, 302, 401, 404, 408, 429, 500, 502, 503, 504} {
		synctest.Test(t, func(t *testing.T) {
			s := from(10)
			tr := play(s, 30*time.Minute, func(p *peer) {
				p.w.Header().Set("Location", "/elsewhere")
				p.w.WriteHeader(status)
			})
			tr.want(t, strings.TrimSpace(strings.Repeat("@10 ", len(tr.dials))))
			for i, want := 1, time.Second; i < len(tr.dials); i, want = i+1, min(2*want, time.Minute) {
				if wait := tr.dials[i] - tr.dials[i-1]; wait < want*4/5 || wait > min(want*6/5, time.Minute) {
					t.Errorf("%d: wait %d is %v, want about %v", status, i, wait, want)
				}
			}
			if len(tr.dials) < 30 || !errors.Is(tr.err, context.DeadlineExceeded) {
				t.Errorf("%d: %d dials, then %v", status, len(tr.dials), tr.err)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"90": 90 * time.Second, "86400": 10 * time.Minute, "Sat, 01 Jan 2000 00:05:00 GMT": 5 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			tr := play(from(10), want+time.Millisecond, func(p *peer) {
				p.w.Header().Set("Retry-After", header)
				p.w.WriteHeader(http.StatusTooManyRequests)
			})
			if !slices.Equal(tr.dials, []time.Duration{0, want}) {
				t.Errorf("%s: dialled at %v", header, tr.dials)
			}
		})
	}
}

func TestOnlyAnEventResetsBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := play(from(10), 10*time.Minute, func(p *peer) {
			if p.send(info("Hello"), marker("#new", 0), failure(consumerTooSlow)); p.cursor != 10 {
				t.Errorf("too slow is no reason to try the cursor %d", p.cursor)
			}
		})
		if len(tr.dials) > 20 {
			t.Errorf("%d dials", len(tr.dials))
		}
	})
}

func TestHostThatSendsOneEventAndHangsUpIsNotHammered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := play(from(10), time.Minute, func(p *peer) { p.commits(p.cursor + 1) })
		if n := len(tr.dials); n < 40 || n > 100 {
			t.Errorf("%d dials in a minute", n)
		}
	})
}

func TestOutageLosesNothing(t *testing.T) {
	for name, fail := range map[string]func(*peer){
		"refusal":     func(p *peer) { p.w.WriteHeader(http.StatusServiceUnavailable) },
		"bad request": func(p *peer) { p.w.WriteHeader(http.StatusBadRequest) },
		"no answer":   func(p *peer) { <-p.request.Context().Done() },
		"hang-up":     (*peer).accept,
		"error":       func(p *peer) { p.send(failure("InternalError")) },
		"stall":       (*peer).hold,
	} {
		for length := range 16 {
			synctest.Test(t, func(t *testing.T) {
				tr := play(from(10), 3*time.Hour, func(p *peer) {
					if p.attempt <= length {
						fail(p)
						return
					}
					if p.cursor != noCursor {
						p.replay(11, 12, 13)
					}
					if p.replay(14); p.cursor > 14 {
						p.commits(15)
					}
					p.hold()
				})
				if got := tr.outcome(); !strings.HasPrefix(got, "11 12 13 14") {
					t.Errorf("%s for %d connections: %v", name, length, tr)
				}
			})
		}
	}
}

func TestPositionThatKeepsFailingIsSteppedOver(t *testing.T) {
	for name, fail := range map[string]func(*peer){
		"hang-up":     (*peer).accept,
		"error":       func(p *peer) { p.send(failure("InternalError")) },
		"bad request": func(p *peer) { p.w.WriteHeader(http.StatusBadRequest) },
		"stall":       (*peer).hold,
	} {
		for inclusive := range int64(2) {
			synctest.Test(t, func(t *testing.T) {
				tr := play(from(10), 2*time.Hour, func(p *peer) {
					switch first := p.cursor + 1 - inclusive; {
					case p.cursor == noCursor:
						p.commits(14)
					case first <= 11:
						fail(p)
						return
					default:
						p.cursor = first - 1
						p.replay(12, 13, 14)
					}
					p.hold()
				})
				if got := tr.outcome(); !strings.HasPrefix(got, "gap 12 13 14") {
					t.Errorf("%s, inclusive %d: %v", name, inclusive, tr)
				}
			})
		}
	}
}

func TestHostThatHidesEventsBelowAFutureCursor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := play(from(500), time.Hour, func(p *peer) {
			for seq := int64(1); p.sleep(time.Minute); seq++ {
				p.replay(seq)
			}
		})
		if got := tr.outcome(); !strings.HasPrefix(got, "gap 1 2 3") {
			t.Error(tr)
		}
	})
}

func TestSilence(t *testing.T) {
	burst := func(p *peer) {
		for seq := range int64(100) {
			p.replay(seq + 1)
		}
		p.hold()
	}
	ignoresPings := func(p *peer) { _, _ = io.Copy(io.Discard, p.raw()) }
	for name, c := range map[string]struct {
		stream       *Stream
		script       func(*peer)
		redial, upTo time.Duration
	}{
		"busy relay that answers pings": {&Stream{}, burst, 30 * time.Second, 41 * time.Second},
		"quiet server":                  {from(10), (*peer).hold, 5 * time.Minute, 5*time.Minute + time.Second},
		"quiet labeler":                 {&Stream{Labels: true, From: Position{Seq: 1}}, (*peer).hold, 30 * time.Minute, 31 * time.Minute},
		"dead labeler":                  {&Stream{Labels: true}, ignoresPings, 30 * time.Second, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			if tr := play(c.stream, c.upTo, c.script); len(tr.dials) != 2 || tr.dials[1] < c.redial {
				t.Errorf("%s: dialled at %v", name, tr.dials)
			}
		})
	}
}

func TestLabelerWithNoCursorMayBeSilentForHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		play(&Stream{Labels: true}, 6*time.Hour, func(p *peer) {
			if want := "/xrpc/com.atproto.label.subscribeLabels"; p.request.URL.Path != want {
				t.Errorf("asked for %s", p.request.URL)
			}
			p.hold()
		}).want(t, "@ listen")
	})
}

func TestSlowCallbackIsNotAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := from(10)
		s.OnFrame = func(*Frame) error { time.Sleep(time.Hour); return nil }
		play(s, 2*time.Hour+time.Second, turns(commits(11, 12))).want(t, "@10 11 12")
	})
}

func TestStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := from(10), time.Now()
		play(s, 10*time.Second, func(p *peer) {
			if p.attempt == 1 {
				p.send(commit(11, dated(-3*time.Second)))
				p.sleep(time.Second)
				if got, want := s.Status(), (Status{Connected: true, Seq: 11, Frames: 1, LastEvent: began, Lag: 3 * time.Second}); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
				p.send(encode(fields{"op": -1}, fields{"error": "Bad\x1b\u202e", "message": "two\nlines" + strings.Repeat("!", 5000)}))
				return
			}
			got := s.Status()
			if got.Connected || !strings.Contains(got.LastError, "error Bad: two lines") || len(got.LastError) > 400 {
				t.Errorf("got %+v", got)
			}
			p.hold()
		})
	})
}

func TestBadURLFailsAtOnce(t *testing.T) {
	if err := (&Stream{URL: "ftp://localhost"}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "URL") {
		t.Error(err)
	}
}
