package verify

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/simnet"
)

// A draft is an honest commit that creates one record and deletes another, beside one that stays.
type draft struct {
	*Commit
	blocks       blockMap
	data, record []byte
}

func newDraft() *draft {
	d := &draft{blocks: blockMap{}}
	d.record = d.blocks.add(object{"text": "honest"})
	old := dagcbor.Sum(nil)
	d.data = d.blocks.tree(map[string][]byte{"a.b.c/new": d.record, "a.b.c/stays": old})
	d.Commit = d.blocks.commit(d.data, blockMap{}.tree(map[string][]byte{"a.b.c/gone": old, "a.b.c/stays": old}),
		Op{Action: "create", Path: []byte("a.b.c/new"), CID: d.record}, Op{Action: "delete", Path: []byte("a.b.c/gone"), Prev: old})
	return d
}

func (d *draft) replace(commit any) {
	d.CID = d.blocks.add(commit)
	d.Blocks = d.blocks.car(d.CID)
}

func (d *draft) resign(name string, value any) {
	commit := unsignedCommit(d.data)
	commit[name] = value
	d.replace(sign(commit))
}

func (d *draft) moveRev(ahead time.Duration) {
	d.Rev = []byte(syntax.TID(testNow.Add(ahead), 0))
	d.resign("rev", string(d.Rev))
}

func (d *draft) omit(cid []byte) {
	delete(d.blocks, string(cid))
	d.Blocks = d.blocks.car(d.CID)
}

func (d *draft) pad(count, size int) {
	data := make([]byte, size)
	d.Blocks = append(d.Blocks, bytes.Repeat(appendSection(nil, dagcbor.Sum(data), data), count)...)
}

func TestCommitRejections(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*draft)
		want Rejection
	}{
		"altered record":   {func(d *draft) { d.Blocks = bytes.Replace(d.Blocks, []byte("honest"), []byte("forged"), 1) }, errBlock},
		"false duplicate":  {func(d *draft) { d.Blocks = appendSection(d.Blocks, d.record, []byte{0xa0}) }, errBlock},
		"short block":      {func(d *draft) { d.Blocks = appendSection(d.Blocks, d.record[:9]) }, errBlock},
		"no CAR":           {func(d *draft) { d.Blocks = nil }, errCAR},
		"truncated":        {func(d *draft) { d.Blocks = d.Blocks[:len(d.Blocks)-1] }, errCAR},
		"CAR version 2":    {func(d *draft) { d.Blocks = bytes.Replace(d.Blocks, []byte("version\x01"), []byte("version\x02"), 1) }, errCAR},
		"no roots":         {func(d *draft) { d.Blocks = appendSection(nil, encode(object{"version": 1, "roots": []int{}})) }, errCAR},
		"large CAR":        {func(d *draft) { d.pad(2, 1e6) }, errTooLarge},
		"large block":      {func(d *draft) { d.pad(1, maxBlockSize+1) }, errTooLarge},
		"many blocks":      {func(d *draft) { d.pad(maxCARBlocks, 1) }, errTooLarge},
		"many operations":  {func(d *draft) { d.Ops = make([]Op, maxOps+1) }, errTooLarge},
		"no commit block":  {func(d *draft) { d.omit(d.CID) }, errCommit},
		"not a map":        {func(d *draft) { d.replace("commit") }, errCommit},
		"version 2":        {func(d *draft) { d.resign("version", 2) }, errCommit},
		"no data":          {func(d *draft) { d.resign("data", nil) }, errCommit},
		"rev is no TID":    {func(d *draft) { d.Rev = []byte("1"); d.resign("rev", "1") }, errCommit},
		"another account":  {func(d *draft) { d.resign("did", "did:web:other.example") }, errCommitMismatch},
		"another rev":      {func(d *draft) { d.Rev = []byte(syntax.TID(testNow, 1)) }, errCommitMismatch},
		"another CID":      {func(d *draft) { d.CID = d.data }, errCommitMismatch},
		"six minutes on":   {func(d *draft) { d.moveRev(6 * time.Minute) }, errFutureRev},
		"unsigned":         {func(d *draft) { d.replace(unsignedCommit(d.data)) }, ErrSignature},
		"data swapped":     {func(d *draft) { c := sign(unsignedCommit(d.record)); c["data"] = link(d.data); d.replace(c) }, ErrSignature},
		"field slipped in": {func(d *draft) { c := sign(unsignedCommit(d.data)); c["x"] = 1; d.replace(c) }, ErrSignature},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDraft()
			tc.edit(d)
			_, err := check(d.Commit)
			wantRejection(t, err, tc.want)
		})
	}
}

