package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/demo"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "watch hookd work on a simulated network, with no settings",
		Description: `Starts a simulated network, the real service and a receiver, and prints each event once its
webhook's signature is checked. It needs no internet, and leaves nothing behind.

Examples:
  hookd demo
  hookd demo --count 10 --json`,
		Flags: slices.Concat(feedFlags(), []cli.Flag{
			stringFlag("listen", "`ADDRESS` of the API and the dashboard (default: a free port on this machine)"),
		}, logFlags("error")),
		Action: runDemo,
	}
}

func runDemo(ctx context.Context, cmd *cli.Command) error {
	r := &flagReader{cmd: cmd}
	o := demo.Options{
		Count: readOr(r, "count", aboveZero(parseCount), 0), Listen: readOr(r, "listen", parseAddress, anyLocalPort),
		Version: cmd.Root().Version, Feed: feed(cmd), Notes: cmd.ErrWriter, Log: readLogger(r),
	}
	if err := r.err(); err != nil {
		return err
	}
	return demo.Run(ctx, o)
}
