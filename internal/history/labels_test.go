package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A labelJob is a backfill of the label "spam", from a labeler that has also made a label "rude".
type labelJob struct {
	*runner
	job       *state.Job
	loseKey   func()                 // It takes the labeler's key out of its DID document.
	onConnect atomic.Pointer[func()] // It is called as a connection to the labeler is made.
}

func newLabelJob(t *testing.T) *labelJob {
	network, all := newNetwork(t)
	mod := network.NewLabeler("")
	mod.Label(simnet.Label{URI: mod.DID, Val: "spam"}, simnet.Label{URI: mod.DID, Val: "rude"})
	p := source.Parts{
		DB: must(state.Open(t.TempDir(), state.Options{})), Registry: subscription.NewRegistry(), Resolver: all.resolver,
		Reject: func(string) {}, Log: slog.New(slog.DiscardHandler),
	}
	p.Engine = must(engine.New(engine.Options{DB: p.DB, Registry: p.Registry, Reject: p.Reject, Log: p.Log}))
	s := &subscription.Subscription{ID: "sub", State: wire.Active, Spec: subscription.Spec{
		Filters: []match.Filter{{Labels: []string{"spam"}, Labelers: []string{mod.DID}}}, Backfill: &wire.Backfill{Source: wire.FromRepos, Labels: true},
	}}
	must(0, errors.Join(s.Compile(), p.Engine.Save(nil, s)))

	j := &labelJob{job: must(p.DB.Job(state.Scope{Subscription: s.Number, DID: state.LabelsOf + mod.DID}))}
	j.loseKey = func() {
		network.PLC.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprintf(w, `{"id": %q, "service": [{"id": "#atproto_labeler", "type": "AtprotoLabeler", "serviceEndpoint": %q}]}`, mod.DID, mod.URL)
			return true
		})
		all.resolver.Invalidate(mod.DID)
	}
	labelers := source.NewLabelers(p, &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		if call := j.onConnect.Swap(nil); call != nil {
			(*call)()
		}
		return http.DefaultTransport.RoundTrip(r)
	})})
	j.runner = newRunner(&service{Options: Options{DB: p.DB, Registry: p.Registry, Engine: p.Engine, Labelers: labelers}, downloads: all}, s.Number)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { labelers.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		_ = p.DB.Close()
	})
	for tick := time.Tick(time.Millisecond); !labelers.StatusOf(mod.DID).Connected; {
		<-tick
	}
	return j
}

func (j *labelJob) change(edit func(*subscription.Subscription)) {
	before := j.Registry.ByNumber(j.number)
	after := *before
	edit(&after)
	must(0, errors.Join(after.Compile(), j.Engine.Save(before, &after)))
}

func TestPastLabelsStopIfTheBackfillIsCancelledAfterItsJobWasRead(t *testing.T) {
	j := newLabelJob(t)
	j.change(func(s *subscription.Subscription) { s.Backfill = nil })
	if err := j.sendPastLabels(t.Context(), j.job); !errors.Is(err, engine.ErrStale) {
		t.Errorf("the job ended with %v", err)
	}
}

func TestPastLabelsFollowFiltersThatChangeDuringTheReplay(t *testing.T) {
	j := newLabelJob(t)
	j.onConnect.Store(new(func() {
		j.change(func(s *subscription.Subscription) {
			s.Filters = []match.Filter{{Labels: []string{"rude"}, Labelers: s.Filters[0].Labelers}}
		})
	}))
	ctx, cancel := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	sending.Go(func() {
		defer cancel()
		_ = j.sendPastLabels(ctx, j.job)
	})
	for tick := time.Tick(time.Millisecond); j.DB.QueueStats(j.number).Queued == 0 && ctx.Err() == nil; {
		<-tick
	}
	cancel() // The replay would otherwise wait for a silence.
	sending.Wait()

	var values []string
	j.DB.Queue(j.number).Peek(0, func(m deliver.Message) bool {
		var ev struct{ Label struct{ Val string } }
		must(0, json.Unmarshal(m.Body, &ev))
		values = append(values, ev.Label.Val)
		return true
	})
	if !slices.Equal(values, []string{"rude"}) {
		t.Errorf("the labels %q were queued", values)
	}
}

// The API refuses a labeler that has no key, but one can lose it later.
func TestPastLabelsSayThatTheirLabelerHasLostItsKey(t *testing.T) {
	for name, lose := range map[string]func(*labelJob){
		"before the replay": func(j *labelJob) { j.loseKey() },
		"during the replay": func(j *labelJob) { j.onConnect.Store(&j.loseKey) },
		"before the live stream": func(j *labelJob) {
			j.loseKey()
			s := j.Registry.ByNumber(j.number)
			j.Labelers.Update(s, nil)
			j.Labelers.Update(nil, s)
			for tick := time.Tick(time.Millisecond); j.Labelers.StatusFor(s)[0].LastError == ""; {
				<-tick
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newLabelJob(t)
			lose(j)
			if err := j.sendPastLabels(t.Context(), j.job); !strings.Contains(fmt.Sprint(err), "#atproto_label key") {
				t.Errorf("the job ended with %v", err)
			}
		})
	}
}
