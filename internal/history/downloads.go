package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/verify"
)

// downloads keeps repositories in temporary files while they are being read, within a limit on their total size.
// Subscriptions that need the same one at the same time share it.
type downloads struct {
	pds      *pds.Client
	resolver *identity.Resolver
	folder   string
	maxBytes int64
	bytes    atomic.Int64

	mu     sync.Mutex
	latest map[downloadKey]*download
}

type downloadKey struct{ did, since string }

type download struct {
	all     *downloads
	started time.Time
	readers int           // downloads.mu guards it.
	ready   chan struct{} // It is closed once the fields below are set.

	file      *os.File
	size      int64
	repo      *verify.Repo
	err       error
	cancelled bool // The subscription that began it stopped it, which is no fault of the account's.
}

func newDownloads(client *pds.Client, resolver *identity.Resolver, folder string, maxBytes int64) *downloads {
	return &downloads{pds: client, resolver: resolver, folder: folder, maxBytes: maxBytes, latest: map[downloadKey]*download{}}
}

// open returns a verified repository whose download began no earlier than notBefore. It can be read until closeRepo.
func (all *downloads) open(ctx context.Context, key downloadKey, notBefore time.Time) (repo *verify.Repo, closeRepo func(), err error) {
	all.mu.Lock()
	d := all.latest[key]
	isNew := d == nil || d.started.Before(notBefore)
	if isNew {
		d = &download{all: all, started: time.Now(), ready: make(chan struct{})}
		all.latest[key] = d
	}
	d.readers++
	all.mu.Unlock()

	if isNew {
		d.err = d.fetch(ctx, key)
		d.cancelled = ctx.Err() != nil
		close(d.ready)
	}
	select {
	case <-d.ready:
		err = d.err
		if err != nil && d.cancelled {
			err = pds.BusyError{}
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		all.close(key, d)
		return nil, nil, err
	}
	return d.repo, func() { all.close(key, d) }, nil
}

func (all *downloads) shortOfRoom() bool { return all.bytes.Load() > all.maxBytes/2 }

func (all *downloads) close(key downloadKey, d *download) {
	all.mu.Lock()
	defer all.mu.Unlock()
	d.readers--
	if d.readers > 0 {
		return
	}
	if all.latest[key] == d {
		delete(all.latest, key)
	}
	if d.file != nil {
		_ = d.file.Close()
	}
	all.bytes.Add(-d.size)
}

func (d *download) fetch(ctx context.Context, key downloadKey) error {
	id, err := d.all.resolver.Resolve(ctx, key.did, true)
	if errors.Is(err, identity.ErrNotFound) {
		return fmt.Errorf("%w: %w", pds.ErrAbsent, err)
	} else if err != nil {
		return err
	}
	if d.file, err = os.CreateTemp(d.all.folder, "repo-"); err != nil {
		return err
	}
	// A file without a name gives its room back however hookd ends.
	if err := os.Remove(d.file.Name()); err != nil {
		return err
	}
	if err = d.all.pds.GetRepo(ctx, id, key.since, d); err == nil {
		d.repo, err = verify.OpenRepo(d.file, d.size, key.did, id.Key, time.Now())
	}
	if errors.Is(err, verify.ErrSignature) || errors.Is(err, pds.ErrAbsent) {
		d.all.resolver.Suspect(key.did) // The account may have moved.
	}
	return err
}

// Write fails at once when other downloads have the room. If it waited, two downloads could wait for each other.
func (d *download) Write(b []byte) (int, error) {
	d.size += int64(len(b))
	total := d.all.bytes.Add(int64(len(b)))
	if d.size > d.all.maxBytes {
		return 0, fmt.Errorf("the repository is larger than %d bytes, a quarter of --max-disk", d.all.maxBytes)
	}
	if total > d.all.maxBytes {
		return 0, pds.BusyError{Wait: backoff.Wait(1, 10*time.Second, time.Minute)}
	}
	return d.file.Write(b)
}
