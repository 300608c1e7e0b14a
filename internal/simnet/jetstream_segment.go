package simnet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const segmentHeaderSize = 256

var (
	little     = binary.LittleEndian
	compressor = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	})
)

// segment is one version of a sealed .jss file. It never changes.
type segment struct {
	bounds
	index    int
	checksum uint64
	size     int64
	count    int
	blocks   []segmentBlock
	data     []byte // the file, unless it is on disk
	path     string
}

type bounds struct{ minSeq, maxSeq, minTime, maxTime int64 }

func (b bounds) append(dst []byte) []byte {
	return must(binary.Append(dst, little, []int64{b.minSeq, b.maxSeq, b.minTime, b.maxTime}))
}

type segmentBlock struct {
	bounds              // as first sealed
	rows         []*row // nil when the segment is on disk
	offset, size int64  // of the zstd frame
}

func newSegmentBlock(rows []*row) segmentBlock {
	first, last := rows[0], rows[len(rows)-1]
	return segmentBlock{bounds: bounds{first.seq, last.seq, first.witnessed, last.witnessed}, rows: rows}
}

func (s *segment) name() string {
	digits := strconv.FormatInt(int64(s.index), 36)
	return "seg_" + strings.Repeat("0", 10-len(digits)) + digits + ".jss"
}

func (s *segment) tag() string { return fmt.Sprintf("%016x", s.checksum) }

func encodeRows(rows []*row) []byte {
	out := little.AppendUint32(nil, uint32(len(rows)))
	for _, column := range []func(*row){
		func(r *row) { out = little.AppendUint64(out, uint64(r.seq)) },
		func(r *row) { out = little.AppendUint64(out, uint64(r.witnessed)) },
		func(*row) { out = little.AppendUint64(out, 0) }, // no display time
		func(r *row) { out = append(out, r.kind) },
		func(r *row) { out = append(out, byte(len(r.collection))) },
		func(r *row) { out = little.AppendUint16(out, uint16(len(r.did))) },
		func(r *row) { out = append(out, byte(len(r.rkey))) },
		func(r *row) { out = append(out, byte(len(r.rev))) },
		func(r *row) { out = little.AppendUint32(out, uint32(len(r.payload))) },
		func(r *row) { out = append(out, r.collection...) },
		func(r *row) { out = append(out, r.did...) },
		func(r *row) { out = append(out, r.rkey...) },
		func(r *row) { out = append(out, r.rev...) },
		func(r *row) { out = append(out, r.payload...) },
	} {
		for _, r := range rows {
			column(r)
		}
	}
	return out
}

// segmentWriter lays out a file: the caller writes what add returns, then the footer, and puts
// the header in front. The blooms and the collection index, which only a server reads, are empty.
type segmentWriter struct {
	segment
	blockIndex []byte
	dids       map[string]bool
}

func newSegmentWriter(index int) *segmentWriter {
	return &segmentWriter{segment: segment{index: index, size: segmentHeaderSize}, dids: map[string]bool{}}
}

func (w *segmentWriter) add(b segmentBlock) []byte {
	plain := encodeRows(b.rows)
	out := compressor().EncodeAll(plain, make([]byte, 8))
	b.offset, b.size = w.size+8, int64(len(out)-8)
	little.PutUint64(out, uint64(b.size))

	w.blockIndex = little.AppendUint64(w.blockIndex, uint64(w.size))
	w.blockIndex = must(binary.Append(w.blockIndex, little, []uint32{uint32(b.size), uint32(len(plain)), uint32(len(b.rows))}))
	w.blockIndex = b.append(w.blockIndex)
	if len(w.blocks) == 0 {
		w.bounds = b.bounds
	}
	w.maxSeq, w.maxTime = b.maxSeq, b.maxTime
	w.size += int64(len(out))
	w.count += len(b.rows)
	for _, r := range b.rows {
		w.dids[r.did] = true
	}
	if w.path != "" {
		b.rows = nil
	}
	w.blocks = append(w.blocks, b)
	return out
}

func (w *segmentWriter) finish() (header, footer []byte) {
	blooms := w.size + int64(len(w.blockIndex))
	footer = must(binary.Append(w.blockIndex, little, []uint32{uint32(len(w.blocks)), 0, 0, uint32(len(w.blocks)), 0, 0}))

	header = append(make([]byte, 0, segmentHeaderSize), "jss0\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00"...)
	header = must(binary.Append(header, little, []uint32{uint32(len(w.blocks)), uint32(w.count), uint32(len(w.dids))}))
	header = must(binary.Append(w.append(header), little, []int64{w.size, blooms, blooms, blooms + 8, w.size}))
	header = header[:segmentHeaderSize]
	w.checksum = xxh3.Hash(append(bytes.Clone(header[12:]), footer...))
	little.PutUint64(header[4:], w.checksum)
	w.size += int64(len(footer))
	return header, footer
}

func memorySegment(index int, blocks []segmentBlock) *segment {
	w := newSegmentWriter(index)
	data := make([]byte, segmentHeaderSize)
	for _, b := range blocks {
		data = append(data, w.add(b)...)
	}
	header, footer := w.finish()
	copy(data, header)
	w.data = slices.Concat(data, footer)
	return new(w.segment)
}

// Synthesize adds about size bytes of sealed posts, in files under dir, and returns how many.
// They are for measuring a reader, so they are in no repository, not on the socket and not in memory.
func (j *Jetstream) Synthesize(dir string, size int64) (records int, err error) {
	const segmentSize = 256 << 20
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealLocked()
	for size > 0 {
		s, err := j.synthesizeLocked(dir, min(size, segmentSize))
		if err != nil {
			return records, fmt.Errorf("simnet: %w", err)
		}
		j.segments = append(j.segments, s)
		j.sealed, j.minCursor = j.seq, j.seq
		size -= s.size
		records += s.count
	}
	return records, nil
}

func (j *Jetstream) synthesizeLocked(dir string, size int64) (*segment, error) {
	w := newSegmentWriter(len(j.segments))
	w.path = filepath.Join(dir, w.name())
	file, err := os.Create(w.path)
	if err != nil {
		return nil, err
	}
	noise := rand.NewChaCha8([32]byte{byte(w.index)})
	for err == nil && (w.size < size || len(w.blocks) == 0) {
		at := w.size
		_, err = file.WriteAt(w.add(newSegmentBlock(j.syntheticRowsLocked(noise))), at)
	}
	at := w.size
	header, footer := w.finish()
	_, footerErr := file.WriteAt(footer, at)
	_, headerErr := file.WriteAt(header, 0)
	return new(w.segment), errors.Join(err, footerErr, headerErr, file.Close())
}

// syntheticRowsLocked makes one author's block. Random text keeps it from compressing to nothing.
func (j *Jetstream) syntheticRowsLocked(noise io.Reader) []*row {
	type post struct {
		Type      string `cbor:"$type"`
		Text      string `cbor:"text"`
		CreatedAt string `cbor:"createdAt"`
	}
	random := make([]byte, 185)
	text := func() string {
		must(noise.Read(random))
		return lowerB32.EncodeToString(random)
	}
	now := time.Now()
	did, createdAt := "did:plc:"+text()[:24], datetime(now)
	rows := make([]*row, j.options.BlockRows)
	for i := range rows {
		j.seq++
		key := tid(sharedEpoch + j.seq)
		rows[i] = &row{
			seq: j.seq, witnessed: now.UnixMicro(), kind: rowCreate, did: did, collection: Posts, rkey: key, rev: key,
			payload: encode(post{Posts, text(), createdAt}),
		}
	}
	return rows
}
