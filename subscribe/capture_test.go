package subscribe

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/sharedtest"
)

func readCapture(t *testing.T, name string) []byte {
	data, err := os.ReadFile(sharedtest.Path(t, "testdata/pds-capture/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func capturedFrames(t *testing.T, name string) map[int64]*Frame {
	frames := map[int64]*Frame{}
	for data := readCapture(t, name); len(data) > 0; {
		end := 4 + binary.LittleEndian.Uint32(data)
		compareWithLibrary(t, data[4:end])
		f := parsed(t, data[4:end])
		if f.Kind == Unknown || f.Withheld {
			t.Errorf("frame %d was not understood", f.Seq)
		}
		frames[f.Seq], data = f, data[end:]
	}
	return frames
}

func expectedLines[Line any](t *testing.T, name string) (lines []Line) {
	for text := range bytes.Lines(readCapture(t, name)) {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

func cidText(binary []byte) string {
	if id, err := cid.Cast(binary); err == nil {
		return id.String()
	}
	return ""
}

func TestFramesOfTheReferencePDS(t *testing.T) {
	type line struct {
		Seq                                                                  int64
		Kind, DID, Time, Rev, Status, Operation, Collection, RKey, CID, Prev string
		Active                                                               bool
	}
	frames := capturedFrames(t, "frames.bin")
	if len(frames) != 319 {
		t.Errorf("%d frames", len(frames))
	}
	for _, want := range expectedLines[line](t, "expected.jsonl") {
		f := frames[want.Seq]
		got := line{Seq: f.Seq, DID: string(f.DID), Rev: string(f.Rev), Status: string(f.Status), Active: f.Active}
		if f.Kind != Commit {
			got.Kind, got.Time = map[Kind]string{Sync: "sync", Identity: "identity", Account: "account"}[f.Kind], string(f.Time)
		}
		// A line is the net effect of all operations on its path.
		ops := slices.DeleteFunc(slices.Clone(f.Ops), func(op Op) bool { return string(op.Path) != want.Collection+"/"+want.RKey })
		if len(ops) > 0 {
			last := ops[len(ops)-1]
			got.Operation, got.Collection, got.RKey = last.Action, string(last.Collection), string(last.RKey)
			got.CID, got.Prev = cidText(last.CID), cidText(ops[0].Prev)
			if len(ops) > 1 && last.CID != nil {
				got.Operation = map[bool]string{true: "create", false: "update"}[ops[0].Action == "create"]
			}
		}
		if got != want {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
	}
}

func TestLabelsOfOzone(t *testing.T) {
	type line struct {
		Seq                     int64
		Src, URI, CID, Val, Cts string
	}
	frames, lines := capturedFrames(t, "labels.bin"), expectedLines[line](t, "expected_labels.jsonl")
	if len(lines) != 12 {
		t.Errorf("%d labels", len(lines))
	}
	for _, want := range lines {
		f := frames[want.Seq]
		text := func(key string) string { value, _ := labelText(f.Labels[0], key); return string(value) }
		if got := (line{f.Seq, text("src"), text("uri"), text("cid"), text("val"), text("cts")}); got != want {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
		f.Labels = f.Labels[1:]
	}
}
