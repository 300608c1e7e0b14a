package backfill

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/chain"
	"github.com/hookd/hookd/store"
)

const (
	auditKey = "audit"
	// auditRounds adds up to about an hour. An account that is still unreachable then shows its hole with its next commit.
	auditRounds = 12
)

// Audit has every named account's rev checked against its PDS, since commits may have been missed.
func (b *Backfiller) Audit(tx *store.Tx) {
	tx.Put(store.Cursors, auditKey, []byte(store.NumberKey(tx.Sequence(store.Jobs))))
	tx.AfterCommit(func() { signal(b.auditDue) })
}

func (b *Backfiller) runAudits(ctx context.Context) {
	for ; ctx.Err() == nil; await(ctx, b.auditDue, time.Time{}) {
		var asked string
		b.Store.View(func(tx *store.Tx) { asked = string(tx.Get(store.Cursors, auditKey)) })
		if asked == "" {
			continue
		}
		b.audit(ctx)
		_ = b.Store.Update(func(tx *store.Tx) { // a store that has failed stops hookd
			if ctx.Err() == nil && string(tx.Get(store.Cursors, auditKey)) == asked {
				tx.Delete(store.Cursors, auditKey)
			}
		})
	}
}

// audit stops early if another is asked for.
func (b *Backfiller) audit(ctx context.Context) {
	unchecked := map[string]bool{}
	for _, s := range b.Registry.All() {
		for did := range s.Named() {
			unchecked[did] = true
		}
	}
	for round := 1; len(unchecked) > 0 && round <= auditRounds && ctx.Err() == nil; round++ {
		var g errgroup.Group
		var mu sync.Mutex
		g.SetLimit(workers)
		for _, did := range slices.Collect(maps.Keys(unchecked)) {
			g.Go(func() error {
				if err := b.checkRev(ctx, did); err == nil || errors.Is(err, errAbsent) || errors.Is(err, identity.ErrNotFound) {
					mu.Lock()
					defer mu.Unlock()
					delete(unchecked, did)
				}
				return nil
			})
		}
		_ = g.Wait()
		if len(unchecked) == 0 {
			return
		}
		select {
		case <-b.auditDue:
			signal(b.auditDue)
			return
		case <-time.After(backoff.Wait(round, time.Second, time.Hour)):
		case <-ctx.Done():
		}
	}
}

func (b *Backfiller) checkRev(ctx context.Context, did string) error {
	if ctx.Err() != nil || !b.Registry.Index.Named([]byte(did)) {
		return ctx.Err()
	}
	var head chain.Head
	b.Store.View(func(tx *store.Tx) { head = chain.Load(tx, did) })
	rev, err := b.latestRev(ctx, did)
	if err != nil || rev <= head.Rev {
		return err
	}
	if time.Since(syntax.TIDTime(rev)) < time.Minute {
		b.awaitFirehose(ctx, did, rev)
	}
	return b.Store.Update(func(tx *store.Tx) {
		// A commit that has come since has shown the hole itself, if there was a chain for it to break.
		if now := chain.Load(tx, did); now.Rev < rev || !head.Linked() {
			hole := chain.Hole{DID: did, After: head.Rev, Through: rev, From: head.At, To: time.Now(), Certain: head.Linked()}
			b.fillIn(tx, hole, 0)
			b.resync(tx, hole, 0)
		}
	})
}

func (b *Backfiller) latestRev(ctx context.Context, did string) (string, error) {
	id, err := b.Resolver.Resolve(ctx, did, true)
	if err != nil {
		return "", err
	}
	var answer shortAnswer
	if err := b.pds.get(ctx, id, "getLatestCommit", url.Values{}, &answer); err != nil {
		return "", err
	}
	var commit struct{ Rev string }
	if err := json.Unmarshal(answer.buffer.Bytes(), &commit); err != nil {
		return "", err
	}
	if !syntax.IsTID(commit.Rev) || time.Until(syntax.TIDTime(commit.Rev)) > clockSkew {
		return "", errors.New("getLatestCommit gave no valid rev")
	}
	return commit.Rev, nil
}

type shortAnswer struct{ buffer bytes.Buffer }

func (a *shortAnswer) Write(b []byte) (int, error) {
	if a.buffer.Len()+len(b) > 4<<10 {
		return 0, errors.New("the answer is too long")
	}
	return a.buffer.Write(b)
}
