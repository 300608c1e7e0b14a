package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

// activityCommands list what has happened to a subscription.
func activityCommands() []*cli.Command {
	events := activityCommand("events", "list kept events, newest first, and whether each is queued, delivered or dead", "events",
		client.Subscription.Events, display.Events, "No events are kept. `hookd subs show` says whether its upstreams are connected.")
	events.Description += "\n  hookd subs events my-bot --attempt msg_3mb2x7kq4s222 --json"
	events.Flags = append(events.Flags, stringFlag("attempt", "list all that was sent in the request with this `WEBHOOK_ID`"))
	listKept := events.Action
	events.Action = func(ctx context.Context, cmd *cli.Command) error {
		if cmd.IsSet("attempt") {
			return withSubscription(listEventsOfAttempt)(ctx, cmd)
		}
		return listKept(ctx, cmd)
	}
	attempts := activityCommand("attempts", "list requests to the receiver, newest first", "attempts", client.Subscription.Attempts,
		func(w io.Writer, attempts []wire.Attempt, _ display.Handles) error {
			return display.Attempts(w, attempts)
		},
		"No request has been made yet. `hookd subs test` sends one.")
	attempts.Description = "`hookd subs events --attempt` lists what one of them held.\n\n" + attempts.Description
	return []*cli.Command{events, attempts,
		activityCommand("dead-letters", "list the events that the receiver would not take, oldest first", "deadLetters",
			client.Subscription.DeadLetters, display.DeadLetters, "There are no dead letters."),
	}
}

func activityCommand[T any](name, usage, field string,
	fetch func(client.Subscription, context.Context, int) ([]T, error), readable func(io.Writer, []T, display.Handles) error, ifNone string,
) *cli.Command {
	return &cli.Command{
		Name:        name,
		Usage:       usage,
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Examples:\n  hookd subs " + name + " my-bot\n  hookd subs " + name + " my-bot --limit 0 --json",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "limit", Value: "20", Usage: "list at most `N`; 0 is all"}},
		Action: withSubscription(func(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
			r := &flagReader{cmd: cmd}
			limit := read(r, "limit", parseCount)
			if err := r.err(); err != nil {
				return err
			}
			items, err := fetch(ref, ctx, limit)
			if err != nil {
				return err
			}
			err = showList(cmd, field, items, func(w io.Writer, items []T) error { return readable(w, items, ref.Handles) }, ifNone)
			if len(items) == limit && limit > 0 && !cmd.IsSet("limit") {
				note(cmd, "There may be more than these %d. --limit 0 lists all.", limit)
			}
			return err
		}),
	}
}

func listEventsOfAttempt(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	r := &flagReader{cmd: cmd}
	id := read(r, "attempt", nonEmpty)
	if cmd.IsSet("limit") {
		r.addProblem("limit", errors.New("--attempt lists all of a request's events; leave out one of them"))
	}
	if err := r.err(); err != nil {
		return err
	}
	attempts, err := ref.Attempts(ctx, 0)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(attempts, func(a wire.Attempt) bool { return a.WebhookID == id })
	if i < 0 {
		return fmt.Errorf("none of the last %s has that webhook id; `hookd subs attempts` lists them", display.Count(len(attempts), "request"))
	}
	events, err := ref.EventsByID(ctx, attempts[i].EventIDs)
	if err != nil {
		return err
	}
	if missing := attempts[i].Events - len(events); missing > 0 {
		note(cmd, "%s of that request can no longer be shown.", display.Count(missing, "event"))
	}
	return showList(cmd, "events", events, func(w io.Writer, events []json.RawMessage) error { return display.Events(w, events, ref.Handles) },
		"There are no events to list.")
}