func TestCommitOutcomes(t *testing.T) {
	type outcome struct {
		ops, records, refused int
		complete, hidden      bool
	}
	whole, signedOnly := outcome{2, 1, 0, true, false}, outcome{2, 1, 0, false, false}
	invent := func(action, path string) func(*draft) {
		return func(d *draft) { d.Ops = append(d.Ops, Op{Action: action, Path: []byte(path), CID: d.record}) }
	}
	for name, tc := range map[string]struct {
		edit func(*draft)
		want outcome
	}{
		"honest":                {func(*draft) {}, whole},
		"five minutes on":       {func(d *draft) { d.moveRev(5 * time.Minute) }, whole},
		"decades ago":           {func(d *draft) { d.moveRev(-50 * 365 * 24 * time.Hour) }, whole},
		"unknown signed field":  {func(d *draft) { d.resign("later", true) }, whole},
		"spare blocks":          {func(d *draft) { d.pad(3, 10) }, whole},
		"no prevData":           {func(d *draft) { d.PrevData = nil }, signedOnly},
		"no prev":               {func(d *draft) { d.Ops[1].Prev = nil }, signedOnly},
		"prev is no CID":        {func(d *draft) { d.Ops[1].Prev = []byte{1} }, signedOnly},
		"no record":             {func(d *draft) { d.Ops[0].Record = []byte("mine"); d.omit(d.record) }, outcome{2, 0, 0, true, false}},
		"sync":                  {func(d *draft) { d.omit(d.data); d.CID, d.PrevData, d.Ops = nil, nil, nil }, outcome{}},
		"no tree":               {func(d *draft) { d.omit(d.data) }, outcome{0, 0, 2, false, true}},
		"operations withheld":   {func(d *draft) { d.Ops = nil }, outcome{hidden: true}},
		"nothing changed":       {func(d *draft) { d.omit(d.data); d.PrevData, d.Ops = d.data, nil }, outcome{complete: true}},
		"record swapped":        {func(d *draft) { d.Ops[0].CID = d.data }, outcome{1, 0, 1, false, true}},
		"create without a CID":  {func(d *draft) { d.Ops = append(d.Ops, Op{Action: "create", Path: []byte("a.b.c/x")}) }, outcome{2, 1, 1, true, false}},
		"create invented":       {invent("create", "a.b.c/x"), outcome{2, 1, 1, true, false}},
		"update invented":       {invent("update", "a.b.c/stays"), outcome{2, 1, 1, true, false}},
		"delete of a kept path": {invent("delete", "a.b.c/stays"), outcome{2, 1, 1, true, false}},
		"unknown action":        {invent("move", "a.b.c/new"), outcome{2, 1, 1, true, false}},
		"create cancelled":      {invent("delete", "a.b.c/new"), outcome{1, 0, 0, false, true}},
	} {
		d := newDraft()
		tc.edit(d)
		result, err := check(d.Commit)
		got := outcome{len(result.Ops), 0, result.Refused, result.Complete, result.Hidden}
		for _, op := range result.Ops {
			if op.Record != nil {
				got.records++
			}
		}
		if err != nil || got != tc.want || !bytes.Equal(result.Data, d.data) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, tc.want)
		}
	}
}

func TestUnprovedHoldsOnlyWhatMissingNodesHide(t *testing.T) {
	low, high, lowest := keyOfHeight("a.b.c/b", 0), keyOfHeight("a.b.c/m", 1), keyOfHeight("a.b.c/a", 0)
	for _, withRecord := range []bool{true, false} {
		blocks := blockMap{}
		record := blocks.add(object{"text": "withheld"})
		root := blocks.tree(map[string][]byte{string(low): record, string(high): record})
		delete(blocks, string(blocks.node(nil, low, record, nil)))
		if !withRecord {
			delete(blocks, string(record))
		}
		got := must(check(blocks.commit(root, nil,
			Op{Action: "create", Path: low, CID: root},
			Op{Action: "update", Path: low, CID: record, Record: []byte("the caller's")},
			Op{Action: "delete", Path: lowest},
			Op{Action: "create", Path: high, CID: record},
			Op{Action: "create", Path: []byte("a.b.c/z"), CID: record}, // the tree contradicts it
			Op{Action: "create", Path: []byte("a.b.c/c")},              // it has no CID
			Op{Action: "delete"},                                       // it has no path
		)))
		want := []Op{{Action: "create", Path: low, CID: record, Record: blocks[string(record)]}, {Action: "delete", Path: lowest}}
		if !reflect.DeepEqual(got.Unproved, want) || len(got.Ops) != 1 || got.Refused != 5 {
			t.Errorf("got %+v, want as Unproved %+v", got, want)
		}
	}
}

