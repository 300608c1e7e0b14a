package wire

import (
	"encoding/json"

	"github.com/hookd/hookd/match"
)

// A PreviewRequest asks what some filters would match. Nil means absent.
type PreviewRequest struct {
	Filters []match.Filter `json:"filters,omitzero"`
	Seconds *int           `json:"seconds,omitzero"` // 0 only checks the request.
	Limit   *int           `json:"limit,omitzero"`
	Include []string       `json:"include,omitzero"`
	Format  *string        `json:"format,omitzero"`
	Body    *string        `json:"body,omitzero"`
}

// A Preview is what matched while hookd listened.
type Preview struct {
	Events   []json.RawMessage  `json:"events"`
	Seconds  float64            `json:"seconds"` // how long it listened
	Warnings []Warning          `json:"warnings"`
	Handles  map[string]string  `json:"handles,omitempty"` // by DID, as far as they are known
	Requests []PreviewedRequest `json:"requests,omitzero"` // set if include, format or body was given
}

// A PreviewedRequest is one that a subscription would have made.
type PreviewedRequest struct {
	ContentType string `json:"contentType"`
	Body        string `json:"body"`
}
