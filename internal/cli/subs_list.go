package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name:      "list",
		Aliases:   []string{"ls"},
		Usage:     "list subscriptions, or those with a text in their name, URL or id",
		ArgsUsage: "[TEXT]",
		Description: `Examples:
  hookd subs list
  hookd subs list discord.com --json
  hookd subs list --state failing
  hookd subs list --sort -queued --limit 10`,
		Flags: []cli.Flag{
			stringFlag("state", "only those in this `STATE`: active, paused, disabled, unconfirmed, done or failing"),
			stringFlag("sort", "in this `ORDER`: created, name, queued or lastMatch; with - in front, most first (default: created)"),
			stringFlag("limit", "list at most `N` (default: all)"),
		},
		Action: withClient(listSubscriptions),
	}
}

func listSubscriptions(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	r := &flagReader{cmd: cmd}
	search := client.Search{
		Text: cmd.Args().First(), State: readOr(r, "state", nonEmpty, ""), Sort: readOr(r, "sort", nonEmpty, ""), Limit: readOr(r, "limit", parseCount, 0),
	}
	if err := r.err(); err != nil {
		return err
	}
	list, err := api.Subscriptions(ctx, search)
	switch {
	case err != nil:
		return err
	case cmd.Bool("json"):
		return display.JSON(cmd.Writer, list)
	case list.Total == 0 && search.Text+search.State != "":
		note(cmd, "No subscription matches.")
		return nil
	case list.Total == 0:
		note(cmd, "There are no subscriptions. `hookd subs create --help` shows how to make one.")
		return nil
	}
	err = display.Subscriptions(cmd.Writer, list.Subscriptions)
	if shown := len(list.Subscriptions); shown < list.Total {
		note(cmd, "These are %d of %s.", shown, display.Count(list.Total, "subscription"))
	} else if shown > 1 {
		note(cmd, "%s in all.", display.Count(shown, "subscription"))
	}
	return err
}
