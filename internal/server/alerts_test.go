package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// wantAlerts waits until a receiver has had alerts for these reasons, and no others, each with a signature that holds.
func (w *world) wantAlerts(r *simnet.Receiver, reasons ...string) {
	w.Helper()
	hooks, err := r.WaitWebhooks(w.ctx, func(hooks []*simnet.Webhook) bool { return len(hooks) >= len(reasons) })
	w.must(err)
	var got []string
	for _, hook := range hooks {
		var notice wire.Notice
		w.must(json.Unmarshal(hook.Body, &notice))
		got = append(got, notice.Alert.Reason)
	}
	if strings.Join(got, " ") != strings.Join(reasons, " ") || len(r.Invalid()) > 0 {
		w.Fatalf("alerts %q, want %q; invalid: %v", got, reasons, r.Invalid())
	}
}

func TestOwnersAndTheOperatorAreAlerted(t *testing.T) {
	w := newWorld(t)
	alice, owner, operator := w.net.NewAccount(""), w.newReceiver(), w.newReceiver()
	w.config.AlertURL, w.config.AlertSecret, w.config.AlertAfter = operator.URL, operator.Secret, 1500*time.Millisecond
	w.start()
	s := w.subscribe(nil, from(alice))
	w.must(owner.SetSecret(s.Secret))
	call[wire.Ref](w, http.MethodPatch, s.path, &wire.SubscriptionRequest{AlertURL: &owner.URL})
	answer := func(status int) {
		s.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Status: status} })
		s.act("resume")
	}
	answer(http.StatusBadGateway)
	alice.Write(note("a", "x"))
	w.wantAlerts(owner, "failing")
	w.stop()
	w.start()
	answer(http.StatusGone)
	w.wantAlerts(owner, "failing", "disabled")
	if counts := w.parts().status().ByState; counts[wire.Disabled] != 1 || counts[wire.Active] != 0 {
		t.Errorf("by state: %v", counts)
	}
	answer(http.StatusOK)
	w.wantAlerts(owner, "failing", "disabled", "recovered")
	w.net.Relay.Refuse(http.StatusBadGateway)
	w.wantAlerts(operator, "failing", "disabled", "recovered", "upstream")
}

func TestAFullDiskIsTold(t *testing.T) {
	w := newWorld(t)
	alice, operator := w.net.NewAccount(""), w.newReceiver()
	w.config.AlertURL, w.config.AlertSecret, w.config.MaxDisk = operator.URL, operator.Secret, 4<<20
	w.start()
	s := w.subscribe(nil, from(alice))
	alice.Write(note("first", "x"))
	s.next("create first")
	s.act("pause")
	w.eventually("events are dropped", func() bool {
		alice.Write(simnet.Post(strings.Repeat("x", 20_000)))
		return w.parts().db.Usage().Dropped > 0
	})
	w.wantAlerts(operator, "disk", "gap")
}
