package subscribe

import (
	"bytes"
	"slices"
	"time"
	"unsafe"
)

// Kind is the type of a frame.
type Kind uint8

// The kinds of frame.
const (
	Unknown Kind = iota // a type that this package does not know, or one that is not an event
	Commit
	Sync
	Identity
	Account
	Labels
	Invalid // its content broke a rule, so it has only Raw and Seq
)

// An Op is one operation that a commit claims. Nothing about it is verified but its syntax.
type Op struct {
	Action     string // create, update or delete
	Path       []byte // Collection, a slash and RKey
	Collection []byte
	RKey       []byte
	CID        []byte // binary; nil for a delete
	Prev       []byte // binary; nil if not given
}

// A Frame is one message of a stream. Its byte slices all point into Raw.
type Frame struct {
	Raw  []byte
	Kind Kind
	Seq  int64 // 0 if the frame is not sequenced

	DID  []byte // the account, for every known kind but Labels
	Time []byte // the host's datetime, for every known kind but Labels

	Rev      []byte // Commit and Sync
	Blocks   []byte // Commit and Sync: a CAR file
	Since    []byte // Commit: the rev before, or nil
	Commit   []byte // Commit: its binary CID
	PrevData []byte // Commit: the binary CID of the tree before, or nil
	Ops      []Op
	// Withheld says that Ops is not the whole commit: the host marked it too big, or an
	// operation was passed over as malformed or of an unknown action.
	Withheld bool

	Active bool   // Account
	Status []byte // Account: why it is not active, or nil

	Labels [][]byte // each label's CBOR, exactly as it arrived

	notice  notice
	payload []byte // a notice's CBOR body; nil for other frames
}

// A notice is a frame about the stream itself: an #info message or an error.
type notice uint8

const (
	noNotice notice = iota
	infoNotice
	errorNotice
)

// timestamp is when the host says the event happened, or nil.
func (f *Frame) timestamp() []byte {
	if len(f.Labels) == 0 {
		return f.Time
	}
	created, _ := labelText(f.Labels[len(f.Labels)-1], "cts")
	return created
}

func parseTime(datetime []byte) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339Nano, string(datetime))
	return t, err == nil
}

// CopyTo makes c a copy that shares no memory with f, and returns c. It reuses c's buffers if they are large enough.
func (f *Frame) CopyTo(c *Frame) *Frame {
	raw, ops := c.Raw[:0], c.Ops[:0]
	raw, ops = append(raw, f.Raw...), append(ops, f.Ops...)
	*c = *f
	c.Raw = raw
	move := func(parts ...*[]byte) {
		for _, part := range parts {
			*part = relocate(*part, f.Raw, c.Raw)
		}
	}
	move(&c.DID, &c.Time, &c.Rev, &c.Blocks, &c.Since, &c.Commit, &c.PrevData, &c.Status, &c.payload)
	c.Ops, c.Labels = ops, slices.Clone(f.Labels)
	for i := range c.Ops {
		op := &c.Ops[i]
		move(&op.Path, &op.Collection, &op.RKey, &op.CID, &op.Prev)
	}
	for i := range c.Labels {
		move(&c.Labels[i])
	}
	return c
}

// relocate returns the slice of to that is at the same offsets as part is in from. A part that is not
// in from, as in a frame that was filled in by hand, is copied.
func relocate(part, from, to []byte) []byte {
	if len(part) == 0 {
		return bytes.Clone(part)
	}
	start := uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(unsafe.SliceData(from)))
	if start >= uintptr(len(from)) {
		return bytes.Clone(part)
	}
	end := int(start) + len(part)
	return to[start:end:end]
}
