package simnet

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"io"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

var (
	dagCBOR  = must(cbor.EncOptions{Sort: cbor.SortLengthFirst, NilContainers: cbor.NilContainerAsEmpty}.EncMode())
	lowerB32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
)

// must is for errors that only a bug in this package or its caller can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic("simnet: " + err.Error())
	}
	return v
}

func encode(v any) []byte { return must(dagCBOR.Marshal(v)) }

// CID is the binary CID of a DAG-CBOR block. In a Record it encodes as a link.
type CID [36]byte

func cidOf(block []byte) CID {
	c := CID{0x01, 0x71, 0x12, 0x20}
	hash := sha256.Sum256(block)
	copy(c[4:], hash[:])
	return c
}

func (c CID) String() string { return "b" + lowerB32.EncodeToString(c[:]) }

// MarshalCBOR writes tag 42 around a zero byte and the CID.
func (c CID) MarshalCBOR() ([]byte, error) {
	return append([]byte{0xd8, 42, 0x58, 37, 0}, c[:]...), nil
}

// car writes a CAR file. Its destinations, buffers and HTTP answers, have no error worth handling.
type car struct{ w io.Writer }

func newCAR(w io.Writer, root CID) car {
	header := encode(object{"version": 1, "roots": []CID{root}})
	_, _ = w.Write(append(binary.AppendUvarint(nil, uint64(len(header))), header...))
	return car{w}
}

func (c car) add(id CID, block []byte) {
	prefix := binary.AppendUvarint(make([]byte, 0, 48), uint64(len(id)+len(block)))
	_, _ = c.w.Write(append(prefix, id[:]...))
	_, _ = c.w.Write(block)
}

// tidClock issues TIDs that follow the wall clock and never repeat.
type tidClock struct {
	mu   sync.Mutex
	last int64 // Unix microseconds
}

func (c *tidClock) next() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, time.Now().UnixMicro())
	return tid(c.last)
}

func tid(micros int64) string {
	var text [13]byte
	for i, v := 12, uint64(micros)<<10; i >= 0; i, v = i-1, v>>5 {
		text[i] = "234567abcdefghijklmnopqrstuvwxyz"[v&31]
	}
	return string(text[:])
}

func datetime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
