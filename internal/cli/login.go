package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/wire"
)

func loginCommand() *cli.Command {
	return &cli.Command{
		Name:      "login",
		Usage:     "sign in to a hookd as an account, and save an API key",
		ArgsUsage: "HANDLE",
		Description: `Asks for an app password, or reads it from stdin. The password goes only to the account's own PDS.
Only the API key is saved, and later commands use it.

Examples:
  hookd login alice.example --url https://hooks.example
  hookd login bot.example --url https://hooks.example --name deploy --print-key < password.txt`,
		Flags: slices.Concat([]cli.Flag{
			urlFlag(),
			&cli.StringFlag{Name: "name", Value: "hookd login", Usage: "`NAME` of the key"},
			boolFlag("print-key", "print the key and save nothing"),
			envFlag("service-did", "", "`DID` that the server should have (default: the did:web of --url)"),
		}, identityFlags()),
		Action: login,
	}
}

func login(ctx context.Context, cmd *cli.Command) error {
	r := &flagReader{cmd: cmd}
	policy := readGuard(r)
	lookups := identity.Options{
		PLC: read(r, "plc", syntax.ServerURL), HandleResolver: readOr(r, "handle-resolver", syntax.ServerURL, ""), Guarded: policy.Client(),
	}
	if err := r.err(); err != nil {
		return err
	}
	account, err := syntax.Account(cmd.Args().First())
	if err != nil {
		return usageErrorf(cmd, "HANDLE: %v", err)
	}
	d, err := findServer(cmd)
	if err != nil {
		return err
	}
	audience, err := findAudience(ctx, cmd, d)
	if err != nil {
		return err
	}
	did, pds, err := findPDS(ctx, account, lookups, policy)
	if err != nil {
		return err
	}
	password, err := askPassword(ctx, cmd, fmt.Sprintf("App password of %s at %s: ", account, pds.URL))
	if err != nil {
		return err
	}
	jwt, err := client.ServiceAuth(ctx, pds, did, password, audience, "dev.hookd.createKey")
	if err != nil {
		return explainPDS(err, pds.URL)
	}
	key, err := (&client.Client{URL: d.url, Token: jwt}).CreateKey(ctx, cmd.String("name"))
	if err != nil {
		return fmt.Errorf("get an API key from %s: %w", d.url, err)
	}
	if cmd.Bool("print-key") {
		return display.Line(cmd.Writer, "%s", key.Key)
	}
	return saveLogin(ctx, cmd, d, account, key)
}

// findAudience asks the server for its DID, and checks the answer. A remote server that claimed the DID of
// another hookd would otherwise receive a token with which it could make a key there.
func findAudience(ctx context.Context, cmd *cli.Command, d destination) (string, error) {
	claimed, err := (&client.Client{URL: d.url}).ServiceDID(ctx)
	if err != nil {
		return "", withAdvice(err)
	}
	return claimed, checkAudience(claimed, strings.TrimSuffix(cmd.String("service-did"), "#hookd"), d)
}

func checkAudience(claimed, expected string, d destination) error {
	switch {
	case expected != "" && claimed != expected:
		return fmt.Errorf("%s says that it is %s, not %s; check --url and --service-did", d.url, claimed, expected)
	case expected != "" || d.local || claimed == webDID(d.url):
		return nil
	}
	return fmt.Errorf("%s says that it is %s, which is not the DID of that URL; have its operator set --public-url, "+
		"or if you know that DID to be this server's, add --service-did %s", d.url, claimed, claimed)
}

func webDID(serverURL string) string {
	u, err := url.Parse(serverURL)
	if err != nil {
		return ""
	}
	return "did:web:" + url.QueryEscape(strings.TrimSuffix(u.Host, ":443"))
}

func findPDS(ctx context.Context, account string, lookups identity.Options, policy guard.Policy) (did string, pds client.Client, err error) {
	resolver := identity.New(lookups)
	defer resolver.Close()
	if did, err = resolver.Account(ctx, account); err != nil {
		return "", pds, fmt.Errorf("%w (check the spelling, or give the account's DID)", err)
	}
	id, err := resolver.Resolve(ctx, did, true)
	if err != nil {
		return "", pds, fmt.Errorf("look up %s: %w (check the DID and --plc)", did, err)
	}
	if id.PDS == "" {
		return "", pds, fmt.Errorf("the DID document of %s names no PDS; sign in with another account, or use --token", account)
	}
	if pds.URL, err = syntax.ServerURL(id.PDS); err == nil {
		err = policy.CheckURL(pds.URL)
	}
	if err != nil {
		return "", pds, fmt.Errorf("the PDS of %s: %w", account, err)
	}
	pds.HTTP = lookups.Guarded
	return did, pds, nil
}

func explainPDS(err error, pds string) error {
	refusal, ok := errors.AsType[*client.Refusal](err)
	switch {
	case !ok:
		return fmt.Errorf("sign in to the account's PDS: %w; try again later", err)
	case refusal.Name == "AuthFactorTokenRequired":
		return fmt.Errorf("%s wants a second factor for that password; use an app password, from the account's settings", pds)
	case refusal.Name == "AuthenticationRequired" && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%s refused the password: %w; make an app password in the account's settings, and try again", pds, err)
	}
	return fmt.Errorf("%s refused: %w", pds, err)
}

// saveLogin saves the key. It revokes the key that it replaces, or the new one if saving fails, because
// an account may have only a limited number.
func saveLogin(ctx context.Context, cmd *cli.Command, d destination, account string, key wire.Key) error {
	saved := savedLogin{URL: d.url, KeyID: key.ID, Key: key.Key}
	path, err := prepareConfig(loginFile)
	if err == nil {
		err = writePrivate(path, os.Rename, func(w io.Writer) error { return json.NewEncoder(w).Encode(saved) })
	}
	if err != nil {
		_ = saved.revoke(ctx)
		return fmt.Errorf("%w (--print-key saves nothing)", err)
	}
	if d.login.Key != "" {
		_ = d.login.revoke(ctx) // It may have been revoked already.
	}
	note(cmd, "Logged in to %s as %s. The API key is in %s.", d.url, account, path)
	return nil
}
