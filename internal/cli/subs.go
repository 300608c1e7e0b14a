package cli

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/wire"
)

func subsCommand() *cli.Command {
	return &cli.Command{
		Name:    "subs",
		Aliases: []string{"subscriptions"},
		Usage:   "create and manage subscriptions",
		Description: `A SUBSCRIPTION is named by its id or its name.

Examples:
  hookd subs create https://bot.example/hook --name my-bot --subject bot.example
  hookd subs test my-bot
  hookd subs show my-bot`,
		Flags:    clientFlags(),
		Commands: slices.Concat(editCommands(), deliveryCommands(), activityCommands()),
	}
}

func editCommands() []*cli.Command {
	return []*cli.Command{{
		Name:      "create",
		Usage:     "register a webhook, or a Discord or Slack channel",
		ArgsUsage: "RECEIVER_URL",
		Description: `An event must match every filter flag that is given, and any one of that flag's values.

Examples:
  hookd subs create https://discord.com/api/webhooks/ID/TOKEN --did bsky.app
  hookd subs create https://bot.example/hook --subject bot.example --include author,links,refs
  hookd subs create https://bot.example/hook --did alice.example --collection app.bsky.feed.post
  hookd subs create https://bot.example/hook --name my-bot --subject bot.example --replace
  hookd subs create https://app.example/hook --did alice.example,bob.example --backfill
  hookd subs create https://bot.example/hook --did-in follows:bot.example --collection app.bsky.feed.post
  hookd subs create https://app.example/hook --keyword '#atproto' --filter '{"labels": ["spam"]}'`,
		Flags: slices.Concat([]cli.Flag{
			stringFlag("name", "`NAME` to use in place of the id"),
			boolFlag("replace", "if --name exists, replace its settings and keep its secret and queue"),
		}, requestFlags(), []cli.Flag{alertFlag(), waitFlag(), ifMatchFlag(), acceptHandlesFlag()}),
		Action: withClient(createSubscription),
	}, listCommand(), {
		Name:        "show",
		Aliases:     []string{"get"},
		Usage:       "show a subscription, and why it is or is not getting events",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Examples:\n  hookd subs show my-bot\n  hookd subs show my-app --wait",
		Flags:       []cli.Flag{boolFlag("wait", "first follow its backfill to the end")},
		Action:      withSubscription(showSubscription),
	}, {
		Name:      "update",
		Usage:     "change a subscription",
		ArgsUsage: "SUBSCRIPTION [RECEIVER_URL]",
		Description: `Changes only what is given. Filter flags replace all the filters, so give again what should stay.

Examples:
  hookd subs update my-bot https://new.example/hook
  hookd subs update my-bot --did alice.example,bob.example --collection app.bsky.feed.post
  hookd subs update my-bot --max-events 500 --max-wait 2s --header 'X-Api-Key: 123456'
  hookd subs update my-bot --concurrency 8 --timeout 1m --clear alert-url
  hookd subs update my-app --backfill=false`,
		Flags:  slices.Concat([]cli.Flag{stringFlag("name", "rename it to `NAME`")}, requestFlags(), []cli.Flag{alertFlag(), clearFlag(), waitFlag(), ifMatchFlag(), acceptHandlesFlag()}),
		Action: withClient(updateSubscription),
	}, {
		Name:        "delete",
		Aliases:     []string{"rm"},
		Usage:       "delete a subscription and all that is queued for it",
		ArgsUsage:   "SUBSCRIPTION",
		Description: "Example:\n  hookd subs delete my-bot",
		Flags:       []cli.Flag{ifMatchFlag()},
		Action:      withClient(deleteSubscription),
	}}
}

func ifMatchFlag() cli.Flag {
	return stringFlag("if-match", "fail if the subscription has changed since it was shown with this `ETAG`")
}

const listAdvice = "`hookd subs list` shows yours"

type subscriptionAction func(context.Context, *cli.Command, client.Subscription) error

// withSubscription makes the action of a command whose first argument names a subscription.
func withSubscription(action subscriptionAction) cli.ActionFunc {
	return withClient(func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
		err := action(ctx, cmd, api.Subscription(cmd.Args().First()))
		return withAdviceOn(err, http.StatusNotFound, listAdvice)
	})
}

