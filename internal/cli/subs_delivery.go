package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
)

func deliveryCommands() []*cli.Command {
	return []*cli.Command{{
		Name:        "test",
		Usage:       "send a ping or a test message now, and show the receiver's answer",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Exits 1 unless the receiver accepts it.\n\nExample:\n  hookd subs test my-bot",
		Action:      withSubscription(testSubscription),
	}, {
		Name:        "pause",
		Usage:       "hold deliveries; events queue meanwhile",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Example:\n  hookd subs pause my-bot",
		Action:      withSubscription(changeState(client.Subscription.Pause)),
	}, {
		Name:        "resume",
		Usage:       "deliver again, and retry at once",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Also revives a disabled subscription, and repeats an unconfirmed one's challenge.\n\nExample:\n  hookd subs resume my-bot",
		Action:      withSubscription(changeState(client.Subscription.Resume)),
	}, {
		Name:        "replay",
		Usage:       "send kept events again",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Examples:\n  hookd subs replay my-bot --since 2h\n  hookd subs replay my-bot --since 2026-01-02T15:04:05Z",
		Flags:       []cli.Flag{stringFlag("since", "from this `TIME` or age (required)")},
		Action:      withSubscription(replay),
	}, {
		Name:        "redrive",
		Usage:       "queue the dead letters again",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Example:\n  hookd subs redrive my-bot",
		Action:      withSubscription(redrive),
	}, {
		Name:        "purge",
		Usage:       "drop what is queued, for good",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "The receiver gets a gap in its place. Delivered events and dead letters are kept.\n\nExample:\n  hookd subs purge my-bot",
		Action:      withSubscription(purge),
	}, {
		Name:        "rotate-secret",
		Usage:       "replace the signing secret, and print the new one",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Examples:\n  hookd subs rotate-secret my-bot\n  hookd subs rotate-secret my-bot --grace 0",
		Flags: []cli.Flag{
			stringFlag("grace", "the old secret also signs for this `DURATION` (default: 24h)"),
			stringFlag("secret", "the new `SECRET`, whsec_... (default: generated)"),
			boolFlag("yes", "in a terminal, do not ask before ending an earlier rotation's grace"),
		},
		Action: withSubscription(rotateSecret),
	}}
}

func testSubscription(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	attempt, err := ref.Test(ctx)
	if err != nil {
		return err
	}
	if err := show(cmd, attempt, display.Attempt); err != nil || attempt.OK {
		return err
	}
	sub, err := ref.Get(ctx)
	switch status := attempt.Status; {
	case err != nil:
		return err
	case attempt.WebhookID == "":
		return errors.New("no request was made")
	case status == 0:
		return errors.New("the receiver did not answer; check that it is running, and that hookd's machine can reach its URL")
	case isChat(render.Format(sub.Format)):
		return errors.New("the message was not posted; check that the webhook still exists, and that its URL was copied whole")
	case sub.Format == string(render.Custom):
		return errors.New("the receiver did not accept the request; check its URL, and that --body makes what it expects")
	case status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden:
		return errors.New("the receiver refused the ping; check that it has this subscription's secret, and verifies the raw body")
	}
	return errors.New("the receiver did not accept the ping; check that its URL takes a POST, and read its log")
}

func changeState(change func(client.Subscription, context.Context) (wire.Subscription, error)) subscriptionAction {
	return func(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
		sub, err := change(ref, ctx)
		if err != nil {
			return err
		}
		return showSaved(cmd, sub)
	}
}

func replay(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	if !cmd.IsSet("since") {
		return usageErrorf(cmd, "say how far back to go, such as --since 2h")
	}
	r := &flagReader{cmd: cmd}
	since := read(r, "since", sinceNow)
	if err := r.err(); err != nil {
		return err
	}
	requeued, err := ref.Replay(ctx, since)
	if err != nil {
		return err
	}
	if requeued.Queued > 0 {
		note(cmd, "The events keep their ids, so a receiver that drops repeated ids will drop those that it has had.")
	}
	return showRequeued(ctx, cmd, ref, requeued)
}

func redrive(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	requeued, err := ref.Redrive(ctx)
	if err != nil {
		return err
	}
	return showRequeued(ctx, cmd, ref, requeued)
}

func showRequeued(ctx context.Context, cmd *cli.Command, ref client.Subscription, requeued wire.Requeued) error {
	err := show(cmd, requeued, func(w io.Writer, r wire.Requeued) error {
		return display.Line(w, "Queued %s again.", display.Count(r.Queued, "event"))
	})
	sub, _ := ref.Get(ctx) // It is only for a remark.
	noteIfAny(cmd, stateAdvice(sub))
	return err
}

func purge(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	purged, err := ref.Purge(ctx)
	if err != nil {
		return err
	}
	err = show(cmd, purged, func(w io.Writer, p wire.Purged) error {
		return display.Line(w, "Dropped %s.", display.Count(p.Dropped, "event"))
	})
	if purged.Dropped > 0 {
		note(cmd, "The receiver gets a gap in their place.")
	}
	if sub, _ := ref.Get(ctx); isBackfilling(sub) { // It is only for a remark.
		note(cmd, "The backfill goes on, and queues more. `hookd subs update %s --backfill=false` ends it.", sub.ID)
	}
	return err
}

func rotateSecret(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	r := &flagReader{cmd: cmd}
	request := wire.RotateRequest{Secret: readIfSet(r, "secret", nonEmpty)}
	old := "also signs for a day"
	if grace := readIfSet(r, "grace", parseDuration); grace != nil {
		request.GraceSeconds = new(int(math.Ceil(grace.Seconds())))
		old = fmt.Sprint("also signs for ", *grace)
		if *grace == 0 {
			old = "no longer signs"
		}
	}
	if err := r.err(); err != nil {
		return err
	}
	before, _ := ref.Get(ctx) // If this call fails, the next says why.
	if !before.OldSecretUntil.IsZero() {
		note(cmd, "This ends the grace of an earlier rotation, which was to last until %s. A receiver that still has the secret from before that one will refuse every request.",
			before.OldSecretUntil.Local().Format(time.DateTime))
		if !cmd.Bool("yes") && !confirm(ctx, cmd) {
			return errors.New("the secret was not rotated")
		}
	}
	sub, err := ref.RotateSecret(ctx, request)
	if err != nil {
		return err
	}
	note(cmd, "Give the new secret to the receiver. The old one %s.", old)
	return show(cmd, sub, func(w io.Writer, sub wire.Subscription) error { return display.Line(w, "%s", sub.Secret) })
}
