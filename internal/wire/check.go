package wire

// A SubscriptionCheck says what a PUT would do.
type SubscriptionCheck struct {
	ID         string    `json:"id,omitempty"` // This and ETag are those of the subscription that it would replace.
	ETag       string    `json:"etag,omitempty"`
	Name       string    `json:"name,omitempty"` // as it would be stored
	Changes    []string  `json:"changes"`        // the fields that would change; none for a new subscription
	NewHandles bool      `json:"newHandles"`     // whether a handle is given whose account is not remembered yet
	Warnings   []Warning `json:"warnings"`
}

// A SetCheck says whom a PUT would make a set's members.
type SetCheck struct {
	Members    []string `json:"members"` // DIDs, in the order given
	NewHandles bool     `json:"newHandles"`
}
