package verify

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"github.com/fxamacker/cbor/v2"
	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/sharedtest"
	"github.com/hookd/hookd/internal/simnet"
)

// The fixtures here are built with other libraries and other algorithms than the code under test,
// and can be made wrong in ways that the simulated network never is.

const testDID = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"

var (
	testNow     = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	testRev     = syntax.TID(testNow, 0)
	testPrivate = secp256k1.PrivKeyFromBytes([]byte("a key for tests"))
	testKey     = must(newKey(k256, testPrivate.PubKey().SerializeCompressed()))
	encoder     = must(cbor.EncOptions{Sort: cbor.SortLengthFirst}.EncMode())
)

type object = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encode(v any) []byte { return must(encoder.Marshal(v)) }

func decode[T any](data []byte) (v T) {
	err := cbor.Unmarshal(data, &v)
	return must(v, err)
}

func link(cid []byte) any {
	if cid == nil {
		return nil
	}
	return cbor.Tag{Number: 42, Content: append([]byte{0}, cid...)}
}

func binaryCID(text string) []byte { return cid.MustParse(text).Bytes() }

func textCID(binary []byte) string {
	if binary == nil {
		return ""
	}
	return must(cid.Cast(binary)).String()
}

// sign adds the field sig.
func sign(o object) object {
	digest := sha256.Sum256(encode(o))
	o["sig"] = ecdsa.SignCompact(testPrivate, digest[:], false)[1:]
	return o
}

func wantRejection(t *testing.T, err error, want Rejection) {
	t.Helper()
	if got, _ := errors.AsType[Rejection](err); got != want || (want == "") != (err == nil) {
		t.Errorf("got %v, want rejection %q", err, want)
	}
}

func sharedFile(t testing.TB, name string) []byte {
	return must(os.ReadFile(sharedtest.Path(t, "testdata/"+name)))
}

func sharedList[T any](t *testing.T, name string) (list []T) {
	if err := json.Unmarshal(sharedFile(t, name), &list); err != nil || len(list) == 0 {
		t.Fatalf("no vectors in %s: %v", name, err)
	}
	return list
}

func newNetwork(t testing.TB, o simnet.Options) *simnet.Network {
	n := must(simnet.New(o))
	t.Cleanup(n.Close)
	return n
}

// A blockMap is a set of blocks by binary CID.
type blockMap map[string][]byte

func (b blockMap) add(v any) []byte {
	block := encode(v)
	cid := dagcbor.Sum(block)
	b[string(cid)] = block
	return cid
}

// node adds a tree node. Its items are a link or nil, then for each entry a key, a value and a link or nil.
func (b blockMap) node(items ...[]byte) []byte {
	entries, previous := []object{}, ""
	for item := range slices.Chunk(items[1:], 3) {
		key, shared := string(item[0]), len(previous)
		for !strings.HasPrefix(key, previous[:shared]) {
			shared--
		}
		entries = append(entries, object{"p": shared, "k": item[0][shared:], "v": link(item[1]), "t": link(item[2])})
		previous = key
	}
	return b.add(object{"l": link(items[0]), "e": entries})
}

func slowHeight(key string) (height int) {
	digest := sha256.Sum256([]byte(key))
	for digest[height/4]>>(6-height%4*2)&3 == 0 {
		height++
	}
	return height
}

// tree adds the whole tree of records, built from the top by the definition, and returns its root.
func (b blockMap) tree(records map[string][]byte) []byte {
	var build func(keys []string, height int) []byte
	build = func(keys []string, height int) []byte {
		if len(keys) == 0 {
			return nil
		}
		var items [][]byte
		start := 0
		for i, key := range keys {
			if slowHeight(key) == height {
				items = append(items, build(keys[start:i], height-1), []byte(key), records[key])
				start = i + 1
			}
		}
		return b.node(append(items, build(keys[start:], height-1))...)
	}
	if len(records) == 0 {
		return b.node(nil)
	}
	top := 0
	for key := range records {
		top = max(top, slowHeight(key))
	}
	return build(slices.Sorted(maps.Keys(records)), top)
}

func appendSection(car []byte, parts ...[]byte) []byte {
	section := slices.Concat(parts...)
	return append(binary.AppendUvarint(car, uint64(len(section))), section...)
}

// car lists the blocks by CID, which is no useful order.
func (b blockMap) car(root []byte) []byte {
	car := appendSection(nil, encode(object{"version": 1, "roots": []any{link(root)}}))
	for _, cid := range slices.Sorted(maps.Keys(b)) {
		car = appendSection(car, []byte(cid), b[cid])
	}
	return car
}

func unsignedCommit(data []byte) object {
	return object{"did": testDID, "rev": testRev, "version": 3, "prev": nil, "data": link(data)}
}

// commit signs the tree under data, and sends every block in the blockMap with it.
func (b blockMap) commit(data, prevData []byte, ops ...Op) *Commit {
	root := b.add(sign(unsignedCommit(data)))
	return &Commit{DID: []byte(testDID), Rev: []byte(testRev), CID: root, PrevData: prevData, Blocks: b.car(root), Ops: ops}
}

func check(c *Commit) (Result, error) { return new(Verifier).Commit(c, testKey, testNow) }

type wireLink []byte

func (l *wireLink) UnmarshalCBOR(data []byte) error {
	if tag, ok := decode[any](data).(cbor.Tag); ok {
		*l = tag.Content.([]byte)[1:]
	}
	return nil
}

// A frame is any message of either stream.
type frame struct {
	Seq              int64
	Repo, DID, Rev   string
	Commit, PrevData wireLink
	Blocks           []byte
	Labels           []cbor.RawMessage
	Ops              []struct {
		Action, Path string
		CID, Prev    wireLink
	}
}

func parseFrame(raw []byte) frame {
	return decode[frame](must(cbor.UnmarshalFirst(raw, new(object))))
}

func (f frame) commit() *Commit {
	c := &Commit{DID: []byte(f.Repo + f.DID), Rev: []byte(f.Rev), CID: f.Commit, PrevData: f.PrevData, Blocks: f.Blocks}
	for _, op := range f.Ops {
		c.Ops = append(c.Ops, Op{Action: op.Action, Path: []byte(op.Path), CID: op.CID, Prev: op.Prev})
	}
	return c
}

func fromSimnet(c simnet.Commit) *Commit { return parseFrame(c.Frame.Encode(1)).commit() }
