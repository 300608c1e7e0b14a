package jetstream

import (
	"bytes"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

const (
	maxRows      = 1 << 18
	maxBlockSize = 1 << 30  // decompressed
	maxBuffered  = 8 << 20  // a larger block is streamed
	maxNames     = 16 << 20 // a block's collections, DIDs, record keys and revs
	maxWindow    = 32 << 20
	maxPayload   = 4 << 20 // twice what a commit on the firehose can carry
	maxSeq       = 1e15
	rowWidth     = 34 // of the fixed-size columns
)

// The kinds of row.
const (
	kindCreate = iota + 1
	kindUpdate
	kindDelete
	kindIdentity
	kindAccount
	kindSync
	kindResync
)

// row is one line of a block. Its slices are valid until the next block is opened.
type row struct {
	seq, witnessed, display    int64 // the times are Unix microseconds
	kind                       byte
	collection, did, rkey, rev []byte
	size                       int64 // of the payload
}

// A blockReader decodes blocks one at a time. Its memory is bounded whatever sizes a block claims.
type blockReader struct {
	zstd    *zstd.Decoder
	buffer  bytes.Buffer
	columns []byte
	names   []byte

	payloads io.Reader
	skipped  int64 // payload bytes before the current row's that are still unread
	current  int64 // the current row's payload bytes, until they are read
}

func newBlockReader() (*blockReader, error) {
	// With a concurrency of one, the decoder starts no goroutine.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow))
	return &blockReader{zstd: decoder}, err
}

func (b *blockReader) close() { b.zstd.Close() }

// read visits the rows of a compressed block, but none unless the whole block is valid.
func (b *blockReader) read(frame []byte, visit func(*row) error) error {
	plain, size, err := b.decompress(frame)
	if err != nil {
		return err
	}
	return b.readRows(plain, size, visit)
}

// decompress checks the frame's checksum, which comes last. A block too large to hold is
// decompressed twice instead: once for that check, and again as its rows are read.
func (b *blockReader) decompress(frame []byte) (plain io.Reader, size int64, err error) {
	var header zstd.Header
	if header.Decode(frame) != nil || !header.HasCheckSum {
		return nil, 0, corrupt("a block is not a zstd frame with a checksum")
	}
	if err := b.zstd.Reset(bytes.NewReader(frame)); err != nil {
		return nil, 0, err
	}
	b.buffer.Reset()
	// Stopping a little short keeps the buffer from doubling for its last read.
	const limit = maxBuffered - 64<<10
	size, err = b.buffer.ReadFrom(io.LimitReader(b.zstd, limit))
	if err == nil && size < limit {
		return &b.buffer, size, nil
	}
	var rest int64
	if err == nil {
		rest, err = io.Copy(io.Discard, io.LimitReader(b.zstd, maxBlockSize))
	}
	if err != nil {
		return nil, 0, corrupt("a block does not decompress: %v", err)
	}
	size += rest
	if size > maxBlockSize {
		return nil, 0, corrupt("a block decompresses to over %d MiB", maxBlockSize>>20)
	}
	return b.zstd, size, b.zstd.Reset(bytes.NewReader(frame))
}

// table is a block's fixed-size columns.
type table struct {
	data []byte
	n    int
}

// at returns row i without its names, and their four lengths.
func (t table) at(i int) (r row, names [4]int) {
	d, n := t.data, t.n
	return row{
		seq:       int64(littleEndian.Uint64(d[8*i:])),
		witnessed: int64(littleEndian.Uint64(d[8*n+8*i:])),
		display:   int64(littleEndian.Uint64(d[16*n+8*i:])),
		kind:      d[24*n+i],
		size:      int64(littleEndian.Uint32(d[30*n+4*i:])),
	}, [4]int{int(d[25*n+i]), int(littleEndian.Uint16(d[26*n+2*i:])), int(d[28*n+i]), int(d[29*n+i])}
}

// check returns the size of each of the four name columns, given that of the whole block.
func (t table) check(size int64) (names [4]int64, err error) {
	var previous, allNames, payloads int64
	for i := range t.n {
		r, lengths := t.at(i)
		if r.kind < kindCreate || r.kind > kindResync {
			return names, corrupt("a row has the unknown kind %d", r.kind)
		}
		if r.seq <= previous || r.seq >= maxSeq {
			return names, corrupt("a row's sequence number is out of order or range")
		}
		previous = r.seq
		payloads += r.size
		for column, length := range lengths {
			names[column] += int64(length)
			allNames += int64(length)
		}
	}
	if 4+int64(len(t.data))+allNames+payloads != size {
		return names, corrupt("a block's columns do not add up to its size")
	}
	if allNames > maxNames {
		return names, corrupt("a block has over %d MiB of names", maxNames>>20)
	}
	return names, nil
}

func (b *blockReader) readRows(plain io.Reader, size int64, visit func(*row) error) error {
	if err := fill(&b.columns, plain, 4); err != nil {
		return err
	}
	n := int64(littleEndian.Uint32(b.columns))
	if n > maxRows || n*rowWidth > size {
		return corrupt("a block claims %d rows", n)
	}
	if err := fill(&b.columns, plain, n*rowWidth); err != nil {
		return err
	}
	t := table{b.columns, int(n)}
	sizes, err := t.check(size)
	if err != nil {
		return err
	}
	if err := fill(&b.names, plain, sizes[0]+sizes[1]+sizes[2]+sizes[3]); err != nil {
		return err
	}
	var names [4][]byte
	rest := b.names
	for column, size := range sizes {
		names[column], rest = rest[:size], rest[size:]
	}

	b.payloads, b.skipped, b.current = plain, 0, 0
	var r row
	var lengths [4]int
	for i := range t.n {
		r, lengths = t.at(i)
		for column, field := range [...]*[]byte{&r.collection, &r.did, &r.rkey, &r.rev} {
			*field, names[column] = names[column][:lengths[column]], names[column][lengths[column]:]
		}
		b.skipped, b.current = b.skipped+b.current, r.size
		if err := visit(&r); err != nil {
			return err
		}
	}
	return nil
}

// payload returns a copy of the payload of the row being visited.
func (b *blockReader) payload() ([]byte, error) {
	if b.skipped > 0 {
		if _, err := io.CopyN(io.Discard, b.payloads, b.skipped); err != nil {
			return nil, truncated(err)
		}
	}
	payload := make([]byte, b.current)
	b.skipped, b.current = 0, 0
	_, err := io.ReadFull(b.payloads, payload)
	return payload, truncated(err)
}

func fill(buffer *[]byte, r io.Reader, size int64) error {
	*buffer = slices.Grow((*buffer)[:0], int(size))[:size]
	_, err := io.ReadFull(r, *buffer)
	return truncated(err)
}
