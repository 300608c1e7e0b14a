package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/urfave/cli/v3"

	"time"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/server"
)

func urlFlag() cli.Flag {
	return envFlag("url", "", "`URL` of hookd (default: the saved login's, else this machine's)")
}

// connectionFlags say which hookd a client command calls, and as whom.
func connectionFlags() []cli.Flag {
	return []cli.Flag{
		urlFlag(),
		envFlag("token", "", "API key or admin `TOKEN` (default: the saved login's, else the one in --data)"),
		stringFlag("data", "act as admin of this machine's hookd, whose data is in `FOLDER`, even if logged in"),
	}
}

func clientFlags() []cli.Flag {
	return append(connectionFlags(), boolFlag("json", "print JSON"))
}

// A destination is the hookd that a command calls.
type destination struct {
	url   string
	local bool       // whether it runs on this machine
	login savedLogin // zero unless the saved login is for this server
}

func findServer(cmd *cli.Command) (d destination, err error) {
	r := &flagReader{cmd: cmd}
	d.url = readOr(r, "url", syntax.ServerURL, "")
	if err := r.err(); err != nil {
		return d, err
	}
	if !cmd.IsSet("data") && (d.url == "" || cmd.String("token") == "") {
		if d.login, err = loadLogin(); err != nil {
			return d, err
		}
	}
	d.url = cmp.Or(d.url, d.login.URL)
	if d.url != d.login.URL {
		d.login = savedLogin{} // A key is sent only to the server that made it.
	}
	d.local = d.url == "" || isLoopback(d.url)
	if d.url == "" {
		d.url, err = localURL(cmp.Or(variable("HOOKD_LISTEN").value(), defaultListen))
	}
	return d, err
}

// localURL is where a hookd that listens on an address is reached from its own machine.
func localURL(listen string) (string, error) {
	address, err := parseAddress(listen)
	if err != nil {
		return "", fmt.Errorf("HOOKD_LISTEN: %w", err)
	}
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

func isLoopback(serverURL string) bool {
	u, err := url.Parse(serverURL)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// credential chooses the token to send. This machine's admin token is never sent to another machine.
func (d destination) credential(cmd *cli.Command) (string, error) {
	if token := cmp.Or(cmd.String("token"), d.login.Key); token != "" {
		return token, nil
	}
	advice := fmt.Sprintf("run `hookd login HANDLE --url %s`, or give --token", d.url)
	if !d.local {
		return "", fmt.Errorf("there is no credential for %s: %s", d.url, advice)
	}
	if token := variable("HOOKD_ADMIN_TOKEN").value(); token != "" {
		return token, nil
	}
	token, err := os.ReadFile(server.AdminTokenPath(cmp.Or(cmd.String("data"), variable("HOOKD_DATA").value(), defaultData)))
	if err != nil {
		return "", fmt.Errorf("there is no saved login, and no admin token (%w): name the server's folder with --data, %s", err, advice)
	}
	return strings.TrimSpace(string(token)), nil
}

// withClient makes the action of a command that calls the API.
func withClient(action func(context.Context, *cli.Command, *client.Client) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		d, err := findServer(cmd)
		if err != nil {
			return err
		}
		token, err := d.credential(cmd)
		if err != nil {
			return err
		}
		if strings.ContainsFunc(token, unicode.IsControl) {
			return usageErrorf(cmd, "the token holds a line break or another control character; copy it again")
		}
		return withAdvice(action(ctx, cmd, &client.Client{URL: d.url, Token: token}))
	}
}

// withAdvice adds what to do next to the failures that any call can meet.
func withAdvice(err error) error {
	switch {
	case errors.Is(err, client.ErrUnreachable):
		return fmt.Errorf("%w; start it with `hookd serve`, or say where it is with --url", err)
	case errors.Is(err, client.ErrForeign):
		return fmt.Errorf("%w; check that --url is hookd's own address, and that hookd is up", err)
	}
	return withAdviceOn(err, http.StatusUnauthorized, "check --token or --data, or run `hookd login`")
}

// withAdviceOn adds the advice if err is a refusal with this status.
func withAdviceOn(err error, status int, advice string) error {
	if client.StatusOf(err) == status {
		return fmt.Errorf("%w (%s)", err, advice)
	}
	return err
}

// waitOnLimits is for a command that makes more calls than a guest may in a minute.
func waitOnLimits(cmd *cli.Command, api *client.Client) {
	told := false
	api.OnLimit = func(time.Duration) {
		if !told {
			note(cmd, "The server limits the rate of your calls, so this takes longer.")
		}
		told = true
	}
}
