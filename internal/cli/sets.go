package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

func setsCommand() *cli.Command {
	return &cli.Command{
		Name:  "sets",
		Usage: "keep sets of accounts, which filters name as set:NAME",
		Description: `Lists, starter packs, follows and labels need none of this: give them to --did-in as they are.

Examples:
  hookd sets put customers alice.example bob.example
  hookd subs create https://app.example/hook --did-in set:customers
  hookd sets add customers carol.example`,
		Flags: clientFlags(),
		Commands: []*cli.Command{{
			Name:        "put",
			Usage:       "make a set, or replace its members",
			ArgsUsage:   "NAME [ACCOUNT...]",
			Description: accountsHelp + "Examples:\n  hookd sets put customers --file customers.txt\n  hookd sets put customers --empty",
			Flags:       []cli.Flag{accountsFileFlag(), boolFlag("empty", "give it no members, and read none from stdin"), acceptHandlesFlag()},
			Action:      withSet(putSet),
		}, {
			Name:        "add",
			Usage:       "add members",
			ArgsUsage:   "NAME [ACCOUNT...]",
			Description: accountsHelp + "Example:\n  hookd sets add customers alice.example bob.example",
			Flags:       []cli.Flag{accountsFileFlag()},
			Action:      withSet(changeSet(client.Set.Add)),
		}, {
			Name:        "remove",
			Usage:       "remove members",
			ArgsUsage:   "NAME [ACCOUNT...]",
			Description: accountsHelp + "Example:\n  hookd sets remove customers bob.example",
			Flags:       []cli.Flag{accountsFileFlag()},
			Action:      withSet(changeSet(client.Set.Remove)),
		}, {
			Name:        "list",
			Aliases:     []string{"ls"},
			Usage:       "list your sets",
			Description: "Example:\n  hookd sets list --json",
			Action:      withClient(listSets),
		}, {
			Name:        "get",
			Aliases:     []string{"show"},
			Usage:       "show how many members and subscriptions a set has",
			ArgsUsage:   "NAME",
			Description: "Example:\n  hookd sets get customers",
			Action:      withSet(getSet),
		}, {
			Name:        "members",
			Usage:       "print the members' DIDs, one to a line",
			ArgsUsage:   "NAME",
			Description: "Example:\n  hookd sets members customers > customers.txt",
			Action:      withSet(listSetMembers),
		}, {
			Name:        "delete",
			Usage:       "delete a set that no subscription names",
			ArgsUsage:   "NAME",
			Description: "Example:\n  hookd sets delete customers",
			Action:      withSet(deleteSet),
		}},
	}
}

type setAction func(context.Context, *cli.Command, client.Set) error

// withSet makes the action of a command whose first argument names a set.
func withSet(action setAction) cli.ActionFunc {
	return withClient(func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
		err := action(ctx, cmd, api.Set(cmd.Args().First()))
		if client.StatusOf(err) == http.StatusNotFound {
			return errors.New("you have no set with that name; `hookd sets list` shows yours, and `hookd sets put` makes one")
		}
		return err
	})
}

func putSet(ctx context.Context, cmd *cli.Command, ref client.Set) error {
	return changeSet(func(ref client.Set, ctx context.Context, accounts []string) (wire.Set, error) {
		// No accounts is most often an unset shell variable or a failed pipe, which must not empty a set.
		if len(accounts) == 0 && !cmd.Bool("empty") {
			return wire.Set{}, usageErrorf(cmd, "no accounts were given; add --empty for a set with no members")
		}
		ref.AcceptHandleChanges = cmd.Bool("accept-handle-changes")
		return ref.Put(ctx, accounts)
	})(ctx, cmd, ref)
}

func changeSet(change func(client.Set, context.Context, []string) (wire.Set, error)) setAction {
	return func(ctx context.Context, cmd *cli.Command, ref client.Set) error {
		accounts, err := readAccounts(cmd)
		if err != nil {
			return err
		}
		set, err := change(ref, ctx, accounts)
		if err != nil {
			return err
		}
		return show(cmd, set, display.Set)
	}
}

func listSets(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	all, err := api.Sets(ctx)
	if err != nil {
		return err
	}
	return showList(cmd, "sets", all, display.Sets, "You have no sets. `hookd sets put` makes one.")
}

func getSet(ctx context.Context, cmd *cli.Command, ref client.Set) error {
	set, err := ref.Get(ctx)
	if err != nil {
		return err
	}
	return show(cmd, set, display.Set)
}

func listSetMembers(ctx context.Context, cmd *cli.Command, ref client.Set) error {
	members, err := ref.Members(ctx)
	if err != nil {
		return err
	}
	return showList(cmd, "members", members, display.Members, "The set has no members.")
}

func deleteSet(ctx context.Context, cmd *cli.Command, ref client.Set) error {
	if err := ref.Delete(ctx); err != nil {
		return err
	}
	note(cmd, "Deleted %s.", cmd.Args().First())
	return nil
}
