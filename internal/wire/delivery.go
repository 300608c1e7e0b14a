package wire

// Delivery says how a subscription's requests are sent. A zero field means the default.
type Delivery struct {
	Concurrency          int     `json:"concurrency,omitempty"`
	TimeoutMs            int     `json:"timeoutMs,omitempty"`
	MaxRequestsPerSecond float64 `json:"maxRequestsPerSecond,omitempty"`
	SuccessStatuses      []int   `json:"successStatuses,omitempty"`
}
