package subscribe

import (
	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

// The first four limits are the protocol's; it sets none for the rest.
const (
	maxSeq          = 1<<53 - 1
	maxCommitBlocks = 2_000_000 // bytes
	maxSyncBlocks   = 10_000    // bytes
	maxOps          = 200
	maxLabels       = 10_000
	maxLabelFields  = 64
	maxLabelSources = 10
)

const (
	opMessage = 1
	opError   = -1
)

// Parse fills f from one message. It keeps raw, reuses f.Ops and f.Labels, and allocates only to grow them.
//
// After an error, Kind is Invalid and Seq is set if only the content was at fault. Otherwise Seq is 0.
func (f *Frame) Parse(raw []byte) error {
	f.reset(raw)
	p := parser{Scanner: dagcbor.NewScanner(raw)}
	if !p.header(f) {
		return errUnparsable
	}
	if f.notice != noNotice {
		f.payload = p.Rest()
	}
	seq := p.payload(f)
	if p.Err() != nil || len(p.Rest()) > 0 {
		f.reset(raw)
		return errUnparsable
	}
	if seq < 1 || seq > maxSeq || p.unsequenced {
		if f.Kind == Unknown {
			return nil
		}
		f.reset(raw)
		return errBadSeq
	}
	p.check(f)
	if p.fault != nil {
		f.reset(raw)
		f.Kind = Invalid
	}
	f.Seq = seq
	return p.fault
}

func (f *Frame) reset(raw []byte) {
	// The old elements point into a buffer that the reader may have replaced, and would keep it alive.
	clear(f.Ops)
	clear(f.Labels)
	*f = Frame{Raw: raw, Ops: f.Ops[:0], Labels: f.Labels[:0]}
}

// A parser reads on past faults in the content, since the sequence number may lie beyond them.
// Only malformed CBOR stops it.
type parser struct {
	dagcbor.Scanner
	fault       error // the first fault in the content, or nil
	unsequenced bool  // the header rules out an event
	hasList     bool  // the payload had its ops or labels
	hasActive   bool
}

func (p *parser) refuse(err error) {
	if p.fault == nil {
		p.fault = err
	}
}

// next reports whether the next value has the given type, and otherwise passes over it.
// A null counts as an absent field.
func (p *parser) next(want dagcbor.Type) bool {
	got := p.Peek()
	if got == want {
		return true
	}
	if got != dagcbor.TypeNull {
		p.refuse(errField)
	}
	p.Skip()
	return false
}

func (p *parser) text() []byte {
	if p.next(dagcbor.TypeText) {
		return p.Text()
	}
	return nil
}

func (p *parser) link() []byte {
	if p.next(dagcbor.TypeLink) {
		return p.Link()
	}
	return nil
}

// list opens an array and returns its length, or passes over one that is longer than limit.
func (p *parser) list(limit int, tooLong error) (n int, ok bool) {
	if !p.next(dagcbor.TypeArray) {
		return 0, false
	}
	start := p.Scanner
	if n = p.Array(); n <= limit {
		return n, true
	}
	p.refuse(tooLong)
	p.Scanner = start
	p.Skip()
	return 0, false
}

func (p *parser) header(f *Frame) bool {
	var (
		op    int64
		hasOp bool
		name  []byte
	)
	for n := p.Map(); n > 0 && p.Err() == nil; n-- {
		switch string(p.Text()) {
		case "op":
			op, hasOp = p.Int(), true
		case "t":
			name = p.text()
		default:
			p.Skip()
		}
	}
	if p.Err() != nil || p.fault != nil || !hasOp || op == opMessage && name == nil {
		return false
	}
	switch {
	case op == opError:
		f.notice = errorNotice
	case op == opMessage && string(name) == "#info":
		f.notice = infoNotice
	case op == opMessage:
		f.Kind = kindNamed(name)
	}
	p.unsequenced = op != opMessage || f.notice != noNotice
	return true
}

func kindNamed(name []byte) Kind {
	switch string(name) {
	case "#commit":
		return Commit
	case "#sync":
		return Sync
	case "#identity":
		return Identity
	case "#account":
		return Account
	case "#labels":
		return Labels
	}
	return Unknown
}

func (p *parser) payload(f *Frame) (seq int64) {
	for n := p.Map(); n > 0 && p.Err() == nil; n-- {
		switch key := p.Text(); {
		case string(key) == "seq" && p.Peek() == dagcbor.TypeInt:
			seq = p.Int()
		case f.Kind == Commit:
			p.commitField(f, key)
		case f.Kind == Sync, f.Kind == Identity, f.Kind == Account:
			p.markerField(f, key)
		case f.Kind == Labels && string(key) == "labels":
			p.labels(f)
		default:
			p.Skip()
		}
	}
	return seq
}

func (p *parser) commitField(f *Frame, key []byte) {
	switch string(key) {
	case "repo":
		f.DID = p.text()
	case "time":
		f.Time = p.text()
	case "rev":
		f.Rev = p.text()
	case "since":
		if since := p.text(); len(since) > 0 {
			f.Since = since
		}
	case "commit":
		f.Commit = p.link()
	case "prevData":
		f.PrevData = p.link()
	case "blocks":
		p.blocks(f, maxCommitBlocks)
	case "tooBig":
		if p.next(dagcbor.TypeBool) && p.Bool() {
			f.Withheld = true
		}
	case "ops":
		p.ops(f)
	default:
		p.Skip()
	}
}

func (p *parser) markerField(f *Frame, key []byte) {
	switch {
	case string(key) == "did":
		f.DID = p.text()
	case string(key) == "time":
		f.Time = p.text()
	case f.Kind == Sync && string(key) == "rev":
		f.Rev = p.text()
	case f.Kind == Sync && string(key) == "blocks":
		p.blocks(f, maxSyncBlocks)
	case f.Kind == Account && string(key) == "active":
		p.hasActive = p.next(dagcbor.TypeBool)
		f.Active = p.hasActive && p.Bool()
	case f.Kind == Account && string(key) == "status":
		f.Status = p.text()
	default:
		p.Skip()
	}
}

func (p *parser) blocks(f *Frame, limit int) {
	if !p.next(dagcbor.TypeBytes) {
		return
	}
	f.Blocks = p.Bytes()
	if len(f.Blocks) > limit {
		p.refuse(errBlocksTooBig)
	}
}

// check applies the rules that need the whole payload.
func (p *parser) check(f *Frame) {
	signed := f.Kind == Commit || f.Kind == Sync
	switch {
	case f.Kind == Unknown:
	case f.Kind == Labels:
		if !p.hasList {
			p.refuse(errField)
		}
	case !syntax.IsDID(f.DID):
		p.refuse(errDID)
	case !syntax.IsDatetime(f.Time):
		p.refuse(errTime)
	case signed && !syntax.IsTID(f.Rev), f.Since != nil && !syntax.IsTID(f.Since):
		p.refuse(errRev)
	case signed && f.Blocks == nil,
		f.Kind == Commit && (f.Commit == nil || !p.hasList),
		f.Kind == Account && !p.hasActive:
		p.refuse(errField)
	}
}
