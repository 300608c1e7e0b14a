package cli

import (
	"log/slog"
	"net/netip"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/server"
)

// defaultLabeler is Bluesky's moderation service.
const defaultLabeler = "did:plc:ar7c4by46qjdydhdevvrndac"

// identityFlags say how accounts are found, for serve, listen and login.
func identityFlags() []cli.Flag {
	return []cli.Flag{
		envFlag("plc", "https://plc.directory", "`URL` of the PLC directory or a mirror"),
		envFlag("handle-resolver", "", "`URL` of a server that resolves handles, in place of DNS and HTTPS"),
		&cli.BoolFlag{Name: "allow-private", Sources: variableFor("allow-private"), Usage: "permit http:// and private addresses in URLs from users and DID documents"},
		envListFlag("allow-net", "the same, for this `CIDR` only"),
	}
}

// upstreamFlags say what the pipeline reads, for serve and listen.
func upstreamFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		envFlag("relay", "wss://bsky.network", "`URL` of the relay, or of a PDS"),
		envFlag("source", "firehose", "`SOURCE` of live events: firehose, or jetstream for little bandwidth and no proof"),
		envFlag("jetstream", "https://jetstream.us-west.bsky.network", "`URL` of the Jetstream server"),
		envFlag("jetstream-key", "", "`KEY` for Jetstream's archive"),
		envFlag("plc-rate", "100", "at most `N` DID look-ups a second; 0 is unlimited"),
	}, identityFlags())
}

func logFlags(level string) []cli.Flag {
	return []cli.Flag{
		envFlag("log-level", level, "least `LEVEL` to log: debug, info, warn or error"),
		envFlag("log-format", "text", "`FORMAT` of the log: text or json"),
	}
}

func defaultLabelerFlag() *cli.StringFlag {
	return envFlag("default-labeler", defaultLabeler, "`DID` of the labeler meant by a filter that names none")
}

// readUpstreams reads upstreamFlags, logFlags and defaultLabelerFlag.
func readUpstreams(r *flagReader) server.Config {
	return server.Config{
		Relay:          read(r, "relay", nonEmpty),
		FromJetstream:  read(r, "source", oneOf("firehose", "jetstream")) == "jetstream",
		Jetstream:      read(r, "jetstream", nonEmpty),
		JetstreamKey:   r.cmd.String("jetstream-key"),
		PLC:            read(r, "plc", nonEmpty),
		PLCRate:        read(r, "plc-rate", parseRate),
		Labeler:        read(r, "default-labeler", nonEmpty),
		HandleResolver: r.cmd.String("handle-resolver"),
		AllowPrivate:   r.cmd.Bool("allow-private"),
		AllowNet:       readNetworks(r),
		Version:        r.cmd.Root().Version,
		Log:            readLogger(r),
	}
}

func readGuard(r *flagReader) guard.Policy {
	return guard.Policy{AllowPrivate: r.cmd.Bool("allow-private"), AllowNets: readNetworks(r)}
}

func readNetworks(r *flagReader) (networks []netip.Prefix) {
	for _, typed := range splitList(r.cmd, "allow-net") {
		network, err := parseNetwork(typed)
		if err != nil {
			r.addProblem("allow-net", err)
		}
		networks = append(networks, network)
	}
	return networks
}

func readLogger(r *flagReader) *slog.Logger {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[read(r, "log-level", oneOf("debug", "info", "warn", "error"))]}
	if read(r, "log-format", oneOf("text", "json")) == "json" {
		return slog.New(slog.NewJSONHandler(r.cmd.ErrWriter, options))
	}
	return slog.New(slog.NewTextHandler(r.cmd.ErrWriter, options))
}
