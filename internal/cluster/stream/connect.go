package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// minMinor is the oldest NATS 2 that is accepted.
const minMinor = 12

// MaxData is the most bytes that hookd puts in one message. NATS takes 1 MiB unless it is told otherwise.
const MaxData = 512 << 10

// A SetupError says that trying again cannot help, because something is set up wrongly.
type SetupError struct{ error }

// Setupf formats a SetupError.
func Setupf(format string, args ...any) error { return SetupError{fmt.Errorf(format, args...)} }

// IsSetupError reports whether err is or wraps a SetupError.
func IsSetupError(err error) bool { return errors.As(err, new(SetupError)) }

// Options say where NATS is.
type Options struct {
	URLs  []string
	Creds string // the path of a credentials file; may be empty
	Log   *slog.Logger
}

// A Conn is a connection to NATS, which reconnects by itself.
type Conn struct {
	*nats.Conn
	js jetstream.JetStream
}

// ParseURLs reads a list of servers with commas between them. Its errors leave out the URL, which may hold a password.
func ParseURLs(typed string) (urls []string, err error) {
	for text := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(strings.TrimRight(text, "/"))
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf("server %d is not a URL, such as nats://nats.internal:4222", len(urls)+1)
		}
		if u.Scheme != "nats" && u.Scheme != "tls" && u.Scheme != "ws" && u.Scheme != "wss" {
			return nil, fmt.Errorf("server %d must begin with nats://, tls://, ws:// or wss://", len(urls)+1)
		}
		urls = append(urls, u.String())
	}
	if urls == nil {
		return nil, errors.New("it names no server")
	}
	return urls, nil
}

// Connect tries each server once.
func Connect(o Options) (*Conn, error) {
	options := []nats.Option{
		nats.Name("hookd"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), // A silent server must be left before a lease ends.
		nats.ReconnectBufSize(-1), // A request that has failed must not be sent later.
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { o.Log.Warn("the connection to NATS is lost", "error", err) }),
		nats.ReconnectHandler(func(c *nats.Conn) { o.Log.Info("connected to NATS again", "server", c.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			o.Log.Warn("NATS reported an error", "error", err)
		}),
	}
	if o.Creds != "" {
		if _, err := os.ReadFile(o.Creds); err != nil {
			return nil, Setupf("--nats-creds: %w", err)
		}
		options = append(options, nats.UserCredentials(o.Creds))
	}
	conn, err := nats.Connect(strings.Join(o.URLs, ","), options...)
	if errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) || errors.Is(err, nats.ErrAuthRevoked) {
		return nil, Setupf("NATS refused the credentials (%w): give --nats-creds, or a user and password in --nats", err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	c := &Conn{conn, js}
	if err == nil {
		err = checkServer(conn.ConnectedServerVersion(), conn.MaxPayload())
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func checkServer(version string, maxPayload int64) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("read the version of NATS, %q: %w", version, err)
	}
	if major < 2 || major == 2 && minor < minMinor {
		return Setupf("NATS %q is too old: hookd needs 2.%d or later", version, minMinor)
	}
	if maxPayload < 2*MaxData {
		return Setupf("NATS takes messages of %d bytes: set its max_payload to 1MB or more", maxPayload)
	}
	return nil
}

// CheckJetStream returns a SetupError if JetStream is off, and another error if it does not answer just now.
func (c *Conn) CheckJetStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.js.AccountInfo(ctx)
	on, _ := c.ConnectedServerJetStream()
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return Setupf("JetStream is off for this NATS account: enable it in the account's settings")
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !on && c.IsConnected():
		return Setupf("JetStream is off: start nats-server with --jetstream")
	case errors.Is(err, nats.ErrReconnectBufExceeded): // Its own text speaks of a buffer.
		return errors.New("no NATS server can be reached")
	case err != nil:
		return fmt.Errorf("JetStream does not answer: %w", err)
	}
	return nil
}
