package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	stampSize = 4   // bytes before each journaled value, which hold the Unix time of its writing in seconds
	minFold   = 256 // the fewest keys that a commit sets out to fold

	// maxActiveKeys bounds the overlays' memory, since a small write takes three times its size there.
	maxActiveKeys = 50_000

	// recordSize is the most bytes in a journal record or a piece. bbolt never splits a leaf of four entries,
	// however large they are, and needs adjacent pages for a large leaf. Four entries of this size fit in one page.
	recordSize = 990
)

type slot struct {
	table Table
	key   string
}

// An overlay holds journaled writes that are not yet in their buckets. A nil value is a deletion.
type overlay map[slot][]byte

// The journal has two generations. The active one takes new writes, while each commit folds a part of the
// frozen one into the buckets.
type journal struct {
	pending [][]byte // records of the writes that are not yet committed
	writes  int      // how many writes those records hold

	active      overlay
	activeBytes int
	foldNow     bool // freeze active however small it is, because only entries in buckets can expire

	frozen        overlay // never written to; nil when there is nothing to fold
	frozenOrder   []slot  // the keys of frozen, sorted
	frozenThrough uint64  // the number of the last journal record whose writes are in frozen
}

// Stage writes to a journaled table, or deletes when value is nil, without waiting for the disk.
// The write can be read at once, and is durable no later than any Update that starts after it.
func (s *Store) Stage(t Table, key string, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stageLocked(t, key, value)
}

func (s *Store) stageLocked(t Table, key string, value []byte) {
	if !foldable(t, uint64(len(key))) {
		panic("store: staged a write that could never be folded")
	}
	if value != nil {
		stamp := binary.BigEndian.AppendUint32(make([]byte, 0, stampSize+len(value)+checksumSize), uint32(time.Now().Unix()))
		value = append(stamp, value...)
	}
	s.stageStampedLocked(t, key, value)
}

// stageStampedLocked keeps value, and may use its spare capacity.
func (s *Store) stageStampedLocked(t Table, key string, value []byte) {
	j := &s.journal
	j.active[slot{t, key}] = value
	if t == noteTable {
		s.mayHaveNoteLocked(key)
	}
	header := appendNumbers(make([]byte, 0, 16), uint64(t), uint64(len(key)), uint64(len(value)))
	size := len(header) + len(key) + len(value)
	if n := len(j.pending); n == 0 || len(j.pending[n-1])+size > recordSize {
		j.pending = append(j.pending, make([]byte, 0, max(size, recordSize)+checksumSize))
	}
	record := &j.pending[len(j.pending)-1]
	*record = append(append(append(*record, header...), key...), value...)
	j.writes++
	j.activeBytes += size
}

func (j *journal) holds(at slot) bool {
	_, active := j.active[at]
	_, frozen := j.frozen[at]
	return active || frozen
}

// replay adds a record to the overlay. Some of it may have been folded already, and folding it again does no harm.
func (j *journal) replay(b []byte) error {
	j.activeBytes += len(b)
	for len(b) > 0 {
		var t, keySize, valueSize uint64
		b = readNumbers(b, &t, &keySize, &valueSize)
		if t >= uint64(tableCount) || !foldable(Table(t), keySize) || keySize > uint64(len(b)) ||
			valueSize > uint64(len(b))-keySize || valueSize > 0 && valueSize < stampSize {
			return errors.New("a record of the journal is malformed")
		}
		j.active[slot{Table(t), string(b[:keySize])}] = append([]byte(nil), b[keySize:keySize+valueSize]...)
		b = b[keySize+valueSize:]
	}
	return nil
}

func foldable(t Table, keySize uint64) bool {
	return tables[t].journaled && keySize >= max(1, 8*tables[t].numbers) && keySize <= bolt.MaxKeySize
}

// journalLimitLocked is the size in bytes at which the active generation is frozen. It grows with the number of
// queues, so that a fold has several entries for each page that it rewrites.
func (s *Store) journalLimitLocked() int {
	return min(max(512*len(s.queues), 512<<10), 8<<20, int(s.opts.MaxBytes/32))
}

// journalBehindLocked reports whether the active generation is full while the frozen one is still being folded.
func (s *Store) journalBehindLocked() bool {
	return s.journal.frozen != nil && s.journal.activeBytes > s.journalLimitLocked()
}

func (s *Store) journalBehind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journalBehindLocked()
}

// writeJournal appends the pending records. It also folds twice as many keys as were written, so that folding
// keeps ahead of writing, and reports whether that finished the frozen generation.
func (tx *Tx) writeJournal() (foldDone bool) {
	s := tx.s
	s.mu.Lock()
	j := &s.journal
	for _, q := range s.dirty {
		q.saveLocked()
	}
	tx.saved, s.dirty = s.dirty, nil
	pending, writes := j.pending, j.writes
	j.pending, j.writes = nil, 0
	freeze := j.frozen == nil && len(j.active) > 0 && (j.foldNow || j.activeBytes > s.journalLimitLocked() || len(j.active) > maxActiveKeys)
	keys := max(minFold, 2*writes)
	if s.journalBehindLocked() || s.closing {
		keys = math.MaxInt32
	}
	if freeze {
		j.frozen, j.active, j.activeBytes, j.foldNow = j.active, overlay{}, 0, false
	}
	s.mu.Unlock()

	tx.recordJournal(pending)
	for _, record := range pending {
		tx.insert(journalTable, NumberKey(tx.Sequence(journalTable)), record)
	}
	if freeze {
		j.frozenThrough, s.folded = s.summary.tables[journalTable].sequence, 0
		j.frozenOrder = slices.AppendSeq(make([]slot, 0, len(j.frozen)), maps.Keys(j.frozen))
		slices.SortFunc(j.frozenOrder, func(a, b slot) int {
			return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.key, b.key))
		})
	}
	return j.frozen != nil && tx.fold(keys)
}

// fold writes up to a number of frozen keys to their buckets. It stops early if they lie on many pages, because
// until the commit each of those pages is held in memory and takes room in the file twice.
func (tx *Tx) fold(keys int) (done bool) {
	s, j := tx.s, &tx.s.journal
	tx.folding = true
	end := min(s.folded+keys, len(j.frozenOrder))
	for maxPages := tx.touchedPages() + min(max(s.opts.MaxBytes>>17, 16), 1024); s.folded < end && tx.touchedPages() < maxPages; s.folded++ {
		at := j.frozenOrder[s.folded]
		tx.write(at.table, at.key, j.frozen[at])
	}
	if s.folded < len(j.frozenOrder) {
		return false
	}
	// The records are numbered consecutively, up to the table's sequence.
	records := s.summary.tables[journalTable]
	for n := records.sequence + 1 - uint64(records.entries); n <= j.frozenThrough; n++ {
		tx.erase(journalTable, NumberKey(n))
	}
	return true
}

// foldJournal commits until everything that was staged before it is in the buckets. The caller holds s.writer.
func (s *Store) foldJournal() error {
	s.closing = true
	for range 2 { // The first round may only finish a fold that was under way.
		s.mu.Lock()
		s.journal.foldNow = true
		s.mu.Unlock()
		for folding := true; folding; folding = s.journal.frozen != nil {
			if _, err := s.commit(func(*Tx) {}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) touchedPages() int64 {
	stats := tx.bolt.Stats()
	return stats.GetNodeCount()
}
