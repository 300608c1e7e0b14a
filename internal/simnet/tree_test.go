package simnet

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/hookd/hookd/internal/sharedtest"
)

func readVectors[T any](t *testing.T, name string) []T {
	t.Helper()
	data, err := os.ReadFile(sharedtest.Path(t, "testdata/interop/"+name))
	if err != nil {
		t.Fatal(err)
	}
	var vectors []T
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	return vectors
}

func TestKeyHeightVectors(t *testing.T) {
	type vector struct {
		Key    string
		Height int32
	}
	for _, v := range readVectors[vector](t, "mst/key_heights.json") {
		if got := keyHeight(v.Key); got != v.Height {
			t.Errorf("%q has height %d, want %d", v.Key, got, v.Height)
		}
	}
}

func TestCommitProofVectors(t *testing.T) {
	type vector struct {
		Comment, LeafValue, RootBeforeCommit, RootAfterCommit string
		Keys, Adds, Dels, BlocksInProof                       []string
	}
	for _, v := range readVectors[vector](t, "firehose/commit-proof-fixtures.json") {
		t.Run(v.Comment, func(t *testing.T) {
			value := CID(must(lowerB32.DecodeString(v.LeafValue[1:])))
			root := emptyTree()
			for _, path := range v.Keys {
				root = root.with(&leaf{path: path, cid: value})
			}
			if root.hash("", nil); root.cid.String() != v.RootBeforeCommit {
				t.Fatalf("root before is %s", root.cid)
			}
			for _, path := range v.Adds {
				root = root.with(&leaf{path: path, cid: value})
			}
			for _, path := range v.Dels {
				root = root.without(path)
			}
			if root.hash("", nil); root.cid.String() != v.RootAfterCommit {
				t.Fatalf("root after is %s", root.cid)
			}
			proof := map[string]bool{}
			for _, path := range slices.Concat(v.Adds, v.Dels) {
				root.visitProof(path, func(n *node) { proof[n.cid.String()] = true })
			}
			for _, want := range v.BlocksInProof {
				if !proof[want] {
					t.Errorf("the proof lacks %s", want)
				}
			}
		})
	}
}

func TestTreeDependsOnlyOnItsContents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	root, held := emptyTree(), map[string]*leaf{}
	for step := range 3000 {
		path := fmt.Sprint("com.example.note/", random.IntN(150))
		if growing := step/500%2 == 0; growing == (random.IntN(10) > 0) {
			held[path] = &leaf{path: path, cid: cidOf(fmt.Append(nil, step))}
			root = root.with(held[path])
		} else {
			delete(held, path)
			root = root.without(path)
		}
		if root.hash("", nil); step%25 != 0 {
			continue
		}
		fresh := emptyTree()
		for _, l := range held {
			fresh = fresh.with(l)
		}
		fresh.hash("", nil)
		var paths []string
		root.walk(nil, func(l *leaf) { paths = append(paths, l.path) })
		if fresh.cid != root.cid || !slices.Equal(paths, slices.Sorted(maps.Keys(held))) {
			t.Fatalf("step %d: the edited tree differs from one built afresh", step)
		}
	}
}
