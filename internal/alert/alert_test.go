package alert

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

const (
	ownURL    = "https://owner.example/alerts"
	serverURL = "https://operator.example/alerts"
	hookURL   = "https://bot:hunter2secret@bot.example/hook"
)

// A world is a watcher on a real database, in fake time. It takes the dispatcher's place.
type world struct {
	*testing.T
	options Options
	sub     *subscription.Subscription
	stop    func()

	mu        sync.Mutex
	stats     deliver.Stats
	connected bool
	refusing  bool
	got       map[string][]wire.Notice // by URL
}

func (w *world) Stats(string) deliver.Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}

func (w *world) Failing() map[string]bool {
	if w.Stats("sub_1").FailingSince.IsZero() {
		return nil
	}
	return map[string]bool{"sub_1": true}
}

func (w *world) Post(_ context.Context, t deliver.Target, _ string, body []byte) deliver.Attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	var notice wire.Notice
	if err := json.Unmarshal(body, &notice); err != nil || strings.Contains(string(body), "hunter2") {
		w.Errorf("%s: %v", body, err)
	}
	if !w.refusing {
		w.got[t.URL] = append(w.got[t.URL], notice)
	}
	return deliver.Attempt{OK: !w.refusing}
}

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := state.Open(t.TempDir(), state.Options{})
		w := &world{T: t, connected: true, got: map[string][]wire.Notice{}, stop: func() {}}
		w.must(err)
		w.options = Options{DB: db, Registry: subscription.NewRegistry(), Sender: w, Log: slog.New(slog.DiscardHandler), URL: serverURL}
		w.options.Upstream = func() (u wire.Upstream) {
			w.set(func() { u.Connected = w.connected })
			return u
		}
		w.sub = &subscription.Subscription{ID: "sub_1", State: wire.Active, CreatedAt: time.Now()}
		w.sub.Spec = subscription.Spec{URL: hookURL, AlertURL: ownURL, Filters: []match.Filter{{Kinds: []string{"sync"}}}}
		w.must(w.sub.Compile())
		w.must(db.Update(func(c *state.Change) { w.must(c.PutSubscription(w.sub)) }))
		w.options.Registry.Replace(nil, w.sub)
		defer func() {
			w.stop()
			w.must(db.Close())
		}()
		w.restart()
		test(w)
	})
}

func (w *world) restart() {
	w.stop()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- Run(ctx, w.options) }()
	w.stop = func() {
		cancel()
		w.must(<-ended)
	}
	synctest.Wait() // The first look must not fall between two of the test's steps.
}

func (w *world) setState(to wire.State) {
	after := *w.sub
	after.State = to
	w.options.Registry.Replace(w.sub, &after)
	w.sub = &after
}

func (w *world) sendGap() {
	gap := event.NewGap("", event.Gap{Reason: event.GapUpstream, To: time.Now()})
	w.must(w.options.DB.Update(func(c *state.Change) { c.Enqueue(gap, nil, w.sub.Number) }))
}

// want lets some time pass, and checks the reasons of the alerts that the server's URL has had since the last call.
// The subscription's URL must have had those that are about it.
func (w *world) want(wait time.Duration, reasons ...string) {
	w.Helper()
	time.Sleep(wait)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, notice := range w.got[serverURL] {
		got = append(got, notice.Alert.Reason)
	}
	about := slices.DeleteFunc(w.got[serverURL], func(n wire.Notice) bool { return n.Subscription == "" || w.sub.AlertURL == "" })
	if !slices.Equal(got, reasons) || len(about) != len(w.got[ownURL]) {
		w.Fatalf("the server's URL got %q, want %q; the subscription's got %d", got, reasons, len(w.got[ownURL]))
	}
	clear(w.got)
}

func TestASpellOfFailureIsToldOnceAndSoIsItsEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 2 {
			w.set(func() { w.stats = deliver.Stats{FailingSince: time.Now(), LastError: "Post " + hookURL + ": refused"} })
			w.want(4 * time.Minute)
			w.want(2*time.Minute, "failing")
			w.restart()
			w.want(time.Minute)
			w.setState(wire.Disabled)
			w.want(time.Minute, "disabled")
			w.setState(wire.Active)
			w.want(time.Minute)
			w.set(func() { w.stats = deliver.Stats{LastSuccess: time.Now()} })
			w.want(time.Minute, "recovered")
		}
	})
}

// withoutOwnURL replaces the subscription by one that has only the server's URL, and has had no trouble for a while.
func (w *world) withoutOwnURL() {
	plain := *w.sub
	plain.Number, plain.AlertURL = 0, ""
	w.options.Registry.Replace(w.sub, nil)
	w.must(w.options.DB.Update(func(c *state.Change) { w.must(c.PutSubscription(&plain)) }))
	w.options.Registry.Replace(nil, &plain)
	w.sub = &plain
	w.want(10 * time.Minute)
}

func TestNothingIsKeptOfASubscriptionUntilItsFirstTroubleWhichIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.withoutOwnURL()
		if a, err := w.options.DB.Alerts(w.sub.Number); err != nil || a.Watched {
			w.Errorf("%+v is stored: %v", a, err)
		}
		w.sendGap()
		w.want(time.Minute, "gap")
	})
}

func TestARecoveryJustAfterARestartIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.withoutOwnURL()
		w.set(func() { w.stats = deliver.Stats{FailingSince: time.Now()} })
		w.want(6*time.Minute, "failing")
		w.set(func() { w.stats = deliver.Stats{LastSuccess: time.Now()} })
		w.restart()
		w.want(time.Minute, "recovered")
	})
}

func TestManyGapsAndDeadLettersAreOneSpell(t *testing.T) {
	inWorld(t, func(w *world) {
		for position := range uint64(3) {
			w.sendGap()
			w.options.DB.Queue(w.sub.Number).Bury(position+1, deliver.Attempt{})
			time.Sleep(time.Minute)
			w.restart()
		}
		w.want(quietTime, "deadLetter", "gap")
		w.sendGap()
		w.want(time.Minute, "gap")
	})
}

func TestAnAlertOutlastsARefusalAndARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set(func() { w.refusing = true })
		w.sendGap()
		w.want(time.Minute)
		w.restart()
		w.set(func() { w.refusing = false })
		w.want(10*time.Minute, "gap")
	})
}

func TestAnUpstreamThatStaysDownIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.set(func() { w.connected = false })
		w.want(4 * time.Minute)
		w.want(2*time.Minute, "upstream")
		w.restart()
		w.want(10 * time.Minute)
		w.set(func() { w.connected = true })
		w.want(time.Minute, "recovered")
	})
}
