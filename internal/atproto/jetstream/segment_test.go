package jetstream

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/sharedtest"
	"github.com/hookd/hookd/internal/simnet"
)

func testBlockReader(t testing.TB) *blockReader {
	blocks, err := newBlockReader()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(blocks.close)
	return blocks
}

func readSegment(file []byte, blocks *blockReader, visit func(*row) error) error {
	r := bytes.NewReader(file)
	header, err := readHeader(r)
	if err != nil {
		return err
	}
	return header.readBlocks(r, func(_ int, size int64) error {
		frame, _ := io.ReadAll(io.LimitReader(r, size))
		return blocks.read(frame, visit)
	})
}

func TestFilesWrittenByJetstream(t *testing.T) {
	type listed struct {
		Seq                             int64
		Witnessed                       int64 `json:"witnessed_us"`
		Display                         int64 `json:"display_us"`
		Kind                            byte
		DID, Collection, RKey, Rev, CID string
		Payload                         string `json:"payload_hex"`
	}
	for _, name := range []string{"allkinds_compacted.jss", "golden_seal.bin", "golden_block.bin"} {
		path := sharedtest.Path(t, "testdata/jss/"+name)
		file, _ := os.ReadFile(path)
		lines, _ := os.ReadFile(path + ".rows.jsonl")
		var got, want []listed
		for line := range bytes.Lines(lines) {
			want = append(want, listed{})
			if err := json.Unmarshal(line, &want[len(want)-1]); err != nil {
				t.Fatal(err)
			}
		}
		blocks := testBlockReader(t)
		visit := func(r *row) error {
			payload, err := blocks.payload()
			e, reason := r.event(payload)
			l := listed{e.Seq, e.Witnessed.UnixMicro(), r.display, r.kind, e.DID, e.Collection, e.RKey, e.Rev, "", hex.EncodeToString(payload)}
			if id, err := cid.Cast(e.CID); err == nil {
				l.CID = id.String()
			}
			if when, _ := time.Parse(time.RFC3339, e.Time); r.display != 0 && when.UnixMicro() != r.display {
				t.Errorf("%s: row %d has the time %s", name, r.seq, e.Time)
			}
			if reason != "" && name != "golden_seal.bin" { // whose revs are made up
				t.Errorf("%s: row %d is rejected: %s", name, r.seq, reason)
			}
			got = append(got, l)
			return err
		}
		var err error
		if name == "golden_block.bin" {
			err = blocks.read(file, visit)
		} else {
			err = readSegment(file, blocks, visit)
		}
		if err != nil || len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: error %v\n got %+v\nwant %+v", name, err, got, want)
		}
	}
}

func smallSegment(t testing.TB) (*world, []byte) {
	w := newWorld(t, simnet.JetstreamOptions{BlockRows: 2})
	w.post(2)
	w.alice.Deactivate()
	w.alice.EmitIdentity()
	w.server.Seal()
	return w, w.firstSegment()
}

func TestEveryDamagedOrMissingByteIsNoticed(t *testing.T) {
	_, file := smallSegment(t)
	blocks := testBlockReader(t)
	contents := func(file []byte) (all []byte, err error) {
		err = readSegment(file, blocks, func(r *row) error {
			payload, err := blocks.payload()
			all = slices.Concat(all, r.did, r.collection, r.rkey, r.rev, payload)
			return err
		})
		return all, err
	}
	want, err := contents(file)
	if err != nil {
		t.Fatal(err)
	}
	for i := range file {
		damaged := bytes.Clone(file)
		damaged[i] ^= 1
		// A few bits of a zstd frame, such as its window size, do not change what it holds.
		if got, err := contents(damaged); !bytes.HasPrefix(want, got) || !errors.Is(err, ErrCorrupt) && (i < headerSize || !bytes.Equal(got, want)) {
			t.Errorf("byte %d changed: %v", i, err)
		}
		if _, err := contents(file[:i]); !errors.Is(err, ErrCorrupt) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
	}
}

func TestNoProgressPastCorruption(t *testing.T) {
	w, file := smallSegment(t)
	damaged := func(at int) []byte {
		return slices.Concat(file[:at], []byte{^file[at]}, file[at+1:])
	}
	for want, tt := range map[string]struct {
		header  http.Header
		file    []byte
		through int64
	}{
		"does not decompress":   {nil, damaged(int(littleEndian.Uint64(file[58:])) - 1), 2},
		"the checksum is wrong": {nil, damaged(len(file) - 1), 4},
		"is not the ETag":       {http.Header{"Etag": {`"00c0ffee00c0ffee"`}}, file, 0},
	} {
		w.answer("getSegment", tt.header, tt.file)
		var through int64
		_, err := w.client.Archive(w.ctx, Filter{}, 0, 0, func(*Event) error { return nil }, func(seq, _ int64) error { through = seq; return nil })
		if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), want) || through != tt.through {
			t.Errorf("got %v through %d, want %q through %d", err, through, want, tt.through)
		}
	}
}

// checkRows returns a visitor for fuzzing, which reads some payloads and skips others.
func checkRows(t *testing.T, blocks *blockReader) func(*row) error {
	return func(r *row) error {
		if r.seq%3 == 0 || r.size > maxPayload {
			return nil
		}
		payload, err := blocks.payload()
		if err != nil || int64(len(payload)) != r.size {
			t.Fatalf("row %d of a sound block: %d of %d bytes, %v", r.seq, len(payload), r.size, err)
		}
		if e, reason := r.event(payload); reason == "" {
			checkEvent(t, e)
		}
		return nil
	}
}

func FuzzSegment(f *testing.F) {
	_, file := smallSegment(f)
	f.Add(file)
	blocks := testBlockReader(f)
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := readSegment(file, blocks, checkRows(t, blocks)); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}

// FuzzBlock starts past the zstd checksum, which no mutated frame would pass.
func FuzzBlock(f *testing.F) {
	_, file := smallSegment(f)
	blocks := testBlockReader(f)
	for rest, i := file[headerSize:], 0; i < 2; i++ {
		end := 8 + littleEndian.Uint64(rest)
		plain, err := blocks.zstd.DecodeAll(rest[8:end], nil)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(plain)
		rest = rest[end:]
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		if err := blocks.readRows(bytes.NewReader(plain), int64(len(plain)), checkRows(t, blocks)); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
