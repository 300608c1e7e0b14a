package display

import (
	"regexp"
	"strings"
)

// Handles has verified handles by DID. It may be nil.
type Handles map[string]string

var didInText = regexp.MustCompile(`did:[a-z]+:[\w.:%-]+`)

// beside adds the handle of the account that a value names, by itself or as the owner of a record or a set.
func (h Handles) beside(value string) string {
	if handle := h[didInText.FindString(value)]; handle != "" {
		return value + " (" + handle + ")"
	}
	return value
}

func (h Handles) list(values []string) string {
	shown := make([]string, len(values))
	for i, value := range values {
		shown[i] = h.beside(value)
	}
	return strings.Join(shown, ", ")
}
