package cli

import (
	"context"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/api"
	"github.com/hookd/hookd/internal/server"
)

// configOf reads serve's flags without starting anything.
func configOf(t *testing.T, args ...string) (c server.Config) {
	t.Helper()
	root := rootCommand("")
	root.Command("serve").Action = func(_ context.Context, cmd *cli.Command) (err error) {
		c, err = serveConfig(cmd)
		return err
	}
	check(t, root.Run(t.Context(), append([]string{"hookd", "serve"}, args...)))
	c.Log, c.Version = nil, ""
	return c
}

func sameConfig(t *testing.T, got, want server.Config) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func variableName(flag string) string { return variableFor(flag).Chain[0].String() }

func TestServeDefaults(t *testing.T) {
	t.Setenv("FLY_APP_NAME", "")
	for _, flag := range serveCommand().Flags {
		t.Setenv(variableName(flag.Names()[0]), "") // as a compose file leaves them
	}
	sameConfig(t, configOf(t), server.Config{
		Listen: "127.0.0.1:8080", Data: "./hookd-data", Relay: "wss://bsky.network", PLC: "https://plc.directory", PLCRate: 100,
		Allow: []string{}, Retention: 72 * time.Hour, MaxDisk: 1 << 30, Labeler: "did:plc:ar7c4by46qjdydhdevvrndac",
		Jetstream: "https://jetstream.us-west.bsky.network", GuestEventsPerSecond: 10, AlertAfter: 5 * time.Minute,
		Guests: api.Quotas{Subscriptions: 10, Accounts: 1000, Labelers: 3, CallsPerMinute: 60}, NATSPrefix: "hookd", NATSReplicas: 1,
	})
}

func TestEveryServeFlagIsAlsoAVariable(t *testing.T) {
	given := map[string]string{
		"listen": ":9000", "data": "/d", "relay": "relay.test", "plc": "plc.test", "plc-rate": "0", "handle-resolver": "names.test",
		"public-url": "https://hooks.test", "service-did": "did:web:other.test", "allow": "a.test, @B.test,*", "admin-token": " sesame ",
		"allow-private": "true", "allow-net": "10.1.2.3/8,::1", "verify": "ALL", "retention": "1d12h", "max-disk": "64 mib",
		"default-labeler": "mod.test", "jetstream": "js.test", "jetstream-key": "k", "source": "Jetstream", "metrics-listen": "9091",
		"guest-subscriptions": "1", "guest-accounts": "2", "guest-labelers": "4", "guest-event-rate": "0.5", "guest-call-rate": "5",
		"log-level": "debug", "log-format": "json", "alert-url": "https://ops.test", "alert-after": "90s", "alert-secret": "whsec_a",
		"subscriptions": "hookd.yaml", "accept-handle-changes": "true",
		"nats": "a.test,b.test", "nats-creds": "hookd.creds", "nats-replicas": "3", "nats-prefix": "staging",
	}
	want := server.Config{
		Listen: ":9000", Data: "/d", Relay: "relay.test", PLC: "plc.test", HandleResolver: "names.test",
		PublicURL: "https://hooks.test", ServiceDID: "did:web:other.test", Allow: []string{"a.test", "@B.test", "*"}, AdminToken: "sesame",
		AllowPrivate: true, AllowNet: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")},
		VerifyAll: true, Retention: 36 * time.Hour, MaxDisk: 64 << 20, Labeler: "mod.test", Jetstream: "js.test", JetstreamKey: "k",
		FromJetstream: true, MetricsListen: "127.0.0.1:9091", FlyApp: "my-app", GuestEventsPerSecond: 0.5,
		AlertURL: "https://ops.test", AlertAfter: 90 * time.Second, AlertSecret: "whsec_a",
		Guests: api.Quotas{Subscriptions: 1, Accounts: 2, Labelers: 4, CallsPerMinute: 5},
		NATS:   "a.test,b.test", NATSCreds: "hookd.creds", NATSReplicas: 3, NATSPrefix: "staging",
	}
	equal(t, "flags", len(given), len(serveCommand().Flags))
	equal(t, "variable", variableName("plc-rate"), "HOOKD_PLC_RATE")
	t.Setenv("FLY_APP_NAME", "my-app")
	var args []string
	for name, value := range given {
		args = append(args, "--"+name+"="+value)
	}
	sameConfig(t, configOf(t, args...), want)

	for name, value := range given {
		t.Setenv(variableName(name), value)
	}
	sameConfig(t, configOf(t), want)

	want.Allow, want.AllowPrivate = []string{"c.test"}, false
	sameConfig(t, configOf(t, "--allow", "c.test", "--allow-private=false"), want)
}
