package store

import (
	"encoding/binary"
	"time"
)

// A Table is a set of keys and values. The numbers are part of the file's format.
type Table uint8

// These tables can be scanned, and keep an entry until it is deleted.
const (
	Subscriptions Table = iota
	Keys
	Jobs         // history still to be fetched
	Held         // live events that wait behind history
	Waiting      // unverified events, by arrival
	WaitingIndex // the same, by account
)

// These tables go through the journal. They are cheap to write and can be staged, but cannot be scanned.
const (
	Cursors    Table = iota + WaitingIndex + 1 // kept until deleted
	Accounts                                   // kept for the retention period, or while pinned
	Identities                                 // kept for a day
	Recent                                     // kept for the retention period
	Tokens                                     // kept for two hours, however short of room

	queueTable
	entryTable
	noteTable
	attemptTable
	deadTable
	markTable

	eventTable
	refTable
	journalTable
	pieceTable
)

// These tables can be scanned too. Format 1 did not have them.
const (
	Gaps Table = iota + pieceTable + 1 // losses that have not been told yet
	Sets                               // sets of accounts, and their members
	tableCount

	metaTable Table = 255 // holds the format number and the summary, and is not in tables
)

const byRetention time.Duration = -1

type tableInfo struct {
	name      string
	fill      float64       // how full a split leaves a page; high for tables whose keys ascend
	journaled bool          // its writes go through the journal, and each value starts with the time of writing
	numbers   uint64        // how many numbers make up a key, if the store decodes the keys; otherwise 0
	ttl       time.Duration // how long an entry is kept; 0 is for ever
	evictable bool          // it may lose its older entries when room is short
	onDamage  damagePolicy
}

var tables = [tableCount]tableInfo{
	Subscriptions: {name: "subscriptions", fill: 0.9, onDamage: stopStore},
	Keys:          {name: "keys", fill: 0.5, onDamage: stopStore},
	Jobs:          {name: "jobs", fill: 0.7, onDamage: stopStore},
	Held:          {name: "held", fill: 0.7, onDamage: readAsEmpty},
	Waiting:       {name: "waiting", fill: 1, onDamage: readAsEmpty},
	WaitingIndex:  {name: "waiting-index", fill: 0.7, onDamage: readAsEmpty},
	Cursors:       {name: "cursors", fill: 0.5, journaled: true, onDamage: stopStore},
	Accounts:      {name: "accounts", fill: 0.7, journaled: true, ttl: byRetention, evictable: true},
	Identities:    {name: "identities", fill: 0.7, journaled: true, ttl: 24 * time.Hour, evictable: true},
	Recent:        {name: "recent", fill: 0.7, journaled: true, ttl: byRetention, evictable: true},
	Tokens:        {name: "tokens", fill: 0.7, journaled: true, ttl: 2 * time.Hour},
	queueTable:    {name: "queues", fill: 0.8, journaled: true, numbers: 1, onDamage: stopStore},
	entryTable:    {name: "entries", fill: 0.9, journaled: true},
	noteTable:     {name: "notes", fill: 0.8, journaled: true, numbers: 1},
	attemptTable:  {name: "attempts", fill: 0.7, journaled: true, numbers: 2, ttl: byRetention, evictable: true},
	deadTable:     {name: "dead-letters", fill: 0.9, journaled: true, numbers: 2, ttl: byRetention, evictable: true},
	markTable:     {name: "marks", fill: 0.7, journaled: true},
	eventTable:    {name: "events", fill: 1},
	refTable:      {name: "refs", fill: 0.9},
	journalTable:  {name: "journal", fill: 1, onDamage: stopStore},
	pieceTable:    {name: "pieces", fill: 1},
	Sets:          {name: "sets", fill: 0.7, onDamage: stopStore},
	Gaps:          {name: "gaps", fill: 0.7, onDamage: stopStore},
}

func (t Table) name() string {
	if t == metaTable {
		return "meta"
	}
	return tables[t].name
}

func (t Table) bucketName() []byte { return []byte("2/" + tables[t].name) }

// entryOverhead is the bytes that bbolt and the checksum add to each key and value.
const entryOverhead = elementSize + checksumSize

// Size returns how many entries a table holds, and their bytes. Entries still in the journal are left out.
func (s *Store) Size(t Table) (entries, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary.tables[t].entries, s.summary.tables[t].bytes
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// readNumbers returns the rest of b. Numbers past its end are zero, so a record can gain fields.
func readNumbers(b []byte, numbers ...*uint64) []byte {
	for _, n := range numbers {
		var size int
		*n, size = binary.Uvarint(b)
		b = b[max(size, 0):]
	}
	return b
}

// NumberKey makes a key that sorts as its numbers do.
func NumberKey(numbers ...uint64) string {
	b := make([]byte, 0, 16)
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return string(b)
}

// KeyNumber reads the number at the start of a key.
func KeyNumber(key string) uint64 { return binary.BigEndian.Uint64([]byte(key[:8])) }
