package engine

import (
	"testing"
	"time"

	"github.com/hookd/hookd/internal/event"
)

func TestAnAccountEventThatIsOutOfDateIsDropped(t *testing.T) {
	for name, test := range map[string]struct {
		first, second *event.Event
		want          []string
	}{
		"an old deletion":   {accountEvent("", 0), accountEvent("deleted", time.Hour), []string{"account"}},
		"an old activation": {accountEvent("takendown", 0), accountEvent("", time.Hour), []string{"account takendown"}},
		"a new host whose clock is a little behind": {
			accountEvent("deactivated", 0), accountEvent("", 10*time.Second), []string{"account deactivated", "account"},
		},
		"one from the future blocks nothing": {
			accountEvent("", -24*time.Hour), accountEvent("deleted", -time.Hour), []string{"account", "account deleted"},
		},
		"both are late": {accountEvent("", 2*time.Hour), accountEvent("deleted", time.Hour), []string{"account", "account deleted"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, t.TempDir())
			s := w.subscribe(nil, from(alice))
			w.liveEvents(test.first)
			w.restart()
			w.liveEvents(test.second)
			w.want(s, test.want...)
		})
	}
}

func TestADeletionFromBeforeTheLastCommitIsDropped(t *testing.T) {
	w := newWorld(t, t.TempDir())
	s := w.subscribe(nil, allPosts)
	w.live(w.commit(alice, event.Create, "a", "x"))
	w.liveEvents(accountEvent("deleted", time.Hour), accountEvent("deactivated", time.Second))
	w.want(s, "create a", "account deactivated")
}
