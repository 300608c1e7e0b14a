package server

import (
	"cmp"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/cluster"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/render"
)

// Config holds the flags of `hookd serve`, as they were typed. Listen, Data, Relay and PLC are required.
type Config struct {
	Listen, MetricsListen string
	Data                  string
	Retention             time.Duration
	MaxDisk               int64

	Relay, PLC, HandleResolver string
	PLCRate                    float64
	Jetstream, JetstreamKey    string
	FromJetstream              bool
	VerifyAll                  bool
	Labeler                    string

	PublicURL, ServiceDID string
	FlyApp                string // FLY_APP_NAME
	Allow                 []string
	AdminToken            string
	Guests                api.Quotas
	GuestEventsPerSecond  float64
	AllowPrivate          bool
	AllowNet              []netip.Prefix

	AlertURL, AlertSecret string
	AlertAfter            time.Duration

	NATS, NATSCreds, NATSPrefix string // If NATS is empty, hookd runs by itself.
	NATSReplicas                int

	Version  string
	Cores    int          // This many verify at once. 0 is GOMAXPROCS.
	Log      *slog.Logger // If it is nil, nothing is logged.
	Webhooks *http.Client // If it is nil, a client with the address guard sends them.

	FileApplied <-chan struct{} // If it is not nil, the server is not ready until it closes.
}

// normalize puts what was typed into normal form, so that cursors are kept under one name however a host is spelt.
func (c *Config) normalize() (err error) {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	for flag, typed := range map[string]*string{
		"relay": &c.Relay, "plc": &c.PLC, "handle-resolver": &c.HandleResolver, "jetstream": &c.Jetstream, "public-url": &c.PublicURL,
	} {
		if strings.TrimSpace(*typed) == "" {
			*typed = ""
		} else if *typed, err = syntax.ServerURL(*typed); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
	}
	if c.ServiceDID = strings.TrimSuffix(strings.TrimSpace(c.ServiceDID), "#hookd"); c.ServiceDID != "" && !syntax.IsDID(c.ServiceDID) {
		return fmt.Errorf("--service-did: %s is not a DID, such as did:web:hooks.example", syntax.Quote(c.ServiceDID))
	}
	for _, typed := range c.Allow {
		if _, err := syntax.Account(typed); err != nil && strings.TrimSpace(typed) != "*" {
			return fmt.Errorf("--allow: %w", err)
		}
	}
	if c.MaxDisk != 0 && c.MaxDisk < 1<<20 {
		return fmt.Errorf("--max-disk: %d bytes is below the least, 1MiB; give a unit, as in 500MiB", c.MaxDisk)
	}
	if c.Retention != 0 && c.Retention < time.Second {
		return fmt.Errorf("--retention: %v is below the least, 1s", c.Retention)
	}
	if c.AdminToken = strings.TrimSpace(c.AdminToken); c.AdminToken != "" && len(c.AdminToken) < 16 {
		c.Log.Warn("--admin-token is short enough to guess; leave it unset to have one generated")
	}
	if c.NATS = strings.TrimSpace(c.NATS); c.NATS != "" {
		if _, err := c.nats(); err != nil {
			return err
		}
		if c.AdminToken == "" {
			return errors.New("--admin-token is needed with --nats: give every node the same one, such as the output of `openssl rand -hex 24`")
		}
	}
	return c.checkAlerts()
}

func (c *Config) nats() (o cluster.NATS, err error) {
	o.Creds, o.Prefix, o.Replicas, o.Log = strings.TrimSpace(c.NATSCreds), strings.TrimSpace(c.NATSPrefix), c.NATSReplicas, c.Log
	if o.URLs, err = stream.ParseURLs(c.NATS); err != nil {
		return o, fmt.Errorf("--nats: %w", err)
	}
	return o, o.Check()
}

func (c *Config) checkAlerts() error {
	c.AlertURL, c.AlertSecret = strings.TrimSpace(c.AlertURL), strings.TrimSpace(c.AlertSecret)
	if err := c.policy().CheckURL(c.AlertURL); err != nil && c.AlertURL != "" {
		return fmt.Errorf("--alert-url: %s", render.MaskText(err.Error(), c.AlertURL))
	}
	if err := deliver.CheckSecret(c.AlertSecret); err != nil && c.AlertSecret != "" {
		return fmt.Errorf("--alert-secret: %w", err)
	}
	return nil
}

func (c *Config) policy() guard.Policy {
	return guard.Policy{AllowPrivate: c.AllowPrivate, AllowNets: c.AllowNet}
}

// setPublicNames fills in the public URL and the service DID, once the port is known.
func (c *Config) setPublicNames(listening net.Addr) {
	if c.PublicURL == "" && c.FlyApp != "" {
		c.PublicURL = "https://" + c.FlyApp + ".fly.dev"
	}
	_, port, _ := net.SplitHostPort(listening.String())
	c.PublicURL = cmp.Or(c.PublicURL, "http://localhost:"+port)
	public, _ := url.Parse(c.PublicURL) // normalize has already parsed it.
	c.ServiceDID = cmp.Or(c.ServiceDID, "did:web:"+strings.TrimSuffix(url.QueryEscape(public.Host), "%3A443"))
}

// AdminTokenPath is where a generated admin token is kept.
func AdminTokenPath(data string) string { return filepath.Join(data, "admin-token") }

// loadSecrets fills in the secrets that were not given, from files in the data folder.
func (c *Config) loadSecrets() (err error) {
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	if c.AdminToken == "" {
		c.Log.Info("the admin token is in a file", "path", AdminTokenPath(c.Data))
		if c.AdminToken, err = loadSecret(AdminTokenPath(c.Data), "hka_"+strings.ToLower(rand.Text())); err != nil {
			return fmt.Errorf("keep the admin token: %w", err)
		}
	}
	if path := filepath.Join(c.Data, "alert-secret"); c.AlertURL != "" && c.AlertSecret == "" {
		c.Log.Info("the secret that signs alerts is in a file", "path", path)
		if c.NATS == "" {
			c.AlertSecret, err = loadSecret(path, deliver.NewSecret())
		} else { // Every node must come to the same one, whatever its folder held.
			key, _ := hkdf.Key(sha256.New, []byte(c.AdminToken), nil, "hookd alerts", 32) // It fails only for a key too long.
			c.AlertSecret = "whsec_" + base64.StdEncoding.EncodeToString(key)
			err = os.WriteFile(path, []byte(c.AlertSecret+"\n"), 0o600)
		}
		if err != nil {
			return fmt.Errorf("keep the alerts' secret: %w", err)
		}
	}
	return nil
}

// loadSecret keeps and returns a fresh secret if the file has none.
func loadSecret(path, fresh string) (string, error) {
	kept, err := os.ReadFile(path)
	if secret := strings.TrimSpace(string(kept)); secret != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	return fresh, os.WriteFile(path, []byte(fresh+"\n"), 0o600)
}
