package store

import (
	"errors"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

// version is the format that this package writes. Format 1 had no checksums, and named each bucket as its table.
// Format 2 needs no converting, but its readers would send the entries that are marked as skipped.
const version = 3

// These are the keys of the bucket "meta". The version has no checksum, so that every release can read it.
const (
	versionKey      = "version"
	summaryKey      = "summary"
	format1SizesKey = "sizes"
)

// A summary is saved with every commit.
type summary struct {
	uptime uint64 // ms for which the file has been open, over all runs
	tables [tableCount]tableSummary
}

type tableSummary struct {
	entries, bytes int64
	checksums      uint32 // the sum of those of its entries
	sequence       uint64 // the last number that Tx.Sequence gave; bbolt's own counter has no checksum
}

func (m *summary) encode() []byte {
	b := appendNumbers(make([]byte, 0, 256), m.uptime)
	for _, t := range m.tables {
		b = appendNumbers(b, uint64(t.entries), uint64(t.bytes), uint64(t.checksums), t.sequence)
	}
	return appendChecksum(metaTable, []byte(summaryKey), b)
}

func decodeSummary(raw []byte) (m summary, err error) {
	b := verified(metaTable, []byte(summaryKey), raw)
	if b == nil {
		return m, errLostValue(metaTable)
	}
	b = readNumbers(b, &m.uptime)
	for t := range m.tables {
		var entries, bytes, checksums, sequence uint64
		b = readNumbers(b, &entries, &bytes, &checksums, &sequence)
		m.tables[t] = tableSummary{int64(entries), int64(bytes), uint32(checksums), sequence}
	}
	return m, nil
}

// loadSummary first gives a new file, or one of format 1, the empty buckets of this format. From that commit
// on a release that knows only format 1 refuses the file, so it never sees one that is half migrated.
func loadSummary(tx *bolt.Tx) (m summary, err error) {
	meta, err := tx.CreateBucketIfNotExists([]byte(metaTable.name()))
	if err != nil {
		return m, err
	}
	found, _ := strconv.Atoi(string(meta.Get([]byte(versionKey)))) // A new file has none.
	if err := meta.Put([]byte(versionKey), []byte(strconv.Itoa(version))); err != nil {
		return m, err
	}
	if found > 1 {
		return decodeSummary(meta.Get([]byte(summaryKey)))
	}
	for t := range tableCount {
		if old := tx.Bucket([]byte(t.name())); old != nil {
			m.tables[t].sequence = old.Sequence()
		}
		if _, err := tx.CreateBucket(t.bucketName()); err != nil {
			return m, err
		}
	}
	return m, errors.Join(meta.Put([]byte(summaryKey), m.encode()), meta.Delete([]byte(format1SizesKey)))
}

// migrate moves some entries from the buckets of format 1 to those of this format, and reports whether any may
// be left. Each entry is always in one bucket or the other, so after a crash the next start simply carries on.
// The pages that one transaction frees are used by the next, so the file hardly grows.
func (tx *Tx) migrate() (more bool) {
	room := min(max(tx.s.opts.MaxBytes/256, 64<<10), 2<<20) // bytes
	for t := range tableCount {
		name := []byte(t.name())
		old := tx.bolt.Bucket(name)
		if old == nil {
			continue
		}
		var moved [][]byte
		c := old.Cursor()
		for key, stored := c.First(); key != nil && room > 0; key, stored = c.Next() {
			tx.putStored(t, key, append(make([]byte, 0, len(stored)+checksumSize), stored...))
			moved = append(moved, key)
			room -= int64(entryOverhead + len(key) + len(stored))
		}
		for _, key := range moved {
			tx.check(old.Delete(key))
		}
		if room <= 0 {
			return true
		}
		tx.check(tx.bolt.DeleteBucket(name))
	}
	return false
}
