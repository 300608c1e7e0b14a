package verify

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

func TestKeyVectors(t *testing.T) {
	for _, v := range sharedList[struct {
		Key    string
		Height int
	}](t, "interop/mst/key_heights.json") {
		if got := keyHeight([]byte(v.Key)); got != v.Height {
			t.Errorf("%q has height %d, want %d", v.Key, got, v.Height)
		}
	}
	for _, key := range strings.Fields(string(sharedFile(t, "interop/mst/example_keys.txt"))) {
		if got := keyHeight([]byte(key)); got != int(key[1]-'0') {
			t.Errorf("%q has height %d", key, got)
		}
	}
	for _, v := range sharedList[struct {
		Left, Right string
		Len         int
	}](t, "interop/mst/common_prefix.json") {
		if got := commonPrefix([]byte(v.Left), []byte(v.Right)); got != v.Len {
			t.Errorf("%+v: got %d", v, got)
		}
	}
}

func TestCommitProofVectors(t *testing.T) {
	for _, v := range sharedList[struct {
		Comment, LeafValue, RootBeforeCommit, RootAfterCommit string
		Keys, Adds, Dels, BlocksInProof                       []string
	}](t, "interop/firehose/commit-proof-fixtures.json") {
		leaf, records := binaryCID(v.LeafValue), map[string][]byte{}
		var ops []Op
		for _, key := range slices.Concat(v.Keys, v.Adds) {
			records[key] = leaf
		}
		for _, key := range v.Adds {
			ops = append(ops, Op{Action: "create", Path: []byte(key), CID: leaf})
		}
		for _, key := range v.Dels {
			delete(records, key)
			ops = append(ops, Op{Action: "delete", Path: []byte(key), Prev: leaf})
		}
		all, proof := blockMap{}, blockMap{}
		all.tree(records)
		for _, text := range v.BlocksInProof {
			proof[string(binaryCID(text))] = all[string(binaryCID(text))]
		}
		got, err := check(proof.commit(binaryCID(v.RootAfterCommit), binaryCID(v.RootBeforeCommit), ops...))
		if err != nil || !got.Complete || len(got.Ops) != len(ops) {
			t.Errorf("%s: got %+v, %v", v.Comment, got, err)
		}
	}
}

// A change is a random commit, with both of its trees built from nothing.
type change struct {
	before, after  map[string][]byte
	prevData, data []byte
	nodes          blockMap
	ops            []Op
}

func randomChange(r *rand.Rand) change {
	size := []int{0, 1, 3, 10, 40, 200}[r.IntN(6)]
	family := r.IntN(1000)
	key := func() string { return fmt.Sprintf("c.%d/%d", family, r.IntN(2*size+8)) }
	value := func() []byte { return dagcbor.Sum(fmt.Append(nil, r.Uint64())) }
	c := change{before: map[string][]byte{}, nodes: blockMap{}}
	for range size {
		c.before[key()] = value()
	}
	c.after = maps.Clone(c.before)
	for range 1 + r.IntN(1+r.IntN(30)) {
		path := key()
		op := Op{Action: "create", Path: []byte(path), CID: value(), Prev: c.before[path]}
		if c.after[path] != nil {
			op.Action = "update"
		}
		c.after[path] = op.CID
		if op.Action == "update" && r.IntN(3) > 0 {
			op.Action, op.CID = "delete", nil
			delete(c.after, path)
		}
		c.ops = append(c.ops, op)
	}
	c.prevData, c.data = blockMap{}.tree(c.before), c.nodes.tree(c.after)
	return c
}

func (c change) wantTrue(t *testing.T, ops []Op) {
	t.Helper()
	for _, op := range ops {
		if !bytes.Equal(op.CID, c.after[string(op.Path)]) {
			t.Fatalf("proved %s of %s, which the tree contradicts", op.Action, op.Path)
		}
	}
}

func forRandomChanges(t *testing.T, test func(t *testing.T, r *rand.Rand, c change)) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			test(t, r, randomChange(r))
		})
	}
}

func TestHonestOperationsFoldAndInvert(t *testing.T) {
	var v Verifier
	forRandomChanges(t, func(t *testing.T, _ *rand.Rand, c change) {
		got := must(v.Commit(c.nodes.commit(c.data, c.prevData, c.ops...), testKey, testNow))
		if !got.Complete || got.Hidden || got.Refused > 0 {
			t.Fatalf("got %+v", got)
		}
		state := maps.Clone(c.before)
		for _, op := range got.Ops {
			was := c.before[string(op.Path)]
			if !bytes.Equal(op.Prev, was) || (op.Action == "create") != (was == nil) || (op.Action == "delete") != (op.CID == nil) {
				t.Fatalf("wrong net effect: %+v", op)
			}
			if state[string(op.Path)] = op.CID; op.CID == nil {
				delete(state, string(op.Path))
			}
		}
		if !maps.EqualFunc(state, c.after, bytes.Equal) {
			t.Fatal("the operations do not lead to the new records")
		}
	})
}

