package wire

import "time"

// A Notice is the body of a request to an alert URL. It has a webhook's shape, so that one handler can take both.
type Notice struct {
	Type         string      `json:"type"` // alert or challenge
	Timestamp    time.Time   `json:"timestamp"`
	Subscription string      `json:"subscription,omitempty"` // It is left out of an alert about the server.
	Challenge    string      `json:"challenge,omitempty"`
	Events       [0]struct{} `json:"events"`
	Alert        *Alert      `json:"alert,omitempty"`
}

// An Alert says that somebody should look.
type Alert struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}
