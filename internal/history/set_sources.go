package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/engine"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/source"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/verify"
)

// This file reads each kind of set from its source.

const (
	itemsPerChunk = 1000
	// A label's set is ready after a short silence. Its replay goes on until a long one, in case the labeler only paused.
	readySilence = time.Second
	finalSilence = 30 * time.Second
)

// loadRecords reads a list, a starter pack, or an account's follows or blocks.
func (l *setLoader) loadRecords(ctx context.Context, set *sets.Set) error {
	if set.Name.Kind == sets.StarterPack {
		if err := l.findList(ctx, set); err != nil {
			return err
		}
	}
	return l.withRepository(ctx, set, set.Source(), func(repo *verify.Repo, _ []byte) error {
		if err := l.Engine.BeginLoad(set, repo.Rev); err != nil {
			return err
		}
		var chunk engine.SetChunk
		err := walkPrefix(repo, set.ItemCollection()+"/", func(rkey string, record []byte) error {
			switch did, bad := set.Subject(record); {
			case bad:
				chunk.Skipped++
			case did != "":
				chunk.Items = append(chunk.Items, state.Item{Key: strings.Clone(rkey), DID: did, Version: repo.Rev})
			}
			if len(chunk.Items) < itemsPerChunk {
				return ctx.Err()
			}
			defer func() { chunk = engine.SetChunk{} }()
			return l.Engine.LoadChunk(set, chunk)
		})
		if err != nil {
			return err
		}
		return l.Engine.LoadChunk(set, chunk)
	})
}

func (l *setLoader) findList(ctx context.Context, set *sets.Set) error {
	return l.withRepository(ctx, set, set.Name, func(_ *verify.Repo, starterPack []byte) error {
		list, found := sets.ListOf(starterPack)
		if !found {
			return engine.ErrMissing
		}
		if list == set.List {
			return nil
		}
		defer l.Repos.SubscriptionsChanged()
		return l.Engine.SetList(set, list)
	})
}

// withRepository downloads the repository that a name points into. If that is a record, it must be there, and read is given it.
func (l *setLoader) withRepository(ctx context.Context, set *sets.Set, name sets.Name, read func(repo *verify.Repo, record []byte) error) error {
	repo, closeRepo, err := l.downloads.open(ctx, set.Owner, downloadKey{did: name.Account}, set.Load.AskedAt)
	// A directory that has lost a DID is no reason to empty a set. Its deletion comes as an account event.
	absent, _ := errors.AsType[pds.AbsentError](err)
	if absent.Status == pds.StatusDeleted && (set.ReadyAt.IsZero() || set.Missing || !errors.Is(err, identity.ErrNotFound)) {
		return engine.ErrMissing
	} else if err != nil {
		return err
	}
	defer closeRepo()
	if name.Kind != sets.List && name.Kind != sets.StarterPack {
		return read(repo, nil)
	}
	var record []byte
	collection, _, _ := strings.Cut(name.Path(), "/")
	err = walkPrefix(repo, collection+"/", func(rkey string, found []byte) error {
		if rkey == name.Value {
			record = bytes.Clone(found)
		}
		return nil
	})
	if err != nil {
		return err
	} else if record == nil {
		return engine.ErrMissing
	}
	return read(repo, record)
}

// walkPrefix visits the records whose paths have a prefix, and gives each the rest of its path.
func walkPrefix(repo *verify.Repo, prefix string, visit func(rest string, record []byte) error) error {
	missing, err := repo.Walk(prefix, func(path string, _, record []byte) error {
		if rest, found := strings.CutPrefix(path, prefix); found {
			return visit(rest, record)
		}
		return errEnoughRead
	})
	if err != nil && !errors.Is(err, errEnoughRead) {
		return err
	} else if missing > 0 {
		return fmt.Errorf("the PDS left %d blocks out of the repository", missing)
	}
	return nil
}

// loadAuthors asks the relay who has records in a collection. Nobody signs its answer, which only says whose verified
// records to read.
func (l *setLoader) loadAuthors(ctx context.Context, set *sets.Set) (err error) {
	if !set.Load.Begun {
		err = l.Engine.BeginLoad(set, "")
	}
	for more := true; more && err == nil; more = set.Load.Cursor != "" && set.Full == "" {
		var chunk engine.SetChunk
		if chunk.Members, chunk.Cursor, err = l.Relay.ReposByCollection(ctx, set.Name.Value, set.Load.Cursor); err == nil {
			err = l.Engine.LoadChunk(set, chunk)
		}
	}
	return err
}

// loadLabels replays a labeler from its start, until it meets the live stream.
func (l *setLoader) loadLabels(ctx context.Context, set *sets.Set) error {
	if !set.Load.Begun {
		if err := l.Engine.BeginLoad(set, ""); err != nil {
			return err
		}
	}
	metLive, err := l.replayLabels(ctx, set, readySilence)
	if err != nil || metLive {
		return err
	}
	if err := l.Engine.MarkReady(set); err != nil {
		return err
	}
	// The live stream is opened when a subscription is saved. The rest of the replay must overlap it.
	for waits := 1; ; waits++ {
		if l.Labelers.StatusOf(set.Name.Account).Connected {
			break
		}
		if err := backoff.Sleep(ctx, backoff.Wait(waits, 10*time.Millisecond, time.Second)); err != nil {
			return err
		}
	}
	silence := finalSilence
	if !set.Load.From.IsZero() {
		silence = labelSilence // The members that are gone stay until this load ends.
	}
	_, err = l.replayLabels(ctx, set, silence)
	return err
}

func (l *setLoader) replayLabels(ctx context.Context, set *sets.Set, silence time.Duration) (metLive bool, err error) {
	name := set.Name
	replay := source.Replay{Labeler: name.Account, After: parseSeq(set.Load.Cursor), Value: name.Value, Silence: silence, Guest: l.Engine.OnlyGuestsUse(set.ID)}
	return l.Labelers.Replay(ctx, replay, func(past source.PastLabels) error {
		chunk := engine.SetChunk{Skipped: past.Unverified, Cursor: strconv.FormatInt(past.Seq, 10)}
		for _, ev := range past.Events {
			if ev.Label.Val == name.Value && ev.Label.URI == string(ev.DID) {
				chunk.Items = append(chunk.Items, engine.LabelItem(ev))
			}
		}
		return l.Engine.LoadChunk(set, chunk)
	})
}
