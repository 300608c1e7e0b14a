package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "save a consistent copy of a running hookd's database",
		ArgsUsage: "FILE",
		Description: `Needs the admin token. The copy holds every signing secret, so only you can read it.
To restore it, stop hookd and put it in the --data folder as hookd.db. A FILE of - is stdout.

Examples:
  hookd backup hookd-backup.db
  hookd backup - | gzip > hookd-backup.db.gz`,
		Flags:  append(connectionFlags(), boolFlag("force", "replace FILE if it exists")),
		Action: withClient(backup),
	}
}

func backup(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	var size int64
	download := func(w io.Writer) (err error) {
		size, err = api.Backup(ctx, w)
		return withAdviceOn(err, http.StatusForbidden, "give the admin token as --token, or the server's folder as --data")
	}
	path := cmd.Args().First()
	if path == "-" {
		if isTerminal(os.Stdout) {
			return usageErrorf(cmd, "a database is not for a terminal; name a file, or pipe it")
		}
		return download(cmd.Writer)
	}
	switch existing, err := os.Lstat(path); {
	case err != nil:
	case !existing.Mode().IsRegular():
		return fmt.Errorf("%s is a folder, link or device; name a file, or - for stdout", path)
	case !cmd.Bool("force"):
		return fmt.Errorf("%s exists; name another file, or add --force to replace it", path)
	}
	if err := writePrivate(path, os.Rename, download); err != nil {
		return err
	}
	note(cmd, "Saved %s to %s.", display.Size(size), path)
	return nil
}
