// Package store keeps everything that hookd must not forget in one bbolt file.
//
// An event is stored once, in an append-only log. Each subscription has a [Queue] of consecutively numbered
// entries that refer to the log. Tables hold everything else as plain bytes.
//
// # The journal
//
// For every leaf page that a commit changes, bbolt rewrites all the pages above it, and most of hookd's writes
// land on different leaves. So those writes are appended to a journal and kept in memory. Later commits fold
// them into their buckets in key order, which lets many share a page. A commit therefore costs about the same
// whatever it holds.
//
// # Failure
//
// A transaction cannot be rolled back, because it changes memory as well as the file. If a commit fails, the
// store refuses all further writes and [Store.Maintain] returns the cause. The file still holds the last
// commit whole.
//
// # Lock order
//
// Store.writer is taken first, then bbolt's own locks, then Store.mu. Store.mu is never held while the disk is
// used or a caller's function runs. The function given to [Store.Update] runs with Store.writer held.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

var (
	metaBucket = []byte("meta")
	versionKey = []byte("version")
	sizesKey   = []byte("sizes")

	errClosed = errors.New("the database is closed")
)

// Options bound what a Store keeps.
type Options struct {
	MaxBytes  int64         // 0 is 1 GiB
	Retention time.Duration // 0 is 72 hours
	// Gap writes the message that stands in a queue for dropped ones, which were queued between from and to.
	// If it is nil, that message is a JSON object with the fields dropped, from and to.
	Gap func(dropped uint64, from, to time.Time) []byte
	// OnQueued is called, with no lock held, after each commit that gives a queue more to deliver. It may be nil.
	OnQueued func(queue uint64)
}

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	db        *bolt.DB
	path      string
	opts      Options
	roomShort chan struct{} // wakes Maintain when the store is nearly full
	failed    chan struct{} // closed when err is set

	writer  sync.Mutex         // held for a whole write transaction
	sweptTo [tableCount]string // the key after which each table's next sweep starts
	folded  int                // how many keys of journal.frozenOrder are in their buckets

	mu        sync.Mutex
	err       error // why writes are refused; nil while they are not
	journal   journal
	sizes     [tableCount]tableSize
	queues    map[uint64]*Queue
	index     queueIndex
	dirty     []*Queue              // queues whose state the next commit must save
	onQueued  func(queue uint64)    // may be nil
	pinned    func(key string) bool // set by Maintain; while it is nil, every account is kept
	used      int64                 // bytes in pages that hold something
	dropped   uint64                // for Usage.Dropped
	markLimit uint64                // how many marks of each kind a queue keeps at present
}

// Open opens the database in dir, and creates both if need be.
func Open(dir string, o Options) (*Store, error) {
	if o.MaxBytes == 0 {
		o.MaxBytes = 1 << 30
	}
	if o.Retention == 0 {
		o.Retention = 72 * time.Hour
	}
	if o.Gap == nil {
		o.Gap = defaultGap
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	db, err := openFile(dir, o.MaxBytes)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, path: filepath.Join(dir, fileName), opts: o, onQueued: o.OnQueued, roomShort: make(chan struct{}, 1), failed: make(chan struct{}),
		queues: map[uint64]*Queue{}, index: newQueueIndex(), markLimit: maxMarks,
	}
	s.journal.active = overlay{}
	if err := errors.Join(removeLeftovers(dir), db.Update(s.load)); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("read %s: %w", filepath.Join(dir, fileName), err)
	}
	s.used = s.measure()
	return s, nil
}

func defaultGap(dropped uint64, from, to time.Time) []byte {
	return fmt.Appendf(nil, `{"dropped":%d,"from":%q,"to":%q}`,
		dropped, from.UTC().Format(time.RFC3339Nano), to.UTC().Format(time.RFC3339Nano))
}

func (s *Store) load(tx *bolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	if err := meta.Put(versionKey, []byte(strconv.Itoa(version))); err != nil {
		return err
	}
	for _, t := range tables {
		if _, err := tx.CreateBucketIfNotExists(t.name); err != nil {
			return err
		}
	}
	s.decodeSizes(meta.Get(sizesKey))
	(&Tx{s: s, bolt: tx}).Scan(journalTable, "", "", func(_ string, record []byte) bool {
		err = s.journal.replay(record)
		return err == nil
	})
	if err != nil {
		return err
	}
	s.loadQueues(tx.Bucket(tables[queueTable].name))
	return nil
}

// Close commits what is staged and releases the file.
func (s *Store) Close() error {
	s.writer.Lock()
	defer s.writer.Unlock()
	var err error
	if s.Err() == nil {
		s.db.NoFreelistSync = false // With the list of free pages saved, bbolt need not rebuild it.
		_, err = s.commit(func(*Tx) {})
		s.fail(errClosed)
	}
	return errors.Join(err, s.db.Close())
}

// Err returns nil while the store can be written to.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Store) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
		close(s.failed)
	}
}

// Usage describes the whole store.
type Usage struct {
	File, Used, Limit int64  // bytes
	Queued            uint64 // undelivered messages in all queues
	Dropped           uint64 // undelivered messages and dead letters lost to the limits since Open
}

// Usage measures the store now.
func (s *Store) Usage() Usage {
	u := Usage{Limit: s.opts.MaxBytes}
	if info, err := os.Stat(s.db.Path()); err == nil {
		u.File = info.Size()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	u.Used, u.Queued, u.Dropped = s.used, s.index.queued, s.dropped
	return u
}

// Limits returns the options in force.
func (s *Store) Limits() Options { return s.opts }
