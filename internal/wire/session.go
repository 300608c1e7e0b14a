package wire

import "time"

// A SignInRequest begins a sign-in by OAuth.
type SignInRequest struct {
	Account string `json:"account"` // a handle or DID, as it was typed
	Origin  string `json:"origin"`  // of the page; behind a proxy, hookd cannot tell
}

// A SignInRedirect says where the user approves a sign-in.
type SignInRedirect struct {
	URL string `json:"url"`
}

// A SignInCallback ends a sign-in by OAuth.
type SignInCallback struct {
	Query string `json:"query"` // as the authorization server sent it to the callback
}

// A Session is what a sign-in gives.
type Session struct {
	Token     string    `json:"token"`
	DID       string    `json:"did"`
	Handle    string    `json:"handle"` // verified, or "handle.invalid"
	ExpiresAt time.Time `json:"expiresAt"`
}
