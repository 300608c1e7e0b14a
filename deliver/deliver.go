// Package deliver sends queued events to webhook receivers: in order, in batches, signed as
// Standard Webhooks specifies, and again until they are accepted.
//
// The backlog stays in the [Queue]. A subscription has a goroutine only while it has a request to
// make, and a timer while it pauses. Thousands of idle or dead endpoints therefore cost little, and
// there are no workers that they could occupy. After a few quiet seconds a healthy target keeps only
// its settings and its last outcome in memory.
//
// No body is kept after its request. A retry is rebuilt from the queue. The body depends only on the
// messages in it, and the webhook-id only on the body, so both are the same again, even after a
// restart. The exception is a body made by a [Format], which is kept in a bounded cache for its
// retries. Without it, a retry may have another body, and then has another id.
//
// A failed request has one of three causes, which look alike. The receiver may be down, and then no
// event may be given up: retries with growing waits and a circuit breaker for each endpoint handle
// that. The batch may take the receiver too long, so timeouts make batches smaller and successes
// make them larger again. Or the receiver may be unable to take one event, which must not block the
// queue: a refused batch is halved until one event is refused alone, and that event becomes a dead
// letter only if the receiver accepts a later event and goes on refusing this one.
//
// A target may allow several requests at once. Each then has accounts of its own, and messages that
// are finished before older ones are remembered until those are. After a failure the target has one
// request at a time, until each batch that failed has been dealt with as above.
//
// Memory and open files do not grow with the number of endpoints that hang. The requests in flight
// are bounded, with room kept for endpoints that answer promptly. Bodies beyond a fixed total are
// not kept in memory, but streamed from the queue.
//
// # Locks
//
// The order is a sender's progressMu, then a semaphore for building huge batches, then the Dispatcher's mu.
// None is held while a request waits for the network. A Queue may be called with the first two held,
// or with a stream's mu, but never with the Dispatcher's mu. Nothing is called with the mu of the
// connectionLimit or of a cache held, and no lock is held while a Format renders.
package deliver

import (
	"cmp"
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
// Its methods may call any method of the [Dispatcher] except Rewind and Close. They may still be
// called briefly after [Dispatcher.Remove] has returned. Peek may run at the same time as the others.
type Queue interface {
	// Peek visits the undelivered messages from a position on, until visit returns false. Body is
	// valid only during visit. The oldest messages may expire at any time. The last one that expired
	// then keeps its position, with a notice of the gap as its body.
	Peek(from uint64, visit func(Message) bool)
	// Ack marks every message up to a position as finished. The receiver accepted delivered of them,
	// and the others are dead letters.
	Ack(through uint64, delivered int)
	// Bury copies a message to the dead letters. It is the oldest, and Ack follows, unless the target
	// has had a Concurrency or a Format.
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
	Type      string // events, ping, challenge or post
	Time      time.Time
	Duration  time.Duration
	Events    int
	OK        bool
	Status    int // 0 when no answer came
	Error     string
	Response  string // at most 4 KiB

	// EventIDs has the id of each of its messages whose JSON begins with an "id", with spaces between them.
	// It is not a slice, so that Attempts can be compared.
	EventIDs string
	End      uint64 // the position after its last message; 0 if it has none
}

// A Target says where and how a subscription's messages are sent.
type Target struct {
	ID    string
	Owner string // targets with the same Owner and URL share a circuit breaker
	URL   string

	Secret         string
	OldSecret      string // signs too until OldSecretUntil; empty if there is none
	OldSecretUntil time.Time
	Headers        map[string]string

	MaxEvents int           // in a batch; 0 is 100
	MaxBytes  int           // of a whole body; 0 is 96 KiB
	MaxWait   time.Duration // how long a batch may take to fill; 0 sends at once

	Held            bool    // delivery is paused; pings and challenges are still sent
	EventsPerSecond float64 // shared by the owner's targets; 0 is unlimited

	Concurrency       int           // requests in flight, of which no two have the same Account; 0 is 1
	Timeout           time.Duration // of a request; 0 is 15 s
	RequestsPerSecond float64       // retries included, but not Ping and Challenge; 0 is unlimited
	SuccessStatuses   []int         // statuses that mean success, beside 2xx

	Format Format // nil sends the messages as they are
}

func (t *Target) timeout() time.Duration { return cmp.Or(t.Timeout, requestTimeout) }

// Options configure a [Dispatcher].
type Options struct {
	Client      *http.Client  // its redirects are turned off; nil dials only public HTTPS addresses
	GiveUpAfter time.Duration // how long a target may fail with no success before Disable; 0 is for ever
	UserAgent   string        // empty is "hookd"
	Log         *slog.Logger  // nil discards
	Inspector   Inspector     // nil finds no gaps, and hides only a URL's password and query
}

// An Inspector knows what the dispatcher does not of messages and URLs.
type Inspector interface {
	// IsGap reports whether a message concerns all accounts, so that it may not be in flight together
	// with other batches.
	IsGap(body []byte) bool
	// Mask hides the secrets of a target's URL in an error or an answer.
	Mask(text, url string) string
}
