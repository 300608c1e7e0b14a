package cli

import (
	"context"
	"net/http"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

const healthTimeout = 5 * time.Second

func healthCommand() *cli.Command {
	return &cli.Command{
		Name:        "health",
		Usage:       "exit 0 if hookd is up, for health checks",
		Description: "Needs no credential.\n\nExamples:\n  hookd health\n  hookd health --ready --url https://hooks.example",
		Flags:       []cli.Flag{urlFlag(), boolFlag("ready", "also require that the upstream is connected")},
		Action:      checkHealth,
	}
}

func checkHealth(ctx context.Context, cmd *cli.Command) error {
	d, err := findServer(cmd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	api := &client.Client{URL: d.url}
	probe := api.Healthy
	if cmd.Bool("ready") {
		probe = api.Ready
	}
	if err := probe(ctx); err != nil {
		return withAdvice(withAdviceOn(err, http.StatusServiceUnavailable, "see `hookd status`"))
	}
	return display.Line(cmd.Writer, "ok")
}
