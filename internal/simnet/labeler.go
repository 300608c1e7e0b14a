package simnet

import (
	"time"

	"github.com/fxamacker/cbor/v2"
)

// Labeler is an account that also runs a label stream.
type Labeler struct {
	*Account
	URL    string // its service endpoint: a path under the network's URL
	Stream *Stream

	labelKey key
}

// NewLabeler adds a labeler. As Ozone does, it says so when a cursor is in the future.
func (n *Network) NewLabeler(handle string, options ...AccountOption) *Labeler {
	a := n.NewAccount(handle, options...)
	path := "/labeler/" + a.DID[len("did:plc:"):]
	l := &Labeler{Account: a, URL: n.URL + path, Stream: newStream(0)}
	l.Stream.AnnounceCursors(true)
	n.mux.HandleFunc("GET "+path+"/xrpc/com.atproto.label.subscribeLabels", l.Stream.serve)
	a.mu.Lock()
	defer a.mu.Unlock()
	l.labelKey = a.key.derive("label", a.key.curve)
	a.labeler = l
	return l
}

// Label is what a labeler says about an account (URI is its DID) or a record.
type Label struct {
	URI, CID, Val string
	Neg           bool
	Cts           time.Time // The zero time means now.
	Exp           time.Time // The zero time means never.

	SignNegFalse bool   // neg is signed and sent even when it is false. Ozone leaves it out.
	Src          string // If it is set, the label falsely claims this labeler.
	WrongKey     bool   // The label is forged with the account's #atproto key.
}

// Label signs the labels and publishes them in one frame.
func (l *Labeler) Label(labels ...Label) { l.Stream.Publish(l.Frame(labels...)) }

// Frame signs the labels, and returns the frame that would publish them.
func (l *Labeler) Frame(labels ...Label) Frame {
	signed := make([]cbor.RawMessage, len(labels))
	for i, label := range labels {
		signed[i] = l.Sign(label)
	}
	return Frame{"#labels", object{"labels": signed}}
}

// Sign returns a signed label's CBOR.
func (l *Labeler) Sign(label Label) []byte {
	fields := object{"ver": 1, "src": l.DID, "uri": label.URI, "val": label.Val, "cts": datetime(time.Now())}
	if label.Src != "" {
		fields["src"] = label.Src
	}
	if label.CID != "" {
		fields["cid"] = label.CID
	}
	if label.Neg || label.SignNegFalse {
		fields["neg"] = label.Neg
	}
	if !label.Cts.IsZero() {
		fields["cts"] = datetime(label.Cts)
	}
	if !label.Exp.IsZero() {
		fields["exp"] = datetime(label.Exp)
	}
	l.mu.Lock()
	k := l.labelKey
	if label.WrongKey {
		k = l.key
	}
	l.mu.Unlock()
	fields["sig"] = k.sign(encode(fields))
	return encode(fields)
}

// LabelKey is the #atproto_label key, as the DID document gives it.
func (l *Labeler) LabelKey() (methodType, multibase string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.labelKey.public(l.legacy)
}

// RotateLabelKey replaces the #atproto_label key and emits no event.
func (l *Labeler) RotateLabelKey(c Curve) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.labelKey = l.labelKey.derive("rotated", c)
}
