package cli

import (
	"context"
	"net/http"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
)

func logoutCommand() *cli.Command {
	return &cli.Command{
		Name:        "logout",
		Usage:       "revoke the saved API key, and forget it",
		Description: "Subscriptions go on as they were.\n\nExample:\n  hookd logout",
		Action:      logout,
	}
}

func logout(ctx context.Context, cmd *cli.Command) error {
	saved, err := loadLogin()
	if err != nil {
		return err
	}
	if saved.Key == "" {
		note(cmd, "There is no saved login.")
		return nil
	}
	if err := saved.revoke(ctx); err != nil && client.StatusOf(err) != http.StatusUnauthorized {
		note(cmd, "The key was not revoked: %v. Revoke it later with `hookd keys delete %s`.", err, saved.KeyID)
	}
	path, err := configPath(loginFile)
	if err == nil {
		err = os.Remove(path)
	}
	if err == nil {
		note(cmd, "Logged out of %s.", saved.URL)
	}
	return err
}
