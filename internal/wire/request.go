package wire

import (
	"time"

	"github.com/hookd/hookd/match"
)

// A Ref names a subscription or a key in the body of an XRPC call. REST has it in the path.
type Ref struct {
	ID string `json:"id,omitempty"`
}

// A SubscriptionRequest is the body of a create, a PUT or a PATCH. Nil means absent.
// A PATCH clears a field with a JSON null, which only Headers can express here.
type SubscriptionRequest struct {
	Ref
	Name     *string            `json:"name,omitzero"`
	URL      *string            `json:"url,omitzero"`
	Filters  []match.Filter     `json:"filters,omitzero"`
	Batch    *BatchRequest      `json:"batch,omitzero"`
	Headers  map[string]*string `json:"headers,omitzero"` // A nil value removes the header.
	Secret   *string            `json:"secret,omitzero"`
	Backfill *BackfillRequest   `json:"backfill,omitzero"`
	Include  []string           `json:"include,omitzero"`
	Format   *string            `json:"format,omitzero"`
	Body     *string            `json:"body,omitzero"`
	Delivery *DeliveryRequest   `json:"delivery,omitzero"`
	AlertURL *string            `json:"alertUrl,omitzero"`

	AcceptHandleChanges bool `json:"acceptHandleChanges,omitzero"` // A handle may now lead to another account.
}

// A DeliveryRequest changes the parts of a Delivery that are not nil.
type DeliveryRequest struct {
	Concurrency          *int     `json:"concurrency,omitzero"`
	TimeoutMs            *int     `json:"timeoutMs,omitzero"`
	MaxRequestsPerSecond *float64 `json:"maxRequestsPerSecond,omitzero"`
	SuccessStatuses      []int    `json:"successStatuses,omitzero"`
}

// A BatchRequest changes the parts of a Batch that are not nil.
type BatchRequest struct {
	MaxEvents *int `json:"maxEvents,omitzero"`
	MaxBytes  *int `json:"maxBytes,omitzero"`
	MaxWaitMs *int `json:"maxWaitMs,omitzero"`
}

// A BackfillRequest changes the parts of a Backfill that are not nil.
type BackfillRequest struct {
	Source    *string    `json:"source,omitzero"`
	Since     *time.Time `json:"since,omitzero"`
	AfterSeq  *int64     `json:"afterSeq,omitzero"`
	BeforeSeq *int64     `json:"beforeSeq,omitzero"`
	Labels    *bool      `json:"labels,omitzero"`
	Snapshot  *bool      `json:"snapshot,omitzero"`
}

// A RotateRequest replaces a subscription's secret.
type RotateRequest struct {
	Ref
	Secret       *string `json:"secret,omitzero"`       // If it is nil, one is generated.
	GraceSeconds *int    `json:"graceSeconds,omitzero"` // If it is nil, the grace is 24 hours.
}

// A ReplayRequest asks for kept events again.
type ReplayRequest struct {
	Ref
	Since *time.Time `json:"since"`
}

// A KeyRequest asks for an API key.
type KeyRequest struct {
	Name string `json:"name,omitempty"`
}
