package simnet

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// Record is a record's fields. A []byte encodes as bytes and a CID as a link.
type Record map[string]any

// Op is one write. With neither Record nor Raw it is a delete; otherwise it is a create or an
// update, as the repository decides.
type Op struct {
	Collection string
	RKey       string // If it is empty, a fresh TID is used.
	Record     Record // "$type" is added if it is absent.
	Raw        []byte // the record's block, for bytes that no encoder would make
}

// Create writes a record under a fresh key.
func Create(collection string, r Record) Op { return Op{Collection: collection, Record: r} }

// Put creates or updates the record with this key.
func Put(collection, rkey string, r Record) Op {
	return Op{Collection: collection, RKey: rkey, Record: r}
}

// Delete removes a record. It does nothing if there is none.
func Delete(collection, rkey string) Op { return Op{Collection: collection, RKey: rkey} }

func (op Op) block() []byte {
	if op.Record == nil {
		return op.Raw
	}
	fields := Record{"$type": op.Collection}
	maps.Copy(fields, op.Record)
	return encode(fields)
}

// Written is the result of an Op.
type Written struct {
	Action                     string // create, update or delete
	DID, Collection, RKey, URI string
	Rev                        string
	CID                        string // empty for a delete
	Block                      []byte // the record's CBOR
}

// Delete is the Op that removes this record.
func (w Written) Delete() Op { return Delete(w.Collection, w.RKey) }

// Update is the Op that replaces this record.
func (w Written) Update(r Record) Op { return Put(w.Collection, w.RKey, r) }

// Commit is a signed commit.
type Commit struct {
	Rev    string
	Writes []Written
	Frame  Frame // Body["ops"] is a []FrameOp
}

// FrameOp is an operation as a #commit frame lists it.
type FrameOp struct {
	Action string `cbor:"action"`
	Path   string `cbor:"path"`
	CID    *CID   `cbor:"cid"`
	Prev   *CID   `cbor:"prev,omitzero"`
}

// Write commits one operation and publishes it.
func (a *Account) Write(op Op) Written {
	if writes := a.Commit(op).Writes; len(writes) > 0 {
		return writes[0]
	}
	return Written{}
}

// Commit applies ops as one commit and publishes it. Like the reference PDS, it lists every
// write, even to one path twice.
func (a *Account) Commit(ops ...Op) Commit {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.commitLocked(ops)
	a.network.Relay.Publish(c.Frame)
	return c
}

// Withhold is Commit without the relay: the PDS and Jetstream have the writes, and the frame is
// the caller's to drop, alter, or pass to Relay.Publish later.
func (a *Account) Withhold(ops ...Op) Commit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.commitLocked(ops)
}

// WithholdRoot is Withhold, but the frame lacks the tree's root node. Its signature is good, and it proves no operation.
func (a *Account) WithholdRoot(ops ...Op) Commit {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.draft(a.root, ops)
	blocks := slices.DeleteFunc(d.blocks(), func(b block) bool { return b.cid == d.root.cid })
	return a.signAndApplyLocked(d, blocks)
}

// Fill writes count records as history: no frame is built, so it suits huge repositories.
func (a *Account) Fill(count int, op func(i int) Op) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.draft(a.root, nil)
	for i := range count {
		d.apply(op(i))
	}
	d.root.hash(d.rev, nil)
	a.applyLocked(d)
}

// Forgery is a way in which a commit is invalid.
type Forgery int

// The forgeries.
const (
	WrongKey      Forgery = iota // signed by a stranger
	HighS                        // the right key's signature, in its forbidden high-S form
	AlteredRecord                // record blocks changed after they were hashed
	InventedOp                   // a genuine commit of no change, whose frame lists the operations anyway
)

// Forge publishes a commit that every reader must refuse. The repository does not change.
func (a *Account) Forge(how Forgery, ops ...Op) Commit {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.draft(a.root, ops)
	signer := a.key
	switch how {
	case WrongKey:
		signer = signer.derive("stranger", signer.curve)
	case InventedOp:
		d.root = a.root
	}
	blocks := d.blocks()
	if how == AlteredRecord {
		for i, b := range blocks {
			if b.record {
				blocks[i].data = encode(Record{"text": "altered"})
			}
		}
	}
	c := a.describeLocked(d, signCommit(a.DID, d.rev, d.root.cid, signer, how == HighS), blocks)
	a.network.Relay.Publish(c.Frame)
	return c
}

// draft is a commit that is being built.
type draft struct {
	clock        *tidClock
	rev          string
	before, root *node
	changes      []change
}

type change struct {
	action string
	*leaf  // only path and rev for a delete
}

func (a *Account) draft(root *node, ops []Op) *draft {
	ops = slices.Clone(ops)
	for i := range ops { // Keys are made before the rev, as in the reference PDS.
		if ops[i].RKey == "" {
			ops[i].RKey = a.network.clock.next()
		}
	}
	d := &draft{clock: &a.network.clock, rev: a.network.clock.next(), before: root, root: root}
	for _, op := range ops {
		d.apply(op)
	}
	return d
}

