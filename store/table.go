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
	tableCount
)

const byRetention time.Duration = -1

type tableInfo struct {
	name      []byte
	fill      float64       // how full a split leaves a page; high for tables whose keys ascend
	journaled bool          // its writes go through the journal, and each value starts with the time of writing
	numbers   uint64        // how many numbers make up a key, if the store decodes the keys; otherwise 0
	ttl       time.Duration // how long an entry is kept; 0 is for ever
	evictable bool          // it may lose its older entries when room is short
}

var tables = [tableCount]tableInfo{
	Subscriptions: {name: []byte("subscriptions"), fill: 0.9},
	Keys:          {name: []byte("keys"), fill: 0.5},
	Jobs:          {name: []byte("jobs"), fill: 0.7},
	Held:          {name: []byte("held"), fill: 0.7},
	Waiting:       {name: []byte("waiting"), fill: 1},
	WaitingIndex:  {name: []byte("waiting-index"), fill: 0.7},
	Cursors:       {name: []byte("cursors"), fill: 0.5, journaled: true},
	Accounts:      {name: []byte("accounts"), fill: 0.7, journaled: true, ttl: byRetention, evictable: true},
	Identities:    {name: []byte("identities"), fill: 0.7, journaled: true, ttl: 24 * time.Hour, evictable: true},
	Recent:        {name: []byte("recent"), fill: 0.7, journaled: true, ttl: byRetention, evictable: true},
	Tokens:        {name: []byte("tokens"), fill: 0.7, journaled: true, ttl: 2 * time.Hour},
	queueTable:    {name: []byte("queues"), fill: 0.8, journaled: true, numbers: 1},
	entryTable:    {name: []byte("entries"), fill: 0.9, journaled: true},
	noteTable:     {name: []byte("notes"), fill: 0.8, journaled: true},
	attemptTable:  {name: []byte("attempts"), fill: 0.7, journaled: true, numbers: 2, ttl: byRetention, evictable: true},
	deadTable:     {name: []byte("dead-letters"), fill: 0.9, journaled: true, numbers: 2, ttl: byRetention, evictable: true},
	markTable:     {name: []byte("marks"), fill: 0.7, journaled: true},
	eventTable:    {name: []byte("events"), fill: 1},
	refTable:      {name: []byte("refs"), fill: 0.9},
	journalTable:  {name: []byte("journal"), fill: 1},
	pieceTable:    {name: []byte("pieces"), fill: 1},
}

// entryOverhead is what bbolt adds to each key and value.
const entryOverhead = 16

type tableSize struct{ entries, bytes int64 }

// Size returns how many entries a table holds, and their bytes. Entries still in the journal are left out.
func (s *Store) Size(t Table) (entries, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sizes[t].entries, s.sizes[t].bytes
}

func (s *Store) encodeSizesLocked() []byte {
	var b []byte
	for _, size := range s.sizes {
		b = appendNumbers(b, uint64(size.entries), uint64(size.bytes))
	}
	return b
}

func (s *Store) decodeSizes(b []byte) {
	for t := range s.sizes {
		var entries, bytes uint64
		b = readNumbers(b, &entries, &bytes)
		s.sizes[t] = tableSize{int64(entries), int64(bytes)}
	}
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
