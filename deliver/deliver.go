// Package deliver sends queued events to webhook receivers: in order, in batches, signed as
// Standard Webhooks specifies, and again until they are accepted.
//
// The backlog stays in the [Queue]. A subscription has a goroutine only while it has a request to
// make, and a timer while it waits, so thousands of idle or dead endpoints cost little and no pool
// of workers exists for them to clog. No body outlives its request either. A retry is rebuilt from
// the queue, and since the body depends only on the messages in it, and the webhook-id only on the
// body, both come out the same, after a restart too.
//
// A failure is one of two things that look alike: an outage, which must not empty the queue, or an
// event that the receiver cannot take, which must not block it. Waits and a circuit breaker per
// endpoint deal with the first. For the second, a refused batch is halved down to one suspect, and
// the suspect is given up only if the receiver accepts a later event and then refuses it again.
package deliver

import (
	"log/slog"
	"net/http"
	"time"
)

// A Message is one queued event.
type Message struct {
	Position uint64    // ascends within a queue
	At       time.Time // when it was queued; the same every time it is read

	// Account and Record are hashes that say which messages may overtake which. Messages about
	// one record have the same Account.
	Account, Record uint64

	Body []byte // the event's JSON
}

// A Queue holds one subscription's messages. Only Disable may wait for the disk.
//
// Its methods may call the [Dispatcher], Rewind and Close excepted, and may be called a last time
// just after [Dispatcher.Remove].
type Queue interface {
	// Peek visits the undelivered messages from a position on, until visit returns false. Body is
	// valid only during visit. The oldest messages may vanish at any time, and the body of the
	// last to do so is then replaced by a notice of the gap.
	Peek(from uint64, visit func(Message) bool)
	// Ack finishes with every message up to a position, of which delivered reached the receiver.
	Ack(through uint64, delivered int)
	// Bury copies the oldest message to the dead letters. Ack follows.
	Bury(position uint64, last Attempt)
	// Log records a request.
	Log(Attempt)
	// Save keeps a little opaque state, to be handed to [Dispatcher.Set] after a restart.
	Save(state []byte)
	// Disable reports that delivery has stopped until [Dispatcher.Retry].
	Disable(reason string)
}

// An Attempt is one request and its outcome.
type Attempt struct {
	WebhookID string
	Type      string // events, ping or challenge
	Time      time.Time
	Duration  time.Duration
	Events    int
	OK        bool
	Status    int // 0 when no answer came
	Error     string
	Response  string // at most 4 KiB
}

// A Target says where and how a subscription's messages are sent.
type Target struct {
	ID    string
	Owner string // targets with the same Owner and URL share a circuit breaker
	URL   string

	Secret         string
	OldSecret      string // also signs, before OldSecretUntil
	OldSecretUntil time.Time
	Headers        map[string]string

	MaxEvents int           // in a batch; 0 is 100
	MaxBytes  int           // of a whole body; 0 is 96 KiB
	MaxWait   time.Duration // for a batch to fill

	Held            bool    // send no events
	EventsPerSecond float64 // shared by the owner's targets; 0 is unlimited
}

// Options configure a [Dispatcher].
type Options struct {
	Client      *http.Client  // never made to follow a redirect; nil dials only public HTTPS addresses
	GiveUpAfter time.Duration // of failing with no success, before Disable; 0 is never
	UserAgent   string
	Log         *slog.Logger // nil discards
}

// Stats describe one target since it was added.
type Stats struct {
	LastSuccess time.Time
	LastErrorAt time.Time
	NextAttempt time.Time // zero unless it is waiting
	LastError   string
	Breaker     string // closed, open or half-open
}

// Totals describe all targets since [New].
type Totals struct {
	Successes, Failures uint64 // requests
	Delivered, Dead     uint64 // events
	OpenBreakers        int
}
