package wire

import "time"

// A set of accounts is in one of these states.
const (
	SetLoading = "loading"
	SetReady   = "ready"
	SetFailed  = "failed"
)

// SetStats describe one set that a subscription's filters name.
type SetStats struct {
	Set     string `json:"set"`
	State   string `json:"state"`
	Members int64  `json:"members"`
	Error   string `json:"error,omitempty"`
}

// A Set is one whose members its owner has put there. Filters name it as set:NAME.
type Set struct {
	Name          string    `json:"name"`
	Count         int64     `json:"count"`
	Subscriptions int       `json:"subscriptions"` // how many use it
	CreatedAt     time.Time `json:"createdAt"`
}

// SetList is a page of sets, in order of name.
type SetList struct {
	Sets   []Set  `json:"sets"`
	Cursor string `json:"cursor,omitempty"`
}

// MemberList is a page of a set's members, in order of DID.
type MemberList struct {
	Members []string          `json:"members"`
	Handles map[string]string `json:"handles,omitempty"` // by DID, as far as they are known
	Cursor  string            `json:"cursor,omitempty"`
}

// A SetRef names a set in the body of an XRPC call. REST has it in the path.
type SetRef struct {
	Name string `json:"name,omitempty"`
}

// A PutSetRequest makes a set, or replaces its members.
type PutSetRequest struct {
	SetRef
	Members []string `json:"members"`

	AcceptHandleChanges bool `json:"acceptHandleChanges,omitzero"` // A handle may now lead to another account.
}

// An UpdateSetRequest adds and removes members at once.
type UpdateSetRequest struct {
	SetRef
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}
