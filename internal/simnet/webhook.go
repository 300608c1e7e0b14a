package simnet

import (
	"encoding/json"
	"net/http"
	"time"
)

// Webhook is one request to a Receiver. These types are written from the receiver's side, so
// that a renamed field in the sender fails a test.
type Webhook struct {
	ID     string      `json:"-"` // the webhook-id header
	Path   string      `json:"-"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
	Status int         `json:"-"` // of the answer; 0 before it, or if the sender gave up

	Type         string    `json:"type"`
	Timestamp    time.Time `json:"timestamp"`
	Subscription string    `json:"subscription"`
	Challenge    string    `json:"challenge"`
	Events       []Event   `json:"events"`
}

// Event is one event of a webhook. Only the field that Kind names is filled.
type Event struct {
	ID       string        `json:"id"`
	Kind     string        `json:"kind"`
	DID      string        `json:"did"`
	Time     string        `json:"time"`
	Live     bool          `json:"live"`
	Proof    string        `json:"proof"`
	Commit   CommitEvent   `json:"commit,omitzero"`
	Identity IdentityEvent `json:"identity,omitzero"`
	Account  AccountEvent  `json:"account,omitzero"`
	Sync     SyncEvent     `json:"sync,omitzero"`
	Label    LabelEvent    `json:"label,omitzero"`
	Member   MemberEvent   `json:"member,omitzero"`
	Gap      GapEvent      `json:"gap,omitzero"`
	Context  EventContext  `json:"context,omitzero"`
}

// EventContext is what a subscription's include adds to an event.
type EventContext struct {
	Author  Author          `json:"author,omitzero"`
	Links   Links           `json:"links,omitzero"`
	Refs    map[string]*Ref `json:"refs,omitempty"` // by URI; nil for a record that is gone
	Missing []string        `json:"missing,omitempty"`
}

// Author describes an account.
type Author struct {
	Handle      string `json:"handle"`
	DisplayName string `json:"displayName,omitempty"`
	Avatar      string `json:"avatar,omitempty"`
}

// Links are the URLs of a record, its author and its blobs.
type Links struct {
	Web     string     `json:"web,omitempty"`
	Profile string     `json:"profile"`
	Blobs   []BlobLink `json:"blobs"`
}

// BlobLink says where a blob can be downloaded.
type BlobLink struct {
	CID      string `json:"cid"`
	MimeType string `json:"mimeType"`
	URL      string `json:"url"`
}

// Ref is a record that an event's record points at.
type Ref struct {
	CID    string          `json:"cid"`
	Record json.RawMessage `json:"record"`
	Author Author          `json:"author,omitzero"`
}

// CommitEvent is a change to one record.
type CommitEvent struct {
	Rev         string          `json:"rev"`
	Operation   string          `json:"operation"`
	Collection  string          `json:"collection"`
	RKey        string          `json:"rkey"`
	URI         string          `json:"uri"`
	CID         string          `json:"cid,omitempty"`
	Prev        string          `json:"prev,omitempty"`
	Record      json.RawMessage `json:"record,omitempty"`
	RecordError string          `json:"recordError,omitempty"`
	Matched     []string        `json:"matched,omitempty"`
}

// IdentityEvent is a change of handle or key.
type IdentityEvent struct {
	Handle string `json:"handle"`
}

// AccountEvent is a change of hosting status.
type AccountEvent struct {
	Active bool   `json:"active"`
	Status string `json:"status,omitempty"`
}

// SyncEvent is a reset of a repository.
type SyncEvent struct {
	Rev string `json:"rev"`
}

// LabelEvent is a label or its negation.
type LabelEvent struct {
	Src string `json:"src"`
	URI string `json:"uri"`
	CID string `json:"cid,omitempty"`
	Val string `json:"val"`
	Neg bool   `json:"neg"`
	Cts string `json:"cts"`
	Exp string `json:"exp,omitempty"`
}

// MemberEvent is the part of an Event that says that an account joined or left a set.
type MemberEvent struct {
	Set    string `json:"set"`
	Active bool   `json:"active"`
}

// GapEvent says that something may be missing.
type GapEvent struct {
	Reason  string `json:"reason"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Dropped int    `json:"dropped,omitempty"`
}
