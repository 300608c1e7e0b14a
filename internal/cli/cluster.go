package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/server"
)

func natsFlags() []cli.Flag {
	return []cli.Flag{
		envFlag("nats", "", "`URLS` of the NATS servers of a cluster, with commas between them"),
		envFlag("nats-creds", "", "NATS credentials `FILE`"),
		envFlag("nats-replicas", "1", "NATS keeps `N` copies of everything"),
		envFlag("nats-prefix", "hookd", "`NAME` that keeps this cluster apart from others on the same NATS"),
	}
}

func readNATS(r *flagReader, c *server.Config) {
	c.NATS, c.NATSCreds, c.NATSPrefix = r.cmd.String("nats"), r.cmd.String("nats-creds"), r.cmd.String("nats-prefix")
	c.NATSReplicas = read(r, "nats-replicas", aboveZero(parseCount))
	for _, name := range []string{"nats-creds", "nats-replicas", "nats-prefix"} {
		if c.NATS == "" && r.cmd.IsSet(name) { // It would otherwise run alone, beside the cluster that was meant.
			r.problems = append(r.problems, "--"+name+" needs --nats")
		}
	}
}

func migrateCommand() *cli.Command {
	return &cli.Command{
		Name:  "migrate",
		Usage: "move a stopped hookd's database into an empty cluster",
		Description: `Moves subscriptions, queues, keys and all the rest, and leaves the file as it was. It needs room for a copy in
the folder for temporary files. To move back out, use hookd backup.

Example:
  hookd migrate --data /var/lib/hookd --nats nats://nats.internal:4222 --nats-replicas 3`,
		Flags:  append([]cli.Flag{envFlag("data", defaultData, "`FOLDER` of the database")}, natsFlags()...),
		Action: migrate,
	}
}

func migrate(ctx context.Context, cmd *cli.Command) error {
	r := &flagReader{cmd: cmd}
	c := server.Config{Data: read(r, "data", nonEmpty)}
	if readNATS(r, &c); c.NATS == "" {
		return usageErrorf(cmd, "--nats is missing")
	}
	if err := r.err(); err != nil {
		return err
	}
	queued, err := server.Migrate(ctx, c)
	if err != nil {
		return err
	}
	return display.Line(cmd.Writer, "Moved the database in, with %d queued events. Do not start the single hookd again, or everything is sent twice.", queued)
}
