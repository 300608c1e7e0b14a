package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/cli/listen"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/match"
)

func listenCommand() *cli.Command {
	return &cli.Command{
		Name:  "listen",
		Usage: "print events, or forward them to a local receiver, Discord or Slack, with no server or account",
		Description: `Runs the real pipeline in this process, and keeps nothing but its signing secret. It reads the whole
firehose whatever the filter; --source jetstream takes far less bandwidth, and proves nothing.

Examples:
  hookd listen --did alice.example --collection app.bsky.feed.post
  hookd listen --subject bot.example --forward http://localhost:3000/hook
  hookd listen --did bsky.app --forward https://discord.com/api/webhooks/ID/TOKEN
  hookd listen --subject bot.example --include author,links,refs
  hookd listen --did-in follows:alice.example --collection app.bsky.feed.post
  hookd listen --did alice.example --snapshot --json > alice.jsonl
  hookd listen --print-secret`,
		Flags: slices.Concat([]cli.Flag{
			stringFlag("forward", "send the requests to this `URL`"),
			boolFlag("print-secret", "print the signing secret, and exit"),
		}, feedFlags(), requestFlags(), upstreamFlags(), []cli.Flag{defaultLabelerFlag()}, logFlags("error")),
		Action: runListen,
	}
}

func runListen(ctx context.Context, cmd *cli.Command) error {
	r := &flagReader{cmd: cmd}
	o := listen.Options{
		Service: readUpstreams(r), Request: readRequest(r), Forward: readOr(r, "forward", parseReceiver, nil),
		Count: readOr(r, "count", aboveZero(parseCount), 0), Feed: feed(cmd), Notes: cmd.ErrWriter,
	}
	o.Service.Listen = anyLocalPort
	onlySecret := cmd.Bool("print-secret")
	if !onlySecret {
		requireFilters(r, o.Request.Filters)
		refuseOwnSets(r, o.Request.Filters)
	}
	if err := r.err(); err != nil {
		return err
	}
	source := "that --secret gives"
	if o.Request.Secret == nil && (onlySecret || o.Forward != nil && !isChat(o.Format())) {
		secret, err := savedSecret()
		if err != nil {
			return fmt.Errorf("%w (or give --secret)", err)
		}
		o.Request.Secret, source = &secret, "that `hookd listen --print-secret` prints"
	}
	if onlySecret {
		return display.Line(cmd.Writer, "%s", *o.Request.Secret)
	}
	if o.Forward != nil && isChat(o.Format()) {
		note(cmd, "Posting to %s.", render.MaskURL(o.Forward.String()))
	} else if o.Forward != nil {
		note(cmd, "Forwarding to %s, signed with the secret %s.", render.MaskURL(o.Forward.String()), source)
	}
	return listen.Run(ctx, o)
}

// refuseOwnSets is needed because listen starts with an empty database, in which nobody can have put a set.
func refuseOwnSets(r *flagReader, filters []json.RawMessage) {
	for _, encoded := range filters {
		var f match.Filter
		_ = json.Unmarshal(encoded, &f) // The server says what is wrong with a filter.
		for _, typed := range slices.Concat(f.DIDsIn, f.DIDsNotIn, f.SubjectsIn) {
			if name, err := sets.Parse(typed); err == nil && name.Kind == sets.Own {
				r.problems = append(r.problems, name.String()+" is kept by a server, and listen uses none; give its accounts to --did or --subject, or use `hookd subs create`")
			}
		}
	}
}
