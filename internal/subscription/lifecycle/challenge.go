package lifecycle

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// Challenge asks a subscription's endpoint and its alert URL each to echo a value, which shows that they want its
// requests. A URL on Discord's or Slack's own host is not asked, because it is a secret that only its owner could have given.
func (m *Manager) Challenge(ctx context.Context, s *subscription.Subscription) error {
	if render.Detect(s.URL) == render.Events {
		if attempt := m.opts.Dispatcher.Challenge(ctx, s.ID); !attempt.OK {
			return errors.New(attempt.Error)
		}
	}
	if s.AlertURL == "" || s.AlertURL == s.URL || render.Detect(s.AlertURL) != render.Events {
		return nil
	}
	sent := wire.Notice{Type: "challenge", Timestamp: wire.Time(time.Now()), Subscription: s.ID, Challenge: rand.Text()}
	body, _ := json.Marshal(sent) // It has only plain fields, which cannot fail.
	attempt := m.opts.Dispatcher.Post(ctx, s.AlertTarget(), "application/json", body)
	var answer struct{ Challenge string }
	switch err := json.NewDecoder(strings.NewReader(attempt.Response)).Decode(&answer); {
	case !attempt.OK:
		return errors.New("alertUrl: " + attempt.Error)
	case err != nil || answer.Challenge != sent.Challenge:
		return errors.New(`alertUrl: the answer must be {"challenge": "<the value sent>"}`)
	}
	return nil
}
