package subscribe

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func parsed(t testing.TB, raw []byte) *Frame {
	t.Helper()
	f := new(Frame)
	if err := f.Parse(raw); err != nil {
		t.Fatal(err)
	}
	return f
}

func sources(n int) (list []fields) {
	for i := range n {
		list = append(list, fields{"src": fmt.Sprint("did:web:", i, ".example")})
	}
	return list
}

func wide(n int) fields {
	label := fields{}
	for i := range n {
		label[fmt.Sprint(i)] = i
	}
	return label
}

func nested(depth int) cbor.RawMessage { return append(bytes.Repeat([]byte{0x81}, depth), 0) }

// deep adds a field that nests deeper than the library would encode.
func deep(depth int) []byte {
	return bytes.Replace(commit(1, fields{"x": "here"}), []byte("\x64here"), nested(depth), 1)
}

func samples() map[string]struct {
	raw  []byte
	want Frame
} {
	did, at, rev := []byte(testDID), []byte(testTime), []byte(testRev)
	ops := []fields{
		operation(fields{"action": "update", "path": "a.b.c/~:x", "prev": link(4)}),
		operation(fields{"action": "delete", "path": "a.b.c/y", "cid": nil, "prev": link(5)}),
	}
	return map[string]struct {
		raw  []byte
		want Frame
	}{
		"commit": {commit(7, fields{"ops": ops, "later": fields{"a": 1.5}}), Frame{
			Kind: Commit, Seq: 7, DID: did, Time: at, Rev: rev, Since: []byte("3kaaaaaaaaa22"),
			Commit: testCID(1), PrevData: testCID(2), Blocks: []byte("car"), Ops: []Op{
				{"update", []byte("a.b.c/~:x"), []byte("a.b.c"), []byte("~:x"), testCID(3), testCID(4)},
				{"delete", []byte("a.b.c/y"), []byte("a.b.c"), []byte("y"), nil, testCID(5)},
			},
		}},
		"bare commit": {
			commit(maxSeq, fields{"ops": []int{}, "since": nil, "prevData": absent{}, "blobs": absent{}, "tooBig": absent{}}),
			Frame{Kind: Commit, Seq: maxSeq, DID: did, Time: at, Rev: rev, Commit: testCID(1), Blocks: []byte("car")},
		},
		"sync": {
			marker("#sync", 1, fields{"rev": testRev, "blocks": []byte("car")}),
			Frame{Kind: Sync, Seq: 1, DID: did, Time: at, Rev: rev, Blocks: []byte("car")},
		},
		"identity": {marker("#identity", 1, fields{"handle": 5}), Frame{Kind: Identity, Seq: 1, DID: did, Time: at}},
		"active":   {marker("#account", 1, fields{"active": true}), Frame{Kind: Account, Seq: 1, DID: did, Time: at, Active: true}},
		"inactive": {
			marker("#account", 1, fields{"active": false, "status": "novel"}),
			Frame{Kind: Account, Seq: 1, DID: did, Time: at, Status: []byte("novel")},
		},
		"labels":  {labels(1, fields{"src": "a"}), Frame{Kind: Labels, Seq: 1, Labels: [][]byte{[]byte("\xa1\x63src\x61a")}}},
		"unknown": {marker("#tombstone", 9), Frame{Seq: 9}},
		"info":    {typed("#info", fields{"seq": 9}), Frame{notice: infoNotice, payload: []byte("\xa1\x63seq\x09")}},
		"error":   {encode(fields{"op": -1}, fields{}), Frame{notice: errorNotice, payload: []byte{0xa0}}},
	}
}

func TestParseAndClone(t *testing.T) {
	for name, c := range samples() {
		got := parsed(t, c.raw)
		if c.want.Raw = bytes.Clone(c.raw); !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, *got, c.want)
		}
		clone := got.CopyTo(new(Frame))
		clear(c.raw)
		_ = got.Parse(commit(99))
		if !reflect.DeepEqual(*clone, c.want) {
			t.Errorf("%s: the clone changed with the original", name)
		}
	}
}

func TestParseAllocatesNothing(t *testing.T) {
	all := [][]byte{{0xff}, commit(1, fields{"rev": "bad"}), labels(1, sources(10)...)}
	for _, c := range samples() {
		all = append(all, c.raw)
	}
	var f Frame
	for _, raw := range all {
		if n := testing.AllocsPerRun(10, func() { _ = f.Parse(raw) }); n != 0 {
			t.Errorf("%v allocations for %q", n, raw)
		}
	}
}

