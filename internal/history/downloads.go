package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/verify"
)

const filePattern = "hookd-download-*"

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
	abandoned bool // The subscription that began it stopped it or found no room, which is no reason for others to.
}

// downloadSpace is the share of --max-disk that repositories may take while they are downloaded.
func downloadSpace(maxDisk int64) int64 { return maxDisk / 4 }

func newDownloads(client *pds.Client, resolver *identity.Resolver, folder string, maxBytes int64) *downloads {
	return &downloads{pds: client, resolver: resolver, folder: folder, maxBytes: maxBytes, latest: map[downloadKey]*download{}}
}

// removeLeftovers deletes the files of downloads that were open when hookd was killed.
func (all *downloads) removeLeftovers() {
	names, _ := fs.Glob(os.DirFS(all.folder), filePattern) // It fails only for a malformed pattern.
	for _, name := range names {
		_ = os.Remove(filepath.Join(all.folder, name))
	}
}

// open returns a verified repository whose download began no earlier than notBefore. It can be read until closeRepo.
func (all *downloads) open(ctx context.Context, owner string, key downloadKey, notBefore time.Time) (repo *verify.Repo, closeRepo func(), err error) {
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
		d.err = d.fetch(ctx, owner, key)
		_, busy := errors.AsType[pds.BusyError](d.err)
		d.abandoned = d.err != nil && (busy || ctx.Err() != nil)
		close(d.ready)
	}
	select {
	case <-d.ready:
		err = d.err
		if d.abandoned && !isNew {
			all.close(key, d)
			return all.open(ctx, owner, key, time.Now().Add(time.Hour)) // No other download will do.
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
	d.removeFile()
}

func (d *download) fetch(ctx context.Context, owner string, key downloadKey) error {
	id, err := d.all.resolver.Resolve(ctx, key.did, true)
	if err == nil {
		err = d.fetchFrom(ctx, owner, id, key.since)
	}
	if _, absent := errors.AsType[pds.AbsentError](err); absent || errors.Is(err, verify.ErrSignature) {
		// The account may have moved, and must then not be reported as gone.
		if current, _ := d.all.resolver.RefreshIfDue(ctx, key.did); current != nil && current != id {
			err = d.fetchFrom(ctx, owner, current, key.since)
		}
	}
	if errors.Is(err, identity.ErrNotFound) {
		return fmt.Errorf("%w: %w", pds.AbsentError{Status: pds.StatusDeleted}, err)
	}
	return err
}

func (d *download) fetchFrom(ctx context.Context, owner string, id *identity.Identity, since string) (err error) {
	d.removeFile()
	if d.file, err = os.CreateTemp(d.all.folder, filePattern); err != nil {
		return err
	}
	if err = d.all.pds.GetRepo(ctx, owner, id, since, d); err == nil {
		d.repo, err = verify.OpenRepo(d.file, d.size, id.DID, id.Key, time.Now())
	}
	return err
}

// removeFile closes the file first, because Windows cannot remove one that is open.
func (d *download) removeFile() {
	if d.file != nil {
		_ = d.file.Close()
		_ = os.Remove(d.file.Name())
	}
	d.all.bytes.Add(-d.size)
	d.file, d.size = nil, 0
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
