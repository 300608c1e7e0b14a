package cli

import (
	"context"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

// recordCommands list what has happened to a subscription.
func recordCommands() []*cli.Command {
	return []*cli.Command{
		recordCommand("events", "list kept events, newest first", "events",
			client.Subscription.Events, display.Events, "No events are kept. `hookd subs show` says whether its upstreams are connected."),
		recordCommand("attempts", "list requests to the receiver, newest first", "attempts",
			client.Subscription.Attempts, display.Attempts, "No request has been made yet. `hookd subs test` sends one."),
		recordCommand("dead-letters", "list the events that the receiver would not take, oldest first", "deadLetters",
			client.Subscription.DeadLetters, display.DeadLetters, "There are no dead letters."),
	}
}

func recordCommand[T any](name, usage, field string,
	fetch func(client.Subscription, context.Context, int) ([]T, error), readable func(io.Writer, []T) error, ifNone string,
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
			err = showList(cmd, field, items, readable, ifNone)
			if len(items) == limit && limit > 0 && !cmd.IsSet("limit") {
				note(cmd, "There may be more than these %d. --limit 0 lists all.", limit)
			}
			return err
		}),
	}
}
