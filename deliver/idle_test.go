package deliver_test

import (
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
)

func TestAnIdleTargetIsPackedAndLosesNothing(t *testing.T) {
	withHarness(t, after(always(200), 500), func(h *harness) {
		s := h.add(deliver.Target{MaxEvents: 1, Headers: map[string]string{"X-Key": "mine"}})
		h.add(deliver.Target{MaxEvents: 1, Headers: map[string]string{"X-Key": "another's"}})
		equal(h, "whole when new", h.Whole(), 0)
		s.push("a1")
		h.wait(3 * time.Second)
		h.expect("a1:500 a1:200")
		equal(h, "whole when just used", h.Whole(), 1)
		before := s.sending()

		h.wait(time.Minute)
		now := s.sending()
		equal(h, "whole when idle", h.Whole(), 0)
		equal(h, "the last success is kept", now.LastSuccess.Equal(before.LastSuccess), true)
		equal(h, "the last error", now.LastError, before.LastError)

		s.push("a2", "a3")
		equal(h, "the header", h.expect("a2:200 a3:200")[0].Header.Get("X-Key"), "mine")
	})
}
