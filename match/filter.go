// Package match decides which subscriptions want an event.
package match

// Filter is one of a subscription's filters, as the API takes it. Every field that is present must
// match, and within a field any value. A nil list is absent; an empty one is refused.
type Filter struct {
	DIDs        []string `json:"dids,omitempty"`
	Collections []string `json:"collections,omitempty"`
	Operations  []string `json:"operations,omitempty"`
	Kinds       []string `json:"kinds,omitempty"`
	Subjects    []string `json:"subjects,omitempty"`
	Keywords    []string `json:"keywords,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	Labelers    []string `json:"labelers,omitempty"`
	Where       string   `json:"where,omitempty"`
}
