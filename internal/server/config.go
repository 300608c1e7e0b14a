package server

import (
	"cmp"
	"crypto/rand"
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

	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/atproto/syntax"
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

	Version  string
	Cores    int          // This many verify at once. 0 is GOMAXPROCS.
	Log      *slog.Logger // If it is nil, nothing is logged.
	Webhooks *http.Client // If it is nil, a client with the address guard sends them.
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
	return nil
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

// loadAdminToken makes the token if there is none. The caller holds the folder's lock.
func loadAdminToken(data string) (string, error) {
	kept, err := os.ReadFile(AdminTokenPath(data))
	if token := strings.TrimSpace(string(kept)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := "hka_" + strings.ToLower(rand.Text())
	return token, os.WriteFile(AdminTokenPath(data), []byte(token+"\n"), 0o600)
}
