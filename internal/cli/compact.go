package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/state"
)

func compactCommand() *cli.Command {
	return &cli.Command{
		Name:  "compact",
		Usage: "shrink a stopped hookd's database file",
		Description: `A running hookd reuses its file's free space, but never gives it back. This does, and needs room for a copy.

Example:
  hookd compact --data /var/lib/hookd`,
		Flags: []cli.Flag{envFlag("data", defaultData, "`FOLDER` of the database")},
		Action: func(_ context.Context, cmd *cli.Command) error {
			before, after, err := state.Compact(cmd.String("data"))
			if err != nil {
				return err
			}
			return display.Line(cmd.Writer, "Compacted from %s to %s.", display.Size(before), display.Size(after))
		},
	}
}
