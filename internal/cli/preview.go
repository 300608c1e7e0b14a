package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

func previewCommand() *cli.Command {
	return &cli.Command{
		Name:  "preview",
		Usage: "ask a server what some filters match now, without making a subscription",
		Description: `The server listens for a few seconds. It verifies what matches, and neither keeps nor sends it.

Examples:
  hookd preview --keyword '#caturday' --embed image
  hookd preview --did-in follows:alice.example --seconds 30 --limit 5
  hookd preview --keyword atproto --format discord
  hookd preview --collection app.bsky.feed.posts --seconds 0`,
		Flags: slices.Concat([]cli.Flag{
			stringFlag("seconds", "listen for `N` seconds, up to 30; 0 only checks the filters (default: 10)"),
			stringFlag("limit", "stop at `N` events, up to 100 (default: 20)"),
		}, filterFlags(), contentFlags(), clientFlags()),
		Action: withClient(preview),
	}
}

func preview(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	r := &flagReader{cmd: cmd}
	request := client.PreviewRequest{Filters: readFilters(r)}
	request.Seconds, request.Limit = readIfSet(r, "seconds", parseSeconds), readIfSet(r, "limit", aboveZero(parseCount))
	request.Include, request.Format, request.Body = readContent(r)
	requireFilters(r, request.Filters)
	if err := r.err(); err != nil {
		return err
	}
	listens := request.Seconds == nil || *request.Seconds > 0
	if listens && isTerminal(os.Stderr) {
		note(cmd, "Listening...")
	}
	result, err := api.Preview(ctx, request)
	if err != nil {
		return err
	}
	err = show(cmd, result, display.Preview)
	display.NoteWarnings(cmd.ErrWriter, result.Warnings)
	if listens {
		noteIfAny(cmd, previewSummary(result))
	} else if len(result.Warnings) == 0 {
		note(cmd, "The filters are valid.")
	}
	return err
}

func parseSeconds(typed string) (int, error) {
	return parseCount(strings.TrimSuffix(strings.TrimSpace(typed), "s"))
}

func previewSummary(p wire.Preview) string {
	if len(p.Events) == 0 {
		return fmt.Sprintf("Nothing matched in %.0f s. A preview shows only what happens while it listens.", p.Seconds)
	}
	return fmt.Sprintf("%s matched in %.1f s.", display.Count(len(p.Events), "event"), p.Seconds)
}
