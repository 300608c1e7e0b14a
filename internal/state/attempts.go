package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
)

// WireAttempt converts an attempt to the form in which it is stored and shown.
func WireAttempt(a deliver.Attempt) wire.Attempt {
	return wire.Attempt{
		WebhookID: a.WebhookID, Type: a.Type, Time: wire.Time(a.Time), DurationMs: a.Duration.Milliseconds(),
		Events: a.Events, EventIDs: strings.Fields(a.EventIDs), OK: a.OK, Status: a.Status, Error: a.Error, Response: a.Response,
	}
}

// A storedAttempt also says where in the queue its events are.
type storedAttempt struct {
	wire.Attempt
	End uint64 `json:"end,omitempty"`
}

func encodeAttempt(a deliver.Attempt) []byte {
	b, _ := json.Marshal(storedAttempt{WireAttempt(a), a.End}) // It has only plain fields, which cannot fail.
	return b
}

// decodeAttempt shows an unreadable attempt as one that failed, so that the rest of its list can still be read.
func decodeAttempt(b []byte) (a storedAttempt) {
	if err := json.Unmarshal(b, &a); err != nil {
		a.Error = fmt.Sprintf("the stored attempt cannot be read: %v", err)
	}
	return a
}

// Attempts lists the recent requests, newest first.
func (q *Queue) Attempts(start uint64, limit int) Page[wire.Attempt] {
	page := newPage[wire.Attempt](limit)
	q.queue.Attempts(start, func(number uint64, attempt []byte) bool {
		return page.add(number, func() wire.Attempt { return decodeAttempt(attempt).Attempt })
	})
	return page
}

// DeadLetters lists the events that the receiver would not take, oldest first.
func (q *Queue) DeadLetters(start uint64, limit int) Page[wire.DeadLetter] {
	page := newPage[wire.DeadLetter](limit)
	q.queue.DeadLetters(start, func(m store.Message, attempt []byte) bool {
		return page.add(m.Position, func() wire.DeadLetter {
			return wire.DeadLetter{Event: bytes.Clone(m.Body), Attempt: decodeAttempt(attempt).Attempt}
		})
	})
	return page
}