func (d *draft) apply(op Op) {
	if op.RKey == "" {
		op.RKey = d.clock.next()
	}
	l := &leaf{path: op.Collection + "/" + op.RKey, block: op.block(), rev: d.rev}
	exists := d.root.get(l.path) != nil
	if l.block == nil {
		if exists {
			d.root = d.root.without(l.path)
			d.changes = append(d.changes, change{"delete", l})
		}
		return
	}
	l.cid = cidOf(l.block)
	d.root = d.root.with(l)
	action := "create"
	if exists {
		action = "update"
	}
	d.changes = append(d.changes, change{action, l})
}

type block struct {
	cid    CID
	data   []byte
	record bool
}

// blocks hashes the tree and returns the new nodes, those that inversion needs, and the records.
func (d *draft) blocks() []block {
	var blocks []block
	have := map[CID]bool{}
	d.root.hash(d.rev, func(n *node, data []byte) {
		have[n.cid] = true
		blocks = append(blocks, block{cid: n.cid, data: data})
	})
	addNode := func(n *node) {
		if !have[n.cid] {
			have[n.cid] = true
			blocks = append(blocks, block{cid: n.cid, data: n.block()})
		}
	}
	addNode(d.root)
	written := map[string]bool{} // A superseded write has no block.
	for _, c := range slices.Backward(d.changes) {
		d.root.visitProof(c.path, addNode)
		if c.block != nil && !written[c.path] && !have[c.cid] {
			have[c.cid] = true
			blocks = append(blocks, block{c.cid, c.block, true})
		}
		written[c.path] = true
	}
	return blocks
}

func (a *Account) commitLocked(ops []Op) Commit {
	d := a.draft(a.root, ops)
	return a.signAndApplyLocked(d, d.blocks())
}

func (a *Account) signAndApplyLocked(d *draft, blocks []block) Commit {
	c := a.describeLocked(d, signCommit(a.DID, d.rev, d.root.cid, a.key, false), blocks)
	a.applyLocked(d)
	return c
}

func (a *Account) applyLocked(d *draft) {
	a.root, a.rev = d.root, d.rev
	if j := a.network.jetstream.Load(); j != nil {
		j.addChanges(a.DID, d)
	}
}

// replaceLocked empties the repository, applies ops, and emits no event.
func (a *Account) replaceLocked(ops []Op) {
	d := a.draft(emptyTree(), ops)
	d.root.hash(d.rev, nil)
	a.root, a.rev = d.root, d.rev
}

func (a *Account) describeLocked(d *draft, signed []byte, blocks []block) Commit {
	c := Commit{Rev: d.rev, Writes: make([]Written, len(d.changes))}
	ops := make([]FrameOp, len(d.changes))
	for i, ch := range d.changes {
		c.Writes[i] = a.written(ch.action, ch.leaf)
		ops[i] = FrameOp{Action: ch.action, Path: ch.path}
		if ch.block != nil {
			ops[i].CID = new(ch.cid)
		}
		if old := d.before.get(ch.path); old != nil {
			ops[i].Prev = new(old.cid)
		}
	}
	file, root := commitCAR(signed, blocks)
	c.Frame = Frame{"#commit", object{
		"repo": a.DID, "rev": d.rev, "since": a.rev, "commit": root, "prevData": d.before.cid,
		"ops": ops, "blocks": file, "blobs": []CID{}, "rebase": false, "tooBig": false,
	}}
	return c
}

func (a *Account) written(action string, l *leaf) Written {
	w := Written{Action: action, DID: a.DID, URI: "at://" + a.DID + "/" + l.path, Rev: l.rev, Block: l.block}
	w.Collection, w.RKey, _ = strings.Cut(l.path, "/")
	if l.block != nil {
		w.CID = l.cid.String()
	}
	return w
}

// headLocked signs the current commit again. Signatures are deterministic, so none need be kept.
func (a *Account) headLocked() []byte { return signCommit(a.DID, a.rev, a.root.cid, a.key, false) }

func signCommit(did, rev string, data CID, k key, highS bool) []byte {
	commit := object{"did": did, "version": 3, "rev": rev, "data": data, "prev": nil}
	sig := k.sign(encode(commit))
	if highS {
		k.negateS(sig)
	}
	commit["sig"] = sig
	return encode(commit)
}

func commitCAR(signed []byte, blocks []block) (file []byte, root CID) {
	size := 128 + len(signed)
	for _, b := range blocks {
		size += 40 + len(b.data)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size))
	root = cidOf(signed)
	out := newCAR(buffer, root)
	out.add(root, signed)
	for _, b := range blocks {
		out.add(b.cid, b.data)
	}
	return buffer.Bytes(), root
}
