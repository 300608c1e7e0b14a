package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var errForeign = errors.New("it is not a hookd database")

// A newerFormatError holds the format that was found.
type newerFormatError int

func (e newerFormatError) Error() string {
	return fmt.Sprintf("a newer hookd wrote it (format %d, and this one reads up to %d): upgrade, or restore a backup", int(e), version)
}

// An inspection checks every page and checksum of a file before bbolt is allowed to write to it.
type inspection struct {
	*pageWalker
	damage  *damageLog
	buckets map[string]element // those not yet walked
	repairs map[int64]byte     // corrected bytes of keys, by offset in the file
}

// inspect returns an error, and leaves the file untouched, if the store cannot use it. Otherwise it logs the
// lesser damage that it finds, and corrects keys that have one flipped bit.
func inspect(path string, damage *damageLog) error {
	if info, err := os.Stat(path); err != nil {
		return err
	} else if info.Size() == 0 {
		return &damageError{path, errors.New("it is empty")}
	}
	// Opened for reading, bbolt takes the lock and looks at nothing but the first two pages.
	db, file, err := openBolt(path, bolt.Options{ReadOnly: true})
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	} else if err != nil {
		return &damageError{path, fmt.Errorf("its first pages are empty or garbled, or %w", errForeign)}
	}
	defer db.Close()
	defer readAhead(path)()

	in := &inspection{damage: damage, buckets: map[string]element{}, repairs: map[int64]byte{}}
	err = in.checkFile(file, db.Info().PageSize)
	if _, newer := errors.AsType[newerFormatError](err); newer || errors.Is(err, errForeign) {
		return err
	} else if err != nil {
		return &damageError{path, err}
	}
	return in.writeRepairs(path)
}

// readAhead reads the file from its start into the page cache, until it is stopped. An inspection visits the
// pages in no order, and would otherwise fetch them from the disk one at a time.
func readAhead(path string) (stop func()) {
	f, _ := os.Open(path) // A nil file only returns errors.
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(io.Discard, f) })
	return func() {
		_ = f.Close()
		reading.Wait()
	}
}

func (in *inspection) checkFile(file *os.File, pageSize int) error {
	meta, err := readMeta(file, pageSize, 0)
	second, secondErr := readMeta(file, pageSize, 1)
	if err != nil || secondErr == nil && second.commit > meta.commit {
		meta = second
	}
	if err != nil || secondErr != nil {
		// A power cut in the middle of a commit can do this too, so it is no reason to refuse the file.
		in.damage.add(metaTable, "", "one of the two newest commits is unreadable, and the other is used")
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if size := int64(meta.pages) * int64(pageSize); info.Size() < size {
		return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), size)
	}
	in.pageWalker = newPageWalker(file, pageSize, meta)
	if err := in.checkBuckets(); err != nil {
		return err
	}
	return in.checkFreelist()
}

func (in *inspection) checkBuckets() error {
	err := in.walkRoot(func(e element) error {
		e.key, e.value = bytes.Clone(e.key), bytes.Clone(e.value)
		in.buckets[string(e.key)] = e
		return nil
	})
	if err != nil {
		return err
	}
	if len(in.buckets) == 0 {
		if in.meta.commit > 1 {
			return errors.New("it has no tables")
		}
		return nil // It has just been created.
	}
	format, saved, err := in.checkMeta()
	if err != nil {
		return err
	}
	for t := range tableCount {
		// A migration that was interrupted leaves buckets of both formats.
		if _, found := in.buckets[t.name()]; found || format == 1 && t < Gaps {
			if err := in.walkNamed(t.name(), func(element) error { return nil }); err != nil {
				return err
			}
		}
		if format > 1 {
			if err := in.checkTable(t, saved.tables[t]); err != nil {
				return err
			}
		}
	}
	for name := range in.buckets {
		return fmt.Errorf("it has an unknown table, %.40q", name)
	}
	return nil
}

func (in *inspection) walkNamed(name string, visit func(element) error) error {
	bucket, found := in.buckets[name]
	if !found {
		return fmt.Errorf("the table %q is missing", name)
	}
	delete(in.buckets, name)
	return in.walkBucket(bucket, func(e element) error {
		if e.isBucket {
			return errGarbled(uint64(e.offset) / uint64(in.pageSize))
		}
		return visit(e)
	})
}

func (in *inspection) checkMeta() (format int, saved summary, err error) {
	values := map[string][]byte{}
	err = in.walkNamed(metaTable.name(), func(e element) error {
		values[string(e.key)] = bytes.Clone(e.value)
		return nil
	})
	format, _ = strconv.Atoi(string(values[versionKey]))
	_, hasQueues := in.buckets[string(queueTable.bucketName())]
	_, hasFormat1Queues := in.buckets[queueTable.name()]
	switch {
	case format > version:
		err = newerFormatError(format)
	case format < 1 && !hasQueues && !hasFormat1Queues:
		err = errForeign
	case err != nil:
	case format < 1:
		err = errors.New("its format number is unreadable")
	case format > 1:
		saved, err = decodeSummary(values[summaryKey])
	}
	return format, saved, err
}

func (in *inspection) checkTable(t Table, want tableSummary) error {
	var found tableSummary
	policy := tables[t].onDamage
	err := in.walkNamed(string(t.bucketName()), func(e element) error {
		found.entries++
		found.checksums += storedChecksum(e.value)
		if verified(t, e.key, e.value) != nil {
			return nil
		}
		// A wrong key is worse than a wrong value. It is out of order, which hides its neighbours from a search,
		// and it no longer says whose value was lost.
		if i := repairKey(t, e.key, e.value); i >= 0 {
			in.repairs[e.offset+int64(i)] = e.key[i]
			in.damage.add(t, string(e.key), "a key had a flipped bit, and was corrected")
			return nil
		}
		if policy == stopStore {
			return errLostValue(t)
		}
		in.damage.add(t, string(e.key), lostValue)
		return nil
	})
	// A garbled reference can lead to an old copy of a page, in which every checksum is right.
	if err == nil && (policy != readAsAbsent && found.entries != want.entries || policy == stopStore && found.checksums != want.checksums) {
		return fmt.Errorf("the table %q does not hold what was last written to it", t.name())
	}
	return err
}

func (in *inspection) writeRepairs(path string) error {
	if len(in.repairs) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for offset, b := range in.repairs {
		if _, err := file.WriteAt([]byte{b}, offset); err != nil {
			return err
		}
	}
	return file.Sync()
}
