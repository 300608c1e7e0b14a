package wire

import "time"

// Status describes the whole service. Counters start at zero with the process.
type Status struct {
	Version       string            `json:"version"`
	ServiceDID    string            `json:"serviceDid"`
	Caller        string            `json:"caller"` // a DID, or admin
	StartedAt     time.Time         `json:"startedAt"`
	Upstreams     []Upstream        `json:"upstreams"`
	Rates         Sample            `json:"rates"`
	History       []Sample          `json:"history"` // oldest first
	Rejections    map[string]uint64 `json:"rejections"`
	Subscriptions int               `json:"subscriptions"`
	ByState       map[State]int     `json:"subscriptionsByState"`
	Failing       int               `json:"failing"` // subscriptions that are disabled, or whose last request failed
	Queued        uint64            `json:"queued"`
	Waiting       int64             `json:"waiting"` // events whose account's key is being fetched
	OpenBreakers  int               `json:"openBreakers"`
	Disk          Disk              `json:"disk"`
	Cluster       *Cluster          `json:"cluster,omitempty"` // nil for a single hookd
}

// A Cluster is several hookds that work as one.
type Cluster struct {
	Nodes []Node `json:"nodes"`
}

// A Node is one of them.
type Node struct {
	ID            string `json:"id"`
	Reading       bool   `json:"reading"`       // It holds the connections to the upstreams.
	Subscriptions int    `json:"subscriptions"` // how many it delivers
}

// An Upstream is a stream that hookd reads.
type Upstream struct {
	Kind      string    `json:"kind"`          // firehose, jetstream or labeler
	DID       string    `json:"did,omitempty"` // of a labeler
	URL       string    `json:"url,omitempty"`
	Connected bool      `json:"connected"`
	Cursor    int64     `json:"cursor"`
	LastEvent time.Time `json:"lastEvent,omitzero"`
	LagMs     int64     `json:"lagMs"`
	LastError string    `json:"lastError,omitempty"`
}

// A Sample averages the few seconds that end at Time.
type Sample struct {
	Time            time.Time `json:"time"`
	FramesPerSec    float64   `json:"framesPerSec"`
	MatchedPerSec   float64   `json:"matchedPerSec"`
	DeliveredPerSec float64   `json:"deliveredPerSec"`
	LagMs           int64     `json:"lagMs"`
}

// Disk is the database's size, in bytes.
type Disk struct {
	File  int64 `json:"fileBytes"`
	Used  int64 `json:"usedBytes"`
	Limit int64 `json:"limitBytes"`
}

// Time returns t as the API shows times: in UTC, to the millisecond.
func Time(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
