package cluster

import (
	"time"

	"github.com/hookd/hookd/deliver"
)

const reportsSubject = "reports"

// A report is how a node changes the database. The reader applies the reports of all nodes in the order of their stream.
type report struct {
	Node   string
	Number uint64 // counts the node's reports from 1, so that a repeat is recognised; 0 for Expired

	Progress     []progress               `cbor:",omitempty"`
	Stats        map[uint64]deliver.Stats `cbor:",omitempty"` // by subscription, where they have changed
	OpenBreakers int                      `cbor:",omitempty"`

	Move *move `cbor:",omitempty"` // It applies after the rest.
}

// A move changes who delivers what.
type move struct {
	Join    bool
	Leave   bool // The node is stopping, and releases all its partitions.
	Expired bool // The node's lease has ended. The reader writes this for it.

	Released []int    // partitions
	Kept     []uint64 // the subscriptions of those for which it still has requests in flight
	Finished []uint64 // subscriptions that it kept before, and now lets go
}

// progress is one call of a [deliver.Queue] method. The keys are numbers, because every request makes two.
type progress struct {
	Subscription uint64 `cbor:"1,keyasint"`
	Rewinds      uint64 `cbor:"2,keyasint,omitempty"` // The call is void if the queue has been rewound again since.
	Method       method `cbor:"3,keyasint"`

	Position  uint64   `cbor:"4,keyasint,omitempty"`
	Delivered int      `cbor:"5,keyasint,omitempty"`
	Attempt   *attempt `cbor:"6,keyasint,omitempty"`
	Text      []byte   `cbor:"7,keyasint,omitempty"` // the state to save, or the reason for disabling
}

type method int

const (
	methodAck method = iota
	methodBury
	methodLog
	methodSave
	methodDisable
)

// An attempt is a [deliver.Attempt].
type attempt struct {
	WebhookID string        `cbor:"1,keyasint"`
	Type      string        `cbor:"2,keyasint"`
	UnixMilli int64         `cbor:"3,keyasint"`
	Duration  time.Duration `cbor:"4,keyasint"`
	Events    int           `cbor:"5,keyasint"`
	OK        bool          `cbor:"6,keyasint"`
	Status    int           `cbor:"7,keyasint"`
	Error     string        `cbor:"8,keyasint,omitempty"`
	Response  string        `cbor:"9,keyasint,omitempty"`
	EventIDs  string        `cbor:"10,keyasint,omitempty"`
	End       uint64        `cbor:"11,keyasint,omitempty"`
}

func reportAttempt(a deliver.Attempt) *attempt {
	return &attempt{
		WebhookID: a.WebhookID, Type: a.Type, UnixMilli: a.Time.UnixMilli(), Duration: a.Duration,
		Events: a.Events, OK: a.OK, Status: a.Status, Error: a.Error, Response: a.Response, EventIDs: a.EventIDs, End: a.End,
	}
}

func (a *attempt) value() deliver.Attempt {
	if a == nil {
		return deliver.Attempt{}
	}
	return deliver.Attempt{
		WebhookID: a.WebhookID, Type: a.Type, Time: time.UnixMilli(a.UnixMilli), Duration: a.Duration,
		Events: a.Events, OK: a.OK, Status: a.Status, Error: a.Error, Response: a.Response, EventIDs: a.EventIDs, End: a.End,
	}
}

// size is at least the bytes that it adds to a report.
func (p *progress) size() int {
	size := 48 + len(p.Text)
	if a := p.Attempt; a != nil {
		size += 80 + len(a.WebhookID) + len(a.Error) + len(a.Response) + len(a.EventIDs)
	}
	return size
}
