package wire

import (
	"encoding/json"
	"time"
)

// An Attempt is one request to a receiver.
type Attempt struct {
	WebhookID  string    `json:"webhookId"`
	Type       string    `json:"type"` // events, ping or challenge
	Time       time.Time `json:"time"`
	DurationMs int64     `json:"durationMs"`
	Events     int       `json:"events"`
	EventIDs   []string  `json:"eventIds,omitempty"`
	OK         bool      `json:"ok"`
	Status     int       `json:"status,omitempty"` // 0 when no answer came
	Error      string    `json:"error,omitempty"`
	Response   string    `json:"response,omitempty"`
}

// A DeadLetter is an event that the receiver would not take.
type DeadLetter struct {
	Event   json.RawMessage `json:"event"`
	Attempt Attempt         `json:"attempt"`
}

// A listed event has one of these as its status.
const (
	EventQueued    = "queued"
	EventDelivered = "delivered"
	EventDead      = "dead"
)

// EventList is a page of kept events, newest first, each as a webhook carries it, with its status added.
type EventList struct {
	Events  []json.RawMessage `json:"events"`
	Handles map[string]string `json:"handles,omitempty"` // by DID, as far as they are known
	Cursor  string            `json:"cursor,omitempty"`
}

// AttemptList is a page of attempts, newest first.
type AttemptList struct {
	Attempts []Attempt `json:"attempts"`
	Cursor   string    `json:"cursor,omitempty"`
}

// DeadLetterList is a page of dead letters, oldest first.
type DeadLetterList struct {
	DeadLetters []DeadLetter      `json:"deadLetters"`
	Handles     map[string]string `json:"handles,omitempty"` // by DID, as far as they are known
	Cursor      string            `json:"cursor,omitempty"`
}

// Requeued answers a replay or a redrive.
type Requeued struct {
	Queued uint64 `json:"queued"`
}

// Purged answers a purge.
type Purged struct {
	Dropped uint64 `json:"dropped"`
}