func TestAbsentNodesNeverAccuse(t *testing.T) {
	forRandomChanges(t, func(t *testing.T, r *rand.Rand, c change) {
		for _, cid := range slices.Sorted(maps.Keys(c.nodes)) {
			if r.IntN(8) == 0 {
				delete(c.nodes, cid)
			}
		}
		got := must(check(c.nodes.commit(c.data, c.prevData, c.ops...)))
		c.wantTrue(t, got.Ops)
		if (got.Refused == 0 && got.Hidden) || (got.Refused > 0 && got.Complete) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestLiesAreNeverComplete(t *testing.T) {
	forRandomChanges(t, func(t *testing.T, r *rand.Rand, c change) {
		ops, _ := fold(c.ops)
		old, never := dagcbor.Sum(nil), fmt.Appendf(nil, "c.%d/never", r.IntN(1000))
		lies := map[string][]Op{
			"delete of nothing":               append(slices.Clip(ops), Op{Action: "delete", Path: never, Prev: old}),
			"delete of nothing, without prev": append(slices.Clip(ops), Op{Action: "delete", Path: never}),
		}
		if len(ops) > 0 {
			lies["one left out"] = ops[1:]
			lies["wrong prev"] = append([]Op{{Action: "update", Path: ops[0].Path, CID: ops[0].CID, Prev: old}}, ops[1:]...)
		}
		for _, path := range slices.Sorted(maps.Keys(c.after)) {
			if bytes.Equal(c.before[path], c.after[path]) {
				lies["create of an old record"] = append(slices.Clip(ops), Op{Action: "create", Path: []byte(path), CID: c.after[path]})
				break
			}
		}
		for name, ops := range lies {
			got := must(check(c.nodes.commit(c.data, c.prevData, ops...)))
			c.wantTrue(t, got.Ops)
			if got.Complete || !got.Hidden {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	})
}

// keyOfHeight finds a key that starts with prefix.
func keyOfHeight(prefix string, height int) []byte {
	for i := 0; ; i++ {
		if key := fmt.Sprint(prefix, i); slowHeight(key) == height {
			return []byte(key)
		}
	}
}

func TestMalformedTrees(t *testing.T) {
	a0, c0, z0, m1, m2 := keyOfHeight("a", 0), keyOfHeight("c", 0), keyOfHeight("z", 0), keyOfHeight("m", 1), keyOfHeight("m", 2)
	b := blockMap{}
	v := b.add(object{})
	leaf := func(key []byte) []byte { return b.node(nil, key, v, nil) }
	wide := [][]byte{nil}
	for i := range maxNodeEntries + 1 {
		wide = append(wide, keyOfHeight(fmt.Sprintf("%04d-", i), 0), v, nil)
	}
	for name, root := range map[string][]byte{
		"not a node":           v,
		"out of order":         b.node(nil, c0, v, nil, a0, v, nil),
		"repeated key":         b.node(nil, a0, v, nil, a0, v, nil),
		"mixed heights":        b.node(nil, a0, v, nil, m1, v, nil),
		"skipped layer":        b.node(leaf(a0), m2, v, nil),
		"on the wrong side":    b.node(leaf(z0), m1, v, nil),
		"linked twice":         b.node(leaf(a0), m1, v, leaf(a0)),
		"below a leaf":         b.node(leaf(a0), c0, v, nil),
		"empty top":            b.node(leaf(a0)),
		"empty leaf":           b.node(b.node(nil), m1, v, nil),
		"link of another kind": b.node([]byte{1, 2, 3}, m1, v, nil),
		"prefix of nothing":    b.add(object{"l": nil, "e": []object{{"p": 1, "k": a0, "v": link(v), "t": nil}}}),
		"no value":             b.node(nil, a0, nil, nil),
		"long key":             leaf(bytes.Repeat(a0, 600)),
		"too wide":             b.node(wide...),
	} {
		t.Run(name, func(t *testing.T) {
			c := b.commit(root, nil, Op{Action: "delete", Path: []byte("0")}, Op{Action: "delete", Path: []byte("~")})
			_, err := check(c)
			wantRejection(t, err, errTree)
			_, _, err = list(must(open(c.Blocks)), "")
			wantRejection(t, err, errTree)
		})
	}
}

// FuzzTree links up to three blocks, each under a CID that it need not hash to, so that mutations
// reach past the root and may even form cycles.
func FuzzTree(f *testing.F) {
	names := [3][]byte{dagcbor.Sum([]byte{0}), dagcbor.Sum([]byte{1}), dagcbor.Sum([]byte{2})}
	b, v, m1 := blockMap{}, dagcbor.Sum(nil), keyOfHeight("m", 1)
	seed := func(items ...[]byte) []byte { return b[string(b.node(items...))] }
	f.Add(seed(names[1], m1, v, names[2]), seed(nil, keyOfHeight("a", 0), v, nil), seed(nil, keyOfHeight("z", 0), v, nil), m1, keyOfHeight("b", 2))
	f.Fuzz(func(t *testing.T, root, left, right, created, deleted []byte) {
		var tr tree
		for i, data := range [][]byte{root, left, right} {
			tr.blocks = append(tr.blocks, slices.Concat(names[i], data))
		}
		slices.SortFunc(tr.blocks, func(a, b block) int { return bytes.Compare(a, b) })
		tr.open(names[0])
		ops, _ := fold([]Op{{Action: "delete", Path: deleted, Prev: v}, {Action: "create", Path: created, CID: v}})
		ops, _, err := tr.prove(ops)
		if err != nil {
			wantRejection(t, err, errTree)
			return
		}
		if _, hidden := tr.invert(ops, v); !hidden {
			return
		}
		for _, op := range ops {
			if got, err := tr.get(op.Path); err == nil && !bytes.Equal(got, op.Prev) {
				t.Errorf("after undoing its %s, %q holds %x", op.Action, op.Path, got)
			}
		}
	})
}
