package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
)

func keysCommand() *cli.Command {
	return &cli.Command{
		Name:        "keys",
		Usage:       "make, list and revoke API keys",
		Description: "Examples:\n  hookd keys create --name deploy\n  hookd keys list",
		Flags:       clientFlags(),
		Commands: []*cli.Command{{
			Name:  "create",
			Usage: "make a key with the admin's powers, and print it",
			Description: `Needs the admin token. For a key that acts as an account, run "hookd login HANDLE --print-key".

Example:
  hookd keys create --name deploy`,
			Flags:  []cli.Flag{stringFlag("name", "`NAME` to know it by")},
			Action: withClient(createKey),
		}, {
			Name:        "list",
			Aliases:     []string{"ls"},
			Usage:       "list keys, without their secrets",
			Description: "Example:\n  hookd keys list --json",
			Action:      withClient(listKeys),
		}, {
			Name:        "delete",
			Aliases:     []string{"rm"},
			Usage:       "revoke a key",
			ArgsUsage:   "KEY_ID",
			Description: "Example:\n  hookd keys delete key_3mb2x7kq4s222abcdefg",
			Action:      withClient(deleteKey),
		}},
	}
}

func createKey(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	key, err := api.CreateKey(ctx, cmd.String("name"))
	if err != nil {
		return withAdviceOn(err, http.StatusForbidden, "`hookd login HANDLE --print-key` makes one for your account")
	}
	err = show(cmd, key, display.Key)
	if err == nil && !cmd.Bool("json") {
		note(cmd, "The key is not shown again. Use it as HOOKD_TOKEN.")
	}
	return err
}

func listKeys(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	keys, err := api.Keys(ctx)
	if err != nil {
		return err
	}
	return showList(cmd, "keys", keys, display.Keys, "There are no API keys. `hookd login` or `hookd keys create` makes one.")
}

func deleteKey(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	id := strings.TrimSpace(cmd.Args().First())
	if strings.HasPrefix(id, "hk_") { // A key in a URL could end up in a proxy's log.
		return usageErrorf(cmd, "that is a key itself; give its id, key_..., which `hookd keys list` shows")
	}
	err := api.DeleteKey(ctx, id)
	if client.StatusOf(err) == http.StatusNotFound {
		return errors.New("you have no API key with that id; `hookd keys list` shows the ids")
	}
	if err == nil {
		note(cmd, "Revoked %s.", id)
	}
	return err
}
