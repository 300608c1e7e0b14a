package backfill

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/verify"
)

// A shelf keeps downloaded repositories on disk while they are being read, within a budget.
// Subscriptions that need the same one at the same time share it.
type shelf struct {
	pds      *pdsClient
	resolver *identity.Resolver
	dir      string
	budget   int64
	used     atomic.Int64

	mu     sync.Mutex
	latest map[request]*download
}

type request struct{ did, since string }

type download struct {
	shelf   *shelf
	started time.Time
	readers int           // guarded by shelf.mu
	ready   chan struct{} // closed once the rest is set

	file *os.File
	size int64
	repo *verify.Repo
	err  error

	abandoned bool // by the subscription that began it, which is no fault of the account's
}

func newShelf(pds *pdsClient, resolver *identity.Resolver, dir string, budget int64) *shelf {
	return &shelf{pds: pds, resolver: resolver, dir: dir, budget: budget, latest: map[request]*download{}}
}

// open returns a verified repository whose download began no earlier than notBefore. It can be read until done.
func (s *shelf) open(ctx context.Context, want request, notBefore time.Time) (repo *verify.Repo, done func(), err error) {
	s.mu.Lock()
	d := s.latest[want]
	mine := d == nil || d.started.Before(notBefore)
	if mine {
		d = &download{shelf: s, started: time.Now(), ready: make(chan struct{})}
		s.latest[want] = d
	}
	d.readers++
	s.mu.Unlock()

	if mine {
		d.err = d.fetch(ctx, want)
		d.abandoned = ctx.Err() != nil
		close(d.ready)
	}
	<-d.ready
	done = func() { s.close(want, d) }
	if d.err != nil {
		if done(); d.abandoned {
			return nil, nil, busyError{}
		}
		return nil, nil, d.err
	}
	return d.repo, done, nil
}

func (s *shelf) crowded() bool { return s.used.Load() > s.budget/2 }

func (s *shelf) close(want request, d *download) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.readers--; d.readers > 0 {
		return
	}
	if s.latest[want] == d {
		delete(s.latest, want)
	}
	if d.file != nil {
		_ = d.file.Close()
	}
	s.used.Add(-d.size)
}

func (d *download) fetch(ctx context.Context, want request) error {
	s := d.shelf
	id, err := s.resolver.Resolve(ctx, want.did, true)
	if errors.Is(err, identity.ErrNotFound) {
		return fmt.Errorf("%w: %w", errAbsent, err)
	} else if err != nil {
		return err
	}
	if d.file, err = os.CreateTemp(s.dir, "repo-"); err != nil {
		return err
	}
	// With no name, its room comes back however hookd ends.
	if err := os.Remove(d.file.Name()); err != nil {
		return err
	}
	query := url.Values{}
	if want.since != "" {
		query.Set("since", want.since)
	}
	if err = s.pds.get(ctx, id, "getRepo", query, d); err == nil {
		d.repo, err = verify.OpenRepo(d.file, d.size, want.did, id.Key, time.Now())
	}
	if errors.Is(err, verify.ErrSignature) || errors.Is(err, errAbsent) {
		s.resolver.Suspect(want.did) // the account may have moved
	}
	return err
}

// Write fails rather than waits when other downloads have the room, so that two cannot wait for each other.
func (d *download) Write(b []byte) (int, error) {
	s := d.shelf
	d.size += int64(len(b))
	used := s.used.Add(int64(len(b)))
	if d.size > s.budget {
		return 0, fmt.Errorf("the repository is larger than %d bytes, a quarter of --max-disk", s.budget)
	}
	if used > s.budget {
		return 0, busyError{backoff.Wait(1, 10*time.Second, time.Minute)}
	}
	return d.file.Write(b)
}
