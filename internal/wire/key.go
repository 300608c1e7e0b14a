package wire

import "time"

// A Key describes an API key. The key itself is shown only when it was just made.
type Key struct {
	ID        string    `json:"id"`
	Key       string    `json:"key,omitempty"`
	Name      string    `json:"name,omitempty"`
	Owner     string    `json:"owner"`
	CreatedAt time.Time `json:"createdAt"`
}

// KeyList is a page of keys, oldest first.
type KeyList struct {
	Keys   []Key  `json:"keys"`
	Cursor string `json:"cursor,omitempty"`
}
