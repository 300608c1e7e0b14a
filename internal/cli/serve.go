package cli

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/server"
)

const (
	defaultListen = "127.0.0.1:8080"
	defaultData   = "./hookd-data"
	anyLocalPort  = "127.0.0.1:0"
)

func serveCommand() *cli.Command {
	labeler := defaultLabelerFlag() // Its older name still works.
	labeler.Aliases = []string{"labeler"}
	labeler.Sources.Append(variableFor("labeler"))
	return &cli.Command{
		Name:  "serve",
		Usage: "run the service",
		Description: `Reads the firehose, and serves the API and the dashboard. SIGINT or SIGTERM stops it cleanly.

Examples:
  hookd serve
  hookd serve --listen :8080 --public-url https://hooks.example --allow alice.example,bob.example
  hookd serve --alert-url https://discord.com/api/webhooks/ID/TOKEN
  hookd serve --retention 7d --max-disk 5GiB --log-format json`,
		Flags: slices.Concat([]cli.Flag{
			envFlag("listen", defaultListen, "`ADDRESS` of the API and the dashboard"),
			envFlag("data", defaultData, "`FOLDER` of the database, created if missing"),
			envFlag("public-url", "", "`URL` at which others reach hookd (default: from FLY_APP_NAME, else http://localhost:PORT)"),
			envFlag("service-did", "", "`DID` that service-auth tokens must name (default: the did:web of --public-url)"),
			envListFlag("allow", "`ACCOUNT` that may register; * also admits anyone, as a guest"),
			envFlag("admin-token", "", "`TOKEN` that may do anything (default: generated, and kept in --data)"),
			envFlag("subscriptions", "", "YAML or JSON `FILE` of subscriptions and sets to apply at start, as the admin"),
			&cli.BoolFlag{Name: "accept-handle-changes", Sources: variableFor("accept-handle-changes"), Usage: "follow a handle in that file that now leads to another account"},
			envFlag("retention", "72h", "`DURATION` for which events are kept for retry and replay"),
			envFlag("max-disk", "1GiB", "`SIZE` that the database may reach"),
			envFlag("verify", "matched", "`WHICH` commits to verify: matched, or all"),
			labeler,
			envFlag("alert-url", "", "`URL` to tell when the server or any subscription is in trouble; it may be Discord's or Slack's"),
			envFlag("alert-after", "5m", "`DURATION` for which a failure must last before it is told"),
			envFlag("alert-secret", "", "`SECRET` that signs the requests to --alert-url, whsec_... (default: generated, and kept in --data)"),
		}, upstreamFlags(), []cli.Flag{
			envFlag("guest-subscriptions", "10", "a guest may have `N` subscriptions"),
			envFlag("guest-accounts", "1000", "a guest may name `N` accounts"),
			envFlag("guest-labelers", "3", "a guest may name `N` labelers"),
			envFlag("guest-event-rate", "10", "a guest is sent `N` events a second, sustained"),
			envFlag("guest-call-rate", "60", "a guest may make `N` API calls a minute"),
			envFlag("metrics-listen", "", "`ADDRESS` for Prometheus metrics and pprof (default: off)"),
		}, natsFlags(), logFlags("info")),
		Action: serve,
	}
}

func serve(ctx context.Context, cmd *cli.Command) error {
	config, err := serveConfig(cmd)
	if err != nil {
		return err
	}
	config.Cores = setUpCores()
	if cmd.String("subscriptions") != "" {
		return serveWithFile(ctx, cmd, config)
	}
	service, err := startServer(ctx, config)
	if err != nil {
		return err
	}
	return service.Wait()
}

func serveConfig(cmd *cli.Command) (server.Config, error) {
	r := &flagReader{cmd: cmd}
	c := readUpstreams(r)
	c.Listen = read(r, "listen", parseAddress)
	c.Data = read(r, "data", nonEmpty)
	c.PublicURL = cmd.String("public-url")
	c.ServiceDID = cmd.String("service-did")
	c.FlyApp = os.Getenv("FLY_APP_NAME")
	c.Allow = splitList(cmd, "allow")
	c.AdminToken = cmd.String("admin-token")
	c.Retention = read(r, "retention", aboveZero(parseDuration))
	c.MaxDisk = read(r, "max-disk", aboveZero(parseSize))
	c.VerifyAll = read(r, "verify", oneOf("matched", "all")) == "all"
	c.AlertURL, c.AlertSecret = cmd.String("alert-url"), cmd.String("alert-secret")
	c.AlertAfter = read(r, "alert-after", aboveZero(parseDuration))
	c.Guests = api.Quotas{
		Subscriptions:  read(r, "guest-subscriptions", aboveZero(parseCount)),
		Accounts:       read(r, "guest-accounts", aboveZero(parseCount)),
		Labelers:       read(r, "guest-labelers", aboveZero(parseCount)),
		CallsPerMinute: read(r, "guest-call-rate", aboveZero(parseCount)),
	}
	c.GuestEventsPerSecond = read(r, "guest-event-rate", aboveZero(parseRate))
	if cmd.String("metrics-listen") != "" {
		c.MetricsListen = read(r, "metrics-listen", parseAddress)
	}
	readNATS(r, &c)
	return c, r.err()
}
