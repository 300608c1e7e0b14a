package history

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
)

// labelSilence is how long a labeler must send nothing for its past labels to have ended.
const labelSilence = 3 * time.Second

// sendPastLabels does the job that sends one labeler's past labels.
func (r *runner) sendPastLabels(ctx context.Context, j *state.Job) error {
	s, labeler := r.Registry.ByNumber(r.number), strings.TrimPrefix(j.DID, state.LabelsOf)
	if s == nil {
		return engine.ErrStale
	}
	// Labels made between the end of the replay and the start of the live stream would be lost.
	r.Labelers.WaitUntilConnected(s)
	if live := r.Labelers.StatusOf(labeler); !live.Connected && s.Live() {
		return fmt.Errorf("the labeler's live stream is not connected: %s", cmp.Or(live.LastError, "it has not answered yet"))
	}
	replay := source.Replay{Labeler: labeler, After: parseSeq(j.After), Silence: labelSilence, Guest: s.Guest}
	_, err := r.Labelers.Replay(ctx, replay, func(past source.PastLabels) error {
		if err := r.waitForReceiver(ctx, keepDownloadFor); err != nil {
			return err
		}
		s := r.Registry.ByNumber(r.number) // A replay can take hours, and the subscription may have changed.
		if s == nil || s.Backfill == nil {
			return engine.ErrStale
		}
		chunk := engine.LabelChunk{Unverified: past.Unverified, Cursor: strconv.FormatInt(past.Seq, 10)}
		for _, label := range past.Events {
			m, err := r.Engine.Match(ctx, s, label)
			if err != nil {
				return err
			}
			if m.Matches && !event.SentAt(label.Time, time.Now()).Before(s.Backfill.Since) {
				chunk.Labels = append(chunk.Labels, m)
			}
		}
		return r.Engine.QueueLabels(j, chunk)
	})
	if err != nil {
		return err
	}
	return r.Engine.QueueLabels(j, engine.LabelChunk{Last: true})
}

// parseSeq reads a stored cursor. An empty one is the start.
func parseSeq(cursor string) int64 {
	seq, _ := strconv.ParseInt(cursor, 10, 64)
	return seq
}
