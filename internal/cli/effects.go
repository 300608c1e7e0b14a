package cli

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v3"

	"context"
	"slices"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/subsfile"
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
func noteEffects(cmd *cli.Command, before, after wire.Subscription, newSecret bool) {
	if before.ID != after.ID {
		return
	}
	if before.URL != after.URL {
		noteIfAny(cmd, backlogEffect(before))
	}
	if before.Backfill != nil && after.Backfill != nil && *before.Backfill != *after.Backfill {
		note(cmd, "%s", backfillEffect)
	}
	if newSecret {
		note(cmd, "%s", secretEffect)
	}
}

// changesSecret asks the server, because a deploy script gives the same secret each time, and no answer shows it.
func changesSecret(ctx context.Context, api *client.Client, put client.Request) bool {
	if put.Secret == nil {
		return false
	}
	check, _ := api.CheckSubscription(ctx, *put.Name, put) // If this call fails, the put says why.
	return slices.Contains(check.Changes, "secret")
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

// effectsOf says what a step does besides the obvious, and why its subscription is not being delivered to, if it is not.
func effectsOf(step subsfile.Step) (effects []string) {
	sub := cmp.Or(step.After, step.Before)
	switch {
	case sub == nil:
		return nil
	case step.Action == subsfile.Delete && sub.Stats.Queued > 0:
		return []string{fmt.Sprintf("What was queued for it goes too: %s.", display.Count(sub.Stats.Queued, "event"))}
	case step.Action == subsfile.Delete:
		return nil
	}
	moved := slices.Contains(step.Fields, "url")
	if moved && step.Before != nil {
		effects = append(effects, backlogEffect(*step.Before))
	}
	if slices.Contains(step.Fields, "backfill") && (step.After == nil || sub.Backfill != nil) {
		effects = append(effects, backfillEffect)
	}
	if slices.Contains(step.Fields, "secret") {
		effects = append(effects, secretEffect)
	}
	if step.After != nil || !moved || sub.State != wire.Disabled { // A new URL revives it.
		effects = append(effects, stateAdvice(*sub))
	}
	return slices.DeleteFunc(effects, func(effect string) bool { return effect == "" })
}
