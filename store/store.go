// Package store keeps everything that hookd must not forget in one bbolt file.
//
// An event is stored once, in an append-only log. Each subscription has a [Queue] of consecutively numbered
// entries that refer to the log. Delivered entries stay for replay, and undelivered ones that expire, must make
// room or are purged become one gap. Tables hold everything else as plain bytes.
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
// # Damage
//
// Every value has a checksum, and [Open] checks every page and value before it writes to the file. A queued
// message that is damaged becomes a gap in its place. Damage to a page's structure, or to a table that hookd
// cannot do without, stops the store with an error that names the file. [Tx.Get] says which tables those are.
//
// # Copies
//
// [Store.Replicate] passes on the changes of each commit, and [Store.Apply] makes them in another store that began
// as a [Store.Snapshot] of the first. A copy can be read at any time, and can take the first store's place.
//
// # Lock order
//
// Store.writer is taken first, then bbolt's own locks, then Store.mu. Store.mu is never held while the disk is
// used or a caller's function runs. The function given to [Store.Update] runs with Store.writer held.
package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

var errClosed = errors.New("the database is closed")

// Options bound what a Store keeps.
type Options struct {
	MaxBytes  int64         // 0 is 1 GiB
	Retention time.Duration // 0 is 72 hours
	// Gap writes the message that stands in a queue for dropped ones, which were queued between from and to.
	// If it is nil, that message is a JSON object with the fields dropped, from and to.
	Gap func(dropped uint64, from, to time.Time) []byte
	// DamagedGap is like Gap, for a message that was damaged on disk. If it is nil, Gap is used.
	DamagedGap func(dropped uint64, from, to time.Time) []byte
	// PurgedGap is like Gap, for the messages that [Queue.Purge] has dropped. If it is nil, Gap is used.
	PurgedGap func(dropped uint64, from, to time.Time) []byte
	// Log is told of the damage that the store carries on after. If it is nil, that damage is only counted.
	Log *slog.Logger
	// OnQueued is called, with no lock held, after each commit that gives a queue more to deliver. It may be nil.
	OnQueued func(queue uint64)
	// OnWritten is called for each key of a table that a commit has published or applied, before OnQueued.
	// It must not call Update or keep key. It may be nil.
	OnWritten func(t Table, key []byte)
}

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	db           *bolt.DB
	file         *os.File // the one that db has open
	pageSize     int
	damage       *damageLog
	opened       time.Time
	uptimeBefore uint64 // summary.uptime at that time. Apply changes both, with writer and mu held.
	path         string
	opts         Options
	recent       recentEvents
	roomShort    chan struct{} // wakes Maintain when the store is nearly full
	failed       chan struct{} // closed when err is set

	writer  sync.Mutex         // held for a whole write transaction
	sweptTo [tableCount]string // the key after which each table's next sweep starts
	folded  int                // how many keys of journal.frozenOrder are in their buckets
	closing bool               // each commit folds as much as it can
	// publish is nil unless Replicate has been called.
	publish func(changes []byte) (position string, err error)

	mu        sync.Mutex
	err       error // why writes are refused; nil while they are not
	journal   journal
	summary   summary
	position  string // what Position returns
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
	if o.DamagedGap == nil {
		o.DamagedGap = o.Gap
	}
	if o.PurgedGap == nil {
		o.PurgedGap = o.Gap
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	path := filepath.Join(dir, fileName)
	if err := createFile(path); err != nil {
		return nil, explainOpenError(path, err)
	}
	s, err := newStore(path, o)
	if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		_ = s.db.Close()
		return nil, err
	}
	return s, nil
}

// newStore opens the file and reads its summary.
func newStore(path string, o Options) (*Store, error) {
	damage := newDamageLog(path, o.Log)
	db, file, err := openFile(path, o.MaxBytes, damage)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, file: file, pageSize: db.Info().PageSize, path: path, damage: damage, opened: time.Now(),
		opts: o, onQueued: o.OnQueued, roomShort: make(chan struct{}, 1), failed: make(chan struct{}),
		journal: journal{active: overlay{}}, queues: map[uint64]*Queue{}, index: newQueueIndex(), markLimit: maxMarks,
	}
	err = errors.Join(removeLeftovers(filepath.Dir(path)), db.Update(func(tx *bolt.Tx) (err error) {
		if s.summary, err = loadSummary(tx); err == nil {
			s.position = string(verified(metaTable, []byte(positionKey), tx.Bucket([]byte(metaTable.name())).Get([]byte(positionKey))))
		}
		return err
	}))
	if err != nil {
		_ = db.Close()
		return nil, s.failWriting(err)
	}
	s.uptimeBefore = s.summary.uptime
	return s, nil
}

// load finishes any migration, and reads the journal and the queues.
func (s *Store) load() error {
	for more := true; more; {
		if _, err := s.commit(func(tx *Tx) { tx.guard(func() { more = tx.migrate() }) }); err != nil {
			return err
		}
	}
	return s.read(func(tx *Tx) error {
		tx.Scan(journalTable, "", "", func(_ string, record []byte) bool {
			tx.Fail(s.journal.replay(record))
			return true
		})
		tx.loadQueues()
		return nil
	})
}

// uptime is a clock in ms that stands still while the file is closed.
func (s *Store) uptime() uint64 { return s.uptimeBefore + uint64(time.Since(s.opened).Milliseconds()) }

// Close commits what is staged and releases the file.
func (s *Store) Close() error {
	s.writer.Lock()
	defer s.writer.Unlock()
	var err error
	if s.Err() == nil {
		// Damage in the journal stops the next start, while most damage in the buckets costs only one value.
		err = s.foldJournal()
		if err == nil {
			s.db.NoFreelistSync = false // With the list of free pages saved, bbolt need not rebuild it.
			_, err = s.commit(func(*Tx) {})
		}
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

// Limits returns the options in force.
func (s *Store) Limits() Options { return s.opts }
