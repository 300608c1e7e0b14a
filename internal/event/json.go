package event

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// JSON encodes the event. matched is what a deleted record had matched, for the subscriptions that remember it.
func (e *Event) JSON(matched []string) []byte { return e.AppendJSON(nil, matched) }

// AppendJSON appends what JSON returns.
func (e *Event) AppendJSON(b []byte, matched []string) []byte {
	o := object(slices.Grow(b, 512+len(e.Record)+len(e.Record)/4))
	o = append(o, '{').text("id", e.ID()).text("kind", e.Kind).optional("did", string(e.DID)).text("time", string(e.Time))
	o = o.flag("live", e.Live).text("proof", e.Proof)
	o = append(o.key(e.Kind), '{')
	switch e.Kind {
	case KindCommit:
		o = e.appendCommit(o, matched)
	case KindIdentity:
		o = o.text("handle", e.Handle)
	case KindAccount:
		o = o.flag("active", e.Active).optional("status", e.Status)
	case KindSync:
		o = o.text("rev", string(e.Rev))
	case KindLabel:
		l := e.Label
		o = o.text("src", l.Src).text("uri", l.URI).optional("cid", l.CID).text("val", l.Val)
		o = o.flag("neg", l.Neg).text("cts", l.Cts).optional("exp", l.Exp)
	case KindMember:
		o = o.text("set", e.SetName).flag("active", e.Active)
	case KindGap:
		o = o.text("reason", e.Gap.Reason)
		if !e.Gap.From.IsZero() {
			o = o.text("from", string(Timestamp(e.Gap.From)))
		}
		o = o.text("to", string(e.Time))
		if e.Gap.Dropped > 0 {
			o = strconv.AppendUint(o.key("dropped"), e.Gap.Dropped, 10)
		}
	}
	return append(o, "}}"...)
}

func (e *Event) appendCommit(o object, matched []string) object {
	o = o.text("rev", string(e.Rev)).text("operation", e.Operation).text("collection", string(e.Collection))
	o = o.text("rkey", string(e.RKey)).text("uri", e.URI()).link("cid", e.CID).link("prev", e.Prev)
	if len(matched) > 0 {
		o = append(o.key("matched"), '[')
		for _, m := range matched {
			o = append(dagcbor.AppendString(o, m), ',')
		}
		o[len(o)-1] = ']'
	}
	if e.Operation == Delete {
		return o
	}
	if e.Record == nil {
		return o.text("recordError", "the record's block is missing from the commit")
	}
	withRecord, err := dagcbor.AppendJSON(o.key("record"), e.Record)
	if err != nil {
		return o.text("recordError", err.Error())
	}
	return withRecord
}

// An object is JSON text that ends inside an object.
type object []byte

func (o object) key(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), `":`...)
}

func (o object) text(name, value string) object { return dagcbor.AppendString(o.key(name), value) }

func (o object) flag(name string, value bool) object { return strconv.AppendBool(o.key(name), value) }

func (o object) optional(name, value string) object {
	if value == "" {
		return o
	}
	return o.text(name, value)
}

func (o object) link(name string, cid []byte) object {
	if len(cid) == 0 {
		return o
	}
	return append(dagcbor.AppendCID(append(o.key(name), '"'), cid), '"')
}

// IDOf returns the id of what [Event.JSON] wrote, which comes first.
func IDOf(eventJSON []byte) string {
	id, _, _ := bytes.Cut(bytes.TrimPrefix(eventJSON, []byte(`{"id":"`)), []byte(`"`))
	return string(id)
}

// IsGap reports whether what [Event.JSON] wrote is a gap. The kind follows the id, which has no comma.
func IsGap(eventJSON []byte) bool {
	_, afterID, _ := bytes.Cut(eventJSON, []byte(","))
	return bytes.HasPrefix(afterID, []byte(`"kind":"`+KindGap+`"`))
}