func TestSimulatedTrafficFormsAChain(t *testing.T) {
	n := newNetwork(t, simnet.Options{SharedRepos: true})
	a := n.NewAccount("")
	key, traffic := must(ParseKey(a.PublicKey())), n.NewTraffic([]*simnet.Account{a})
	var v Verifier
	var commits []simnet.Commit
	var results []Result
	for i := range 200 {
		if i == 100 {
			commits = append(commits, a.Withhold(slices.Repeat([]simnet.Op{simnet.Post("one of many")}, maxOps)...))
		} else {
			commits = append(commits, traffic.Build())
		}
		results = append(results, must(v.Commit(fromSimnet(commits[i]), key, time.Now())))
	}
	// The results are checked after all the calls, to show that they do not use the Verifier's scratch memory.
	for i, got := range results {
		if !got.Complete || len(got.Ops) != len(commits[i].Writes) || (i > 0 && !bytes.Equal(fromSimnet(commits[i]).PrevData, results[i-1].Data)) {
			t.Fatalf("commit %d: got %+v", i, got)
		}
		for j, w := range commits[i].Writes {
			if op := got.Ops[j]; op.Action != w.Action || string(op.Path) != w.Collection+"/"+w.RKey || textCID(op.CID) != w.CID || !bytes.Equal(op.Record, w.Block) {
				t.Fatalf("commit %d: got %+v, want %+v", i, op, w)
			}
		}
	}
}

func TestFindBlock(t *testing.T) {
	d := newDraft()
	if got := FindBlock(d.Blocks, d.record); !bytes.Equal(got, d.blocks[string(d.record)]) {
		t.Errorf("got %x", got)
	}
	if FindBlock(d.Blocks, d.PrevData) != nil || FindBlock(d.Blocks, nil) != nil || FindBlock(nil, d.record) != nil {
		t.Error("found a block that is not there")
	}
	if n := testing.AllocsPerRun(10, func() { FindBlock(d.Blocks, d.record) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// Without the key, no change to the CAR can prove anything new.
func FuzzCAR(f *testing.F) {
	d := newDraft()
	honest := must(check(d.Commit))
	f.Add(d.Blocks)
	var v Verifier
	f.Fuzz(func(t *testing.T, car []byte) {
		c := *d.Commit
		c.Blocks, c.CID = car, nil
		found := FindBlock(car, d.record)
		got, err := v.Commit(&c, testKey, testNow)
		if _, rejected := errors.AsType[Rejection](err); rejected {
			return
		}
		if err != nil || !bytes.Equal(got.Data, honest.Data) {
			t.Fatalf("got %+v, %v", got, err)
		}
		for _, op := range got.Ops {
			if op.Record != nil && (!reflect.DeepEqual(op, honest.Ops[0]) || !bytes.Equal(found, op.Record)) {
				t.Fatalf("proved %+v", op)
			}
		}
	})
}

func BenchmarkCommit(b *testing.B) {
	n := newNetwork(b, simnet.Options{SharedRepos: true})
	a := n.NewAccount("")
	key, traffic := must(ParseKey(a.PublicKey())), n.NewTraffic([]*simnet.Account{a})
	commits := make([]*Commit, 256)
	for i := range commits {
		commits[i] = fromSimnet(traffic.Build())
	}
	var v Verifier
	now := time.Now()
	b.Run("whole", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			must(v.Commit(commits[i%len(commits)], key, now))
		}
	})
	b.Run("without the signature", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			c, t := commits[i%len(commits)], &v.tree
			root := must(t.blocks.read(c.Blocks))
			t.open(must(parseCommit(t.blocks.get(root))).data)
			ops, _ := fold(c.Ops)
			ops, _, err := t.prove(ops)
			if complete, _ := t.invert(ops, c.PrevData); err != nil || !complete {
				b.Fatal("not complete")
			}
			t.reset()
		}
	})
}