func TestLimitsAndContent(t *testing.T) {
	with := func(key string, value any) []byte { return commit(1, fields{key: value}) }
	sync := func(size int) []byte { return marker("#sync", 1, fields{"rev": testRev, "blocks": make([]byte, size)}) }
	ops := func(n int) []byte { return with("ops", slices.Repeat([]fields{operation()}, n)) }
	many := func(n int) []byte { return labels(1, slices.Repeat(sources(1), n)...) }
	for want, frames := range map[error][][]byte{
		nil: {
			with("blocks", make([]byte, 2_000_000)), sync(10_000), ops(200), with("blobs", make([]int, 10_000)), with("blobs", "not a list"),
			many(10_000), labels(1), labels(1, wide(64)), labels(1, sources(10)...), deep(127),
			with("time", "2026-01-02T03:04:05+05:30"), with("since", ""),
		},
		errBlocksTooBig:  {with("blocks", make([]byte, 2_000_001)), sync(10_001)},
		errTooManyOps:    {ops(201)},
		errTooManyLabels: {many(10_001)},
		errLabelFields:   {labels(1, wide(65))},
		errLabelSources:  {labels(1, sources(11)...)},
		errDID:           {with("repo", "alice.example"), with("repo", absent{}), marker("#identity", 1, fields{"did": "did:"})},
		errRev:           {with("rev", "soon"), with("rev", nil), with("since", "earlier"), marker("#sync", 1, fields{"blocks": []byte{1}})},
		errTime: {
			with("time", "2026-01-02t03:04:05Z"), with("time", "2026-01-02T03:04Z"), with("time", "2026-01-02T03:04:05"),
			with("time", "2026-01-02T03:04:05-00:00"), with("time", absent{}),
		},
		errField: {
			with("repo", 5), with("commit", "text"), with("commit", absent{}), with("blocks", absent{}), with("blocks", "text"),
			with("ops", absent{}), with("ops", fields{}), with("tooBig", 1), with("prevData", []byte{1}),
			marker("#account", 1), marker("#account", 1, fields{"active": "yes"}), marker("#labels", 1),
		},
	} {
		for i, raw := range frames {
			var f Frame
			if err := f.Parse(raw); !errors.Is(err, want) || f.Seq != 1 || (f.Kind == Invalid) != (want != nil) {
				t.Errorf("%v, case %d: kind %d, seq %d, error %v", want, i, f.Kind, f.Seq, err)
			}
		}
	}
}

func TestFramesThatHaveNoPlaceInTheStream(t *testing.T) {
	seq := func(v any) []byte { return commit(1, fields{"seq": v}) }
	header := []byte("\xa2\x61t\x67#commit\x62op\x01")
	broken := [][]byte{
		append(commit(1), 0), deep(129), deep(1 << 20),
		encode(fields{"t": "#commit"}, fields{}), encode(fields{"op": 1}, fields{}), encode(fields{"op": "1"}, fields{}),
		encode([]int{1}, fields{}), encode(fields{"op": 1, "t": "#commit"}, []int{}),
		commit(1, fields{"x": cbor.Tag{Number: 43, Content: 1}}), commit(1, fields{"x": map[int]int{1: 1}}),
		slices.Concat(header, []byte("\xbf\xff")), slices.Concat(header, []byte("\xbb\x7f\xff\xff\xff\xff\xff\xff\xff")),
	}
	for whole, n := commit(1), 0; n < len(whole); n++ {
		broken = append(broken, whole[:n])
	}
	for want, frames := range map[error][][]byte{
		errUnparsable: broken,
		errBadSeq:     {seq(0), seq(-1), seq(int64(1 << 53)), seq("1"), seq(1.0), seq(absent{})},
	} {
		for i, raw := range frames {
			f := parsed(t, commit(5))
			if err := f.Parse(raw); !errors.Is(err, want) || f.Seq != 0 || f.DID != nil || len(f.Ops) > 0 {
				t.Errorf("%v, case %d: seq %d, error %v", want, i, f.Seq, err)
			}
		}
	}
}

func TestBadOperationCostsOnlyItself(t *testing.T) {
	for _, bad := range []any{
		5, nil, operation(fields{"action": "move"}), operation(fields{"cid": nil}), operation(fields{"prev": "text"}),
		operation(fields{"path": "a.b.c"}), operation(fields{"path": "a.b.c/d/e"}), operation(fields{"path": "a/b"}),
		operation(fields{"path": "a.b.c/" + string(bytes.Repeat([]byte("k"), 513))}),
	} {
		longest := operation(fields{"path": "a.b.c/" + string(bytes.Repeat([]byte("k"), 512))})
		if f := parsed(t, commit(1, fields{"ops": []any{operation(), bad, longest}})); len(f.Ops) != 2 || !f.Withheld {
			t.Errorf("%v: %d operations, withheld %t", bad, len(f.Ops), f.Withheld)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	raw := newNumbered().as(1)
	f := parsed(b, raw)
	b.ReportAllocs()
	for b.Loop() {
		_ = f.Parse(raw)
	}
}
