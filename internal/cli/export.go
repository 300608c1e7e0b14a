package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/subsfile"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:        "export",
		Usage:       "print your subscriptions and sets as a file for apply, without secrets",
		Description: "Example:\n  hookd export > hookd.yaml",
		Flags:       clientFlags(),
		Action:      withClient(export),
	}
}

func export(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	waitOnLimits(cmd, api)
	file, err := subsfile.Export(ctx, api)
	if err != nil {
		return err
	}
	if file.Others > 0 {
		note(cmd, "This leaves out %s of other owners. `hookd backup` has everyone's.", display.Count(file.Others, "subscription"))
	}
	if file.HasHidden {
		note(cmd, "*** stands for a secret, which apply keeps as it is on this server. For another, write ${VAR} in place of each such value.")
	}
	if cmd.Bool("json") {
		encoded, err := file.JSON()
		if err != nil {
			return err
		}
		return display.JSON(cmd.Writer, encoded)
	}
	text, err := file.YAML()
	if err == nil {
		_, err = cmd.Writer.Write(text)
	}
	return err
}
