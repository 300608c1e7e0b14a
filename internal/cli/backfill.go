package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/internal/cli/client"
	"github.com/hookd/hookd/internal/cli/display"
	"github.com/hookd/hookd/internal/wire"
)

func waitFlag() cli.Flag {
	return boolFlag("wait", "follow the backfill to its end (default: in a terminal, without --json)")
}

// followIfWanted follows the backfill in a terminal, or when --wait is given. A script does not wait by default,
// because history moves only as the receiver accepts it, and the receiver may need that script to give it the secret.
func followIfWanted(ctx context.Context, cmd *cli.Command, ref client.Subscription, sub wire.Subscription) error {
	wait := cmd.Bool("wait")
	if !cmd.IsSet("wait") {
		wait = isTerminal(os.Stdout) && !cmd.Bool("json") && isDelivering(sub)
	}
	if !wait || sub.Backfill == nil {
		return nil
	}
	note(cmd, "Following the backfill, which goes on if you press Ctrl-C.")
	sub, err := followBackfill(ctx, ref, sub)
	if err == nil {
		display.NoteFailures(cmd.ErrWriter, sub.Stats.Backfill)
	}
	return err
}

func isDelivering(sub wire.Subscription) bool {
	return sub.State == wire.Active || sub.State == wire.Done
}

func isBackfilling(sub wire.Subscription) bool {
	return sub.Backfill != nil && (sub.Stats.Backfill == nil || sub.Stats.Backfill.State != wire.BackfillDone)
}

// followBackfill draws a bar until all of history is queued or delivered, and returns the subscription as it is then.
func followBackfill(ctx context.Context, ref client.Subscription, sub wire.Subscription) (wire.Subscription, error) {
	const maxPause = 1500 * time.Millisecond // This keeps a guest within the default rate of calls.
	bar := newBar()
	defer bar.End()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		if progress := sub.Stats.Backfill; progress != nil {
			bar.Show(*progress, backfillProblem(sub.Stats))
		}
		if !isBackfilling(sub) {
			return sub, nil
		}
		if !isDelivering(sub) {
			return sub, fmt.Errorf("the backfill cannot end while the subscription is %s; run `hookd subs resume %s`", sub.State, sub.ID)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		switch latest, err := ref.Get(ctx); {
		case err == nil:
			sub = latest
		case ctx.Err() != nil:
			return sub, fmt.Errorf("the backfill goes on; `hookd subs show %s --wait` follows it again", sub.ID)
		case client.StatusOf(err) != http.StatusTooManyRequests:
			return sub, err
		}
	}
}

// backfillProblem says what is holding a backfill up, if anything.
func backfillProblem(stats wire.Stats) string {
	var receiver string
	if stats.Failing() {
		receiver = "receiver: " + stats.LastError
	}
	for _, set := range stats.Sets {
		if set.State != wire.SetReady {
			return display.SetStats(set)
		}
	}
	return cmp.Or(stats.Backfill.Error, receiver)
}
