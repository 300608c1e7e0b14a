package cli

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

// This file has the remarks that tell what a change does besides the obvious. Each is "" if there is nothing to tell.

const (
	backfillEffect = "A changed backfill sends its history from the start."
	secretEffect   = "The old secret stops signing at once. `hookd subs rotate-secret` gives it a grace."
)

func noteIfAny(cmd *cli.Command, remark string) {
	if remark != "" {
		note(cmd, "%s", remark)
	}
}

// noteEffects compares a subscription with what it was before a change.
func noteEffects(cmd *cli.Command, before, after wire.Subscription) {
	if before.ID != after.ID {
		return
	}
	if before.URL != after.URL {
		noteIfAny(cmd, backlogEffect(before))
	}
	if before.Backfill != nil && after.Backfill != nil && *before.Backfill != *after.Backfill {
		note(cmd, "%s", backfillEffect)
	}
}

// backlogEffect takes a subscription as it was before its URL changed.
func backlogEffect(sub wire.Subscription) string {
	if sub.Stats.Queued == 0 {
		return ""
	}
	return fmt.Sprintf("The new URL gets the backlog of %s. `hookd subs purge %s` drops it.", display.Count(sub.Stats.Queued, "event"), sub.ID)
}

// stateAdvice says why nothing is being sent, since a change of settings does not change the state.
func stateAdvice(sub wire.Subscription) string {
	switch sub.State {
	case wire.Unconfirmed:
		return fmt.Sprintf("Nothing is sent until the receiver answers a challenge. Once it can, run `hookd subs resume %s`.", sub.ID)
	case wire.Disabled:
		return fmt.Sprintf("It is disabled, so nothing is sent: %s. Once the receiver works, run `hookd subs resume %s`.", cmp.Or(sub.StateReason, "it failed"), sub.ID)
	case wire.Paused:
		return fmt.Sprintf("It is paused, so events queue until `hookd subs resume %s`.", sub.ID)
	}
	return ""
}