func createSubscription(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	r := &flagReader{cmd: cmd}
	request := readRequest(r)
	request.URL, request.Name = new(cmd.Args().First()), readIfSet(r, "name", nonEmpty)
	request.AlertURL = readIfSet(r, "alert-url", nonEmpty)
	request.AcceptHandleChanges = cmd.Bool("accept-handle-changes")
	etag := readOr(r, "if-match", nonEmpty, "")
	requireFilters(r, request.Filters)
	if err := r.err(); err != nil {
		return err
	}
	var old, sub wire.Subscription
	var newSecret bool
	var err error
	switch replace := cmd.Bool("replace"); {
	case replace && request.Name == nil:
		return usageErrorf(cmd, "--replace needs --name, to say which subscription to replace")
	case replace:
		old, _ = api.Subscription(*request.Name).Get(ctx) // It is only for remarks, and may not exist.
		newSecret = old.ID != "" && changesSecret(ctx, api, request)
		sub, err = api.IfMatch(etag).Put(ctx, *request.Name, request)
	case etag != "":
		return usageErrorf(cmd, "--if-match needs --replace")
	default:
		if sub, err = api.Create(ctx, request); client.StatusOf(err) == http.StatusConflict {
			return errors.New("a subscription has this name already; choose another, or add --replace to replace its settings")
		}
	}
	if err != nil {
		return err
	}
	if err := showSaved(cmd, sub); err != nil {
		return err
	}
	noteEffects(cmd, old, sub, newSecret)
	return followIfWanted(ctx, cmd, api.Subscription(sub.ID), sub)
}

// showSaved prints a subscription that was just made or changed, and what is left to do.
func showSaved(cmd *cli.Command, sub wire.Subscription) error {
	isNew := sub.Secret != "" && !cmd.Bool("json")
	if isNew && !checksSignatures(sub) {
		sub.Secret = ""
	}
	if err := show(cmd, sub, display.Subscription); err != nil {
		return err
	}
	display.NoteWarnings(cmd.ErrWriter, sub.Warnings)
	switch {
	case !isDelivering(sub):
		noteIfAny(cmd, stateAdvice(sub))
	case isNew && sub.Secret == "":
		note(cmd, "Matching events will be posted there. `hookd subs test %s` posts a message now.", sub.ID)
	case isNew:
		note(cmd, "The secret is not shown again. Give it to the receiver, then try `hookd subs test %s`.", sub.ID)
	}
	return nil
}

// checksSignatures reports whether anything that the subscription sends to could use its secret.
func checksSignatures(sub wire.Subscription) bool {
	return !isChat(render.Format(sub.Format)) || sub.AlertURL != "" && !isChat(render.Detect(sub.AlertURL))
}

func isChat(f render.Format) bool { return f == render.Discord || f == render.Slack }

func showSubscription(ctx context.Context, cmd *cli.Command, ref client.Subscription) error {
	sub, err := ref.Get(ctx)
	if err == nil && cmd.Bool("wait") {
		sub, err = followBackfill(ctx, ref, sub)
	}
	if err != nil {
		return err
	}
	err = show(cmd, sub, display.Subscription)
	display.NoteWarnings(cmd.ErrWriter, sub.Warnings)
	return err
}

func updateSubscription(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	r := &flagReader{cmd: cmd}
	request := readRequest(r)
	request.AlertURL, request.Clear = readIfSet(r, "alert-url", nonEmpty), readClear(r)
	if cmd.IsSet("name") {
		request.Name = new(strings.TrimSpace(cmd.String("name")))
	}
	if cmd.NArg() > 1 {
		request.URL = new(cmd.Args().Get(1))
	}
	etag := readOr(r, "if-match", nonEmpty, "")
	if err := r.err(); err != nil {
		return err
	}
	if reflect.ValueOf(request).IsZero() {
		return usageErrorf(cmd, "say what to change; a new receiver's URL follows the subscription's name, as --url is hookd's own")
	}
	request.AcceptHandleChanges = cmd.Bool("accept-handle-changes")
	old, _ := api.Subscription(cmd.Args().First()).Get(ctx) // If this call fails, the next says why.
	if slices.Contains(request.Clear, "body") && request.Format == nil && old.Format == string(render.Custom) {
		request.Clear = append(request.Clear, "format") // The custom format cannot be without a body.
	}
	sub, err := api.IfMatch(etag).Subscription(cmd.Args().First()).Update(ctx, request)
	if err != nil {
		return withAdviceOn(err, http.StatusNotFound, listAdvice)
	}
	if err := showSaved(cmd, sub); err != nil {
		return err
	}
	noteEffects(cmd, old, sub, request.Secret != nil)
	if request.Backfill == nil && request.Filters == nil {
		return nil
	}
	return followIfWanted(ctx, cmd, api.Subscription(sub.ID), sub)
}

func deleteSubscription(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	r := &flagReader{cmd: cmd}
	etag := readOr(r, "if-match", nonEmpty, "")
	if err := r.err(); err != nil {
		return err
	}
	if err := api.IfMatch(etag).Subscription(cmd.Args().First()).Delete(ctx); err != nil {
		return withAdviceOn(err, http.StatusNotFound, listAdvice)
	}
	note(cmd, "Deleted %s.", cmd.Args().First())
	return nil
}
