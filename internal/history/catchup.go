package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookd/hookd/internal/atproto/jetstream"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/state"
)

// The archive ends some hours before the present, and Jetstream's socket has the rest. But a filtered socket never
// says how far it has got. So each round picks a goal, a row that has just appeared on the unfiltered socket, widens
// the filter to include it, and reads until the goal arrives.

const (
	// silenceAtEnd is how long the socket must be silent, after the goal, to have nothing more.
	silenceAtEnd = time.Second
	// quickRound is how quickly a round must end for its goal to still be the present.
	quickRound = 10 * time.Second
	// restatingTime is how long after a sync Jetstream may still be sending that account's records again.
	restatingTime = 5 * time.Second
)

var (
	errEnoughRead = errors.New("enough has been read")
	errSilent     = errors.New("the socket is silent")
	errStopped    = errors.New("the relay is busy and Jetstream is not, so it has probably stopped reading the network")
)

// catchUp reads the socket in rounds, until history has met the live events that are held.
func (j *jetstreamReader) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		start := time.Now()
		goal, upTo, err := j.pickGoal(ctx)
		if err == nil {
			err = j.readSocket(ctx, goal)
		}
		if err == nil && time.Since(start) < quickRound {
			err = j.Engine.CaughtUp(&j.backfill, upTo)
		}
		if err != nil || j.backfill.Progress.Phase == state.Releasing {
			return err
		}
		_ = backoff.Sleep(ctx, silenceAtEnd)
	}
	return ctx.Err()
}

// pickGoal samples the whole network's live rows, and returns nil if there are none. It also estimates the time up to
// which Jetstream has the network's commits, since Jetstream may itself be behind.
func (j *jetstreamReader) pickGoal(ctx context.Context) (goal *jetstream.Event, upTo time.Time, err error) {
	const sampleSize = 200
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var sample []*jetstream.Event
	var framesBefore uint64
	err = j.client.Tail(ctx, jetstream.Filter{}, -1,
		func() {
			framesBefore = j.Repos.FramesRead()
			time.AfterFunc(silenceAtEnd, func() { cancel(errEnoughRead) })
		},
		func(row *jetstream.Event) error {
			row.Record = nil
			sample = append(sample, row)
			if len(sample) == sampleSize {
				return errEnoughRead
			}
			return nil
		})
	if !errors.Is(err, errEnoughRead) {
		return nil, upTo, err
	}
	counts := map[string]int{}
	var revs []string
	for _, row := range sample {
		counts[row.Kind+row.Collection]++
		if row.Kind == event.KindCommit {
			revs = append(revs, row.Rev)
		}
	}
	for _, row := range sample { // The rarest sort of row widens the filter least.
		if goal == nil || counts[row.Kind+row.Collection] <= counts[goal.Kind+goal.Collection] {
			goal = row
		}
	}
	if len(revs) < sampleSize/2 { // So few could all come from one server with a wrong clock.
		if frames := j.Repos.FramesRead() - framesBefore; frames >= sampleSize/2+2*uint64(len(sample)) {
			return nil, upTo, errStopped // On a network that is really quiet, the live source would be quiet too.
		}
		return goal, time.Now(), nil
	}
	slices.Sort(revs)
	return goal, syntax.TIDTime(revs[len(revs)/2]), nil
}

// readSocket queues the rows up to the goal, and goes on until it is between two commits. With no goal, it reads to
// the socket's end. It may stop short of that only when the round is already too slow to count.
func (j *jetstreamReader) readSocket(ctx context.Context, goal *jetstream.Event) error {
	filter, goalSeq := j.filter, j.through
	if goal != nil {
		filter, goalSeq = filter.Including(goal), goal.Seq
	}
	passes := filter.Matcher()
	var last jetstream.Event
	var lastSyncAt time.Time
	visit := func(row *jetstream.Event) error {
		betweenCommits := (row.DID != last.DID || row.Rev != last.Rev) && row.Witnessed.Sub(lastSyncAt) > restatingTime
		if goal != nil && j.through >= goalSeq && betweenCommits {
			return errEnoughRead
		}
		if goal == nil && time.Since(row.Witnessed) < silenceAtEnd {
			goal = row // The network is no longer silent, and this row is as new as any.
		}
		if !passes(row) {
			j.through = row.Seq
			return nil
		}
		last = *row
		if row.Kind == event.KindSync {
			lastSyncAt = row.Witnessed
		}
		return j.add(ctx, row)
	}
	err := j.readUntilSilent(ctx, filter, goalSeq, visit)
	if errors.Is(err, errSilent) { // That proves nothing, since the socket may have stalled.
		start := time.Now()
		err = j.client.TailToEnd(ctx, j.through, silenceAtEnd, func(row *jetstream.Event) error {
			if time.Since(start) > quickRound {
				return errEnoughRead // The next round goes on with the filter, which saves traffic.
			}
			return visit(row)
		})
	}
	if errors.Is(err, errEnoughRead) {
		err = nil
	}
	return errors.Join(err, j.queue(ctx))
}

// readUntilSilent returns errSilent, unless visit or the socket fails first.
func (j *jetstreamReader) readUntilSilent(ctx context.Context, filter jetstream.Filter, goalSeq int64, visit func(*jetstream.Event) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(time.Hour, func() { cancel(errSilent) })
	defer silence.Stop()
	restartSilence := func() {
		if j.through >= goalSeq {
			silence.Reset(silenceAtEnd)
		} else {
			silence.Reset(5 * time.Minute) // Compaction may have removed the goal. A round this slow is repeated.
		}
	}
	return j.client.Tail(ctx, filter, j.through, restartSilence, func(row *jetstream.Event) error {
		silence.Stop()
		defer restartSilence()
		return visit(row)
	})
}
