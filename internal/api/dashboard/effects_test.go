//go:build browser

package dashboard_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

func TestASecondRotationIsWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.subscribe("bot")
	w.signIn(adminToken)
	w.click("bot")
	w.click("Rotate secret")
	w.seeNo("not over")
	w.click("Rotate")
	w.takeSecret()
	w.see("Stops signing in")
	w.click("Rotate secret")
	w.see("The last rotation is not over")
	w.inspect("second-rotation")
}

func TestABacklogIsToldOfAndCanBeDropped(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("bot").ID
	w.act(id, "pause")
	w.alice.Write(simnet.Post("old"))
	w.alice.Write(simnet.Post("older"))
	w.await(id, func(s wire.Stats) bool { return s.Queued == 2 })
	w.signIn(adminToken)
	w.click("bot")
	w.see("Drop the backlog")
	w.click("Edit")
	w.fill("Endpoint URL", w.receiver.URL+"?new")
	w.see("The new URL will be sent the backlog", "2 events")
	w.inspect("backlog")
	w.click("Drop the backlog")
	w.see("will not be sent")
	w.click("Drop")
	w.awaitToast("2 events dropped")
	w.click("Save")
	w.click("Resume")
	w.awaitEvents(1)
	if kind := w.receiver.Events()[0].Kind; kind != "gap" {
		t.Errorf("the receiver got a %s", kind)
	}
	w.click("Events")
	w.click("gap: purged")
	w.see("The backlog was dropped")
	w.inspect("purged")
}

func TestAReplayRevivesDeadLettersOnce(t *testing.T) {
	w := newWorld(t)
	id := w.subscribe("bot").ID
	w.receiver.Answer(func(hook *simnet.Webhook) simnet.Answer {
		if bytes.Contains(hook.Body, []byte("poison")) {
			return simnet.Answer{Status: http.StatusRequestEntityTooLarge}
		}
		return simnet.Answer{}
	})
	w.alice.Write(simnet.Post("poison"))
	w.alice.Write(simnet.Post("fine"))
	w.await(id, func(s wire.Stats) bool { return s.Dead == 1 && s.Delivered == 1 })
	w.signIn(adminToken)
	w.click("bot")
	w.click("Events")
	w.seeRow("Dead", "poison")
	w.seeRow("Delivered", "fine")

	w.receiver.Answer(nil)
	w.click("Replay")
	w.see("Dead letters from that time are sent too")
	w.click("Replay")
	w.awaitToast("2 events queued again")
	w.seeRow("Delivered", "poison")
	w.see("None set aside")
}
