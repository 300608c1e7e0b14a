package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "show upstreams, lag, rates, subscriptions by state, a cluster's nodes, disk and rejections",
		Description: "Examples:\n  hookd status\n  hookd status --url https://hooks.example --json",
		Flags:       clientFlags(),
		Action: withClient(func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			status, err := api.Status(ctx)
			if err != nil {
				return err
			}
			return show(cmd, status, display.Status)
		}),
	}
}
