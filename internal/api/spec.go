package api

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/guard"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// An edit is a request to create or change a subscription.
type edit struct {
	wire.SubscriptionRequest
	cleared nulls
	replace bool // If it is set, absent fields take their defaults. A PATCH keeps them.

	shownState wire.State // the state in a PUT's body, if it has one

	// prepare sets these.
	lookups     []*lookup
	unknownDIDs []string
}

// apply returns old as the edit leaves it. It needs no network, and changes nothing that old points to.
func (e *edit) apply(old subscription.Spec) (spec subscription.Spec, err error) {
	spec = old
	if e.replace {
		spec = subscription.Spec{Secret: old.Secret}
	}
	switch {
	case e.URL == nil && (e.replace || e.cleared["/url"]):
		return spec, invalid("url: required: where hookd is to send the webhooks")
	case e.Filters == nil && e.replace:
		return spec, invalid(`filters: required, such as [{"dids": ["alice.example"]}]`)
	case e.cleared["/secret"] && !e.replace:
		return spec, invalid("secret: cannot be cleared; give a new one, or use rotate-secret")
	}
	merge(&spec.URL, e.URL, false, "")
	if e.Filters != nil {
		spec.Filters = e.Filters
	}
	merge(&spec.Name, e.Name, e.cleared["/name"], "")
	if spec.Name, err = checkSubscriptionName(spec.Name); err != nil {
		return spec, err
	}
	if e.Secret != nil {
		if spec.Secret, err = checkSecret(*e.Secret); err != nil {
			return spec, err
		}
	}
	if spec.Batch, err = e.batch(spec.Batch); err != nil {
		return spec, err
	}
	if spec.Headers, err = e.headers(old.Headers); err != nil {
		return spec, err
	}
	merge(&spec.AlertURL, e.AlertURL, e.cleared["/alertUrl"], "")
	err = cmp.Or(e.applyInclude(&spec), e.applyFormat(old, &spec), e.applyDelivery(&spec.Delivery), e.applyBackfill(&spec))
	return spec, err
}

func (e *edit) checkURLs(policy guard.Policy) error {
	if e.AlertURL != nil && strings.TrimSpace(*e.AlertURL) == "" {
		return invalid("alertUrl: must not be empty; leave it out, or set it to null, for no alerts")
	}
	return cmp.Or(checkURL("url", e.URL, policy), checkURL("alertUrl", e.AlertURL, policy))
}

// checkURL also trims the URL, which is nil if the request gave none.
func checkURL(field string, url *string, policy guard.Policy) error {
	if url == nil {
		return nil
	}
	if *url = strings.TrimSpace(*url); len(*url) > maxURLBytes {
		return invalid("%s: at most %d bytes are allowed", field, maxURLBytes)
	}
	if err := policy.CheckURL(*url); err != nil {
		return invalid("%s: %s", field, render.MaskText(err.Error(), *url))
	}
	return nil
}

// merge sets field to the given value, or to its default if it was cleared.
func merge[T any](field, given *T, cleared bool, def T) {
	if given != nil {
		*field = *given
	} else if cleared {
		*field = def
	}
}

func (e *edit) batch(b wire.Batch) (wire.Batch, error) {
	if e.replace || e.cleared["/batch"] {
		b = wire.Batch{MaxEvents: defaultBatchEvents, MaxBytes: defaultBatchBytes}
	}
	if e.Batch == nil {
		return b, nil
	}
	merge(&b.MaxEvents, e.Batch.MaxEvents, e.cleared["/batch/maxEvents"], defaultBatchEvents)
	merge(&b.MaxBytes, e.Batch.MaxBytes, e.cleared["/batch/maxBytes"], defaultBatchBytes)
	merge(&b.MaxWaitMs, e.Batch.MaxWaitMs, e.cleared["/batch/maxWaitMs"], 0)
	switch {
	case b.MaxEvents < 1 || b.MaxEvents > maxBatchEvents:
		return b, invalid("batch.maxEvents: must be from 1 to %d", maxBatchEvents)
	case b.MaxBytes < 1 || b.MaxBytes > maxBatchBytes:
		return b, invalid("batch.maxBytes: must be from 1 to %d", maxBatchBytes)
	case b.MaxWaitMs < 0 || b.MaxWaitMs > maxBatchWaitMs:
		return b, invalid("batch.maxWaitMs: must be from 0 to %d", maxBatchWaitMs)
	}
	return b, nil
}

// headers keeps names as they were typed, and compares them without case.
func (e *edit) headers(old map[string]string) (map[string]string, error) {
	headers, stored := map[string]string{}, map[string]string{}
	for name := range old {
		stored[strings.ToLower(name)] = name
	}
	if !e.replace && !e.cleared["/headers"] {
		maps.Copy(headers, old)
	}
	seen := map[string]bool{}
	for _, typed := range slices.Sorted(maps.Keys(e.Headers)) {
		name := strings.TrimSpace(typed)
		lower, at := strings.ToLower(name), "headers."+syntax.Clean(name, 64)
		if seen[lower] {
			return nil, invalid("%s: given twice", at)
		}
		seen[lower] = true
		oldName, had := stored[lower]
		delete(headers, oldName)
		if e.Headers[typed] == nil {
			continue
		}
		value := strings.TrimSpace(*e.Headers[typed])
		if value == wire.Hidden {
			if !had {
				return nil, invalid("%s: %s keeps a stored value, and there is none; give the real one", at, wire.Hidden)
			}
			value = old[oldName]
		}
		if err := deliver.CheckHeader(name, value); err != nil {
			return nil, invalid("%s: %v", at, err)
		}
		headers[name] = value
	}
	size := 0
	for name, value := range headers {
		size += len(name) + len(value)
	}
	switch {
	case len(headers) > maxHeaders || size > maxHeaderBytes:
		return nil, invalid("headers: at most %d are allowed, of %d bytes in all", maxHeaders, maxHeaderBytes)
	case len(headers) == 0:
		return nil, nil
	}
	return headers, nil
}

// normalizeName replaces the no-break and other special spaces of pasted text, so that the name can be typed.
func normalizeName(typed string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(typed))
}

// checkName normalizes the name of a key or a subscription.
func checkName(typed string) (string, error) {
	name := normalizeName(typed)
	if utf8.RuneCountInString(name) > maxNameLength {
		return "", invalid("name: at most %d characters are allowed", maxNameLength)
	}
	if syntax.Clean(name, utf8.UTFMax*maxNameLength) != name {
		return "", invalid("name: must be one line of text, without control characters")
	}
	return name, nil
}

// checkSubscriptionName also checks that the name can be used in a path, in place of an id.
func checkSubscriptionName(typed string) (string, error) {
	name, err := checkName(typed)
	switch {
	case strings.HasPrefix(strings.ToLower(name), wire.IDPrefix):
		return "", invalid("name: must not begin with %s, as ids do", wire.IDPrefix)
	case name == "." || name == "..":
		return "", invalid("name: must be more than dots, which a URL would lose")
	}
	return name, err
}

func checkSecret(typed string) (string, error) {
	secret := strings.TrimSpace(typed)
	if err := deliver.CheckSecret(secret); err != nil {
		return "", invalid("secret: %v", err)
	}
	return secret, nil
}
