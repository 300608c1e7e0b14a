package listen

import (
	"net/url"
	"testing"

	"github.com/hookd/hookd/internal/render"
)

func TestFormatFollowsTheForwardURL(t *testing.T) {
	for typed, want := range map[string]render.Format{
		"https://discord.com/api/webhooks/1/token":     render.Discord,
		"https://hooks.slack.com/services/T0/B0/token": render.Slack,
		"http://localhost:3000/hook":                   render.Events,
	} {
		forward, _ := url.Parse(typed)
		o := Options{Forward: forward}
		if got := o.Format(); got != want {
			t.Errorf("%s gets %s, want %s", typed, got, want)
		}
		if o.Request.Body = new("event"); o.Format() != render.Custom {
			t.Errorf("%s with a body gets %s", typed, o.Format())
		}
	}
}
