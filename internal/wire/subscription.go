// Package wire holds the JSON that hookd's API answers with, for the server and its clients alike.
// openapi.yaml describes the same shapes.
package wire

import (
	"time"

	"github.com/hookd/hookd/match"
)

// A State says whether a subscription is being delivered to.
type State string

// Events queue in every state but Done.
const (
	Active      State = "active"
	Paused      State = "paused"
	Disabled    State = "disabled"
	Unconfirmed State = "unconfirmed"
	Done        State = "done"
)

// IDPrefix begins the id of every subscription, and the name of none.
const IDPrefix = "sub_"

// A Subscription is shown with its secret only when that was just made.
type Subscription struct {
	ID          string            `json:"id"`
	Name        string            `json:"name,omitempty"`
	Owner       string            `json:"owner"`
	URL         string            `json:"url"`
	Filters     []match.Filter    `json:"filters"`
	Batch       Batch             `json:"batch"`
	Headers     map[string]string `json:"headers,omitempty"` // Each value is shown as Hidden.
	Backfill    *Backfill         `json:"backfill,omitempty"`
	Include     []string          `json:"include,omitempty"`
	Format      string            `json:"format"`
	Body        string            `json:"body,omitempty"`
	Delivery    Delivery          `json:"delivery"`
	AlertURL    string            `json:"alertUrl,omitempty"`
	Secret      string            `json:"secret,omitempty"`
	State       State             `json:"state"`
	StateReason string            `json:"stateReason,omitempty"`
	CreatedAt   time.Time         `json:"createdAt"`
	Stats       Stats             `json:"stats"`

	ETag           string            `json:"etag,omitempty"`          // as in the header, quotes included
	OldSecretUntil time.Time         `json:"oldSecretUntil,omitzero"` // set while the last rotation's grace runs
	Handles        map[string]string `json:"handles,omitempty"`       // by DID, for display only
	Warnings       []Warning         `json:"warnings,omitzero"`
}

// A Warning points at something that is legal and probably wrong.
type Warning struct {
	Field   string `json:"field"` // such as filters[0].collections[1]
	Message string `json:"message"`
}

// Hidden replaces a header's value in answers. In a request, it keeps the stored value.
const Hidden = "***"

// Batch says how many events a request holds, and how long it may wait for them.
type Batch struct {
	MaxEvents int `json:"maxEvents"`
	MaxBytes  int `json:"maxBytes"`
	MaxWaitMs int `json:"maxWaitMs"`
}

// Delivery says how a subscription's requests are sent. A zero field means the default.
type Delivery struct {
	Concurrency          int     `json:"concurrency,omitempty"`
	TimeoutMs            int     `json:"timeoutMs,omitempty"`
	MaxRequestsPerSecond float64 `json:"maxRequestsPerSecond,omitempty"`
	SuccessStatuses      []int   `json:"successStatuses,omitempty"`
}

// These are the settings of a subscription that gives none.
const (
	DefaultBatchEvents = 100
	DefaultBatchBytes  = 96 << 10
	DefaultTimeoutMs   = 15_000
)

// The sources of history.
const (
	FromRepos     = "repos"
	FromJetstream = "jetstream"
)

// Backfill asks for history before the live events.
type Backfill struct {
	Source    string    `json:"source,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	AfterSeq  int64     `json:"afterSeq,omitempty"`
	BeforeSeq int64     `json:"beforeSeq,omitempty"`
	Snapshot  bool      `json:"snapshot,omitempty"`
	Labels    bool      `json:"labels,omitempty"`
}

// Stats show how a subscription's deliveries are going, and why none arrive if that is so.
type Stats struct {
	Queued       uint64            `json:"queued"`
	Delivered    uint64            `json:"delivered"`
	Dead         uint64            `json:"dead"`
	OldestQueued time.Time         `json:"oldestQueued,omitzero"`
	LastMatch    time.Time         `json:"lastMatch,omitzero"`
	LastSuccess  time.Time         `json:"lastSuccess,omitzero"`
	LastError    string            `json:"lastError,omitempty"`
	LastErrorAt  time.Time         `json:"lastErrorAt,omitzero"`
	Breaker      string            `json:"breaker"` // closed, open or half-open
	NextAttempt  time.Time         `json:"nextAttempt,omitzero"`
	WhereErrors  uint64            `json:"whereErrors,omitempty"`
	Upstreams    []Upstream        `json:"upstreams,omitempty"` // those that this subscription depends on
	Sets         []SetStats        `json:"sets,omitempty"`
	Backfill     *BackfillProgress `json:"backfill,omitempty"`
}

// Failing reports whether the last request for the subscription's events failed. An error outlives its trouble.
func (s Stats) Failing() bool { return s.LastErrorAt.After(s.LastSuccess) }

// A backfill is in one of these states.
const (
	BackfillRunning = "running"
	BackfillDone    = "done"
)

// BackfillProgress counts accounts for the source repos, and sequence numbers for jetstream.
type BackfillProgress struct {
	Source  string            `json:"source"`
	State   string            `json:"state"`
	Done    int64             `json:"done"`
	Total   int64             `json:"total"`
	Records int64             `json:"records"`
	Error   string            `json:"error,omitempty"`
	Failed  []BackfillFailure `json:"failed,omitempty"` // at most 100
}

// A BackfillFailure is an account whose repository could not be fetched.
type BackfillFailure struct {
	DID   string `json:"did"`
	Error string `json:"error"`
}

// SubscriptionList is a page of subscriptions.
type SubscriptionList struct {
	Subscriptions []Subscription `json:"subscriptions"`
	Total         int            `json:"total"` // on all the pages
	Cursor        string         `json:"cursor,omitempty"`
}
