package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// This file merges and checks the fields that say what a request holds and how it is sent.

func (e *edit) applyInclude(spec *subscription.Spec) error {
	if e.cleared["/include"] {
		spec.Include = nil
	}
	if e.Include == nil {
		return nil
	}
	spec.Include = nil
	for i, typed := range e.Include {
		part := strings.ToLower(strings.TrimSpace(typed))
		if _, err := include.ParseParts([]string{part}); err != nil {
			return invalid("include[%d]: %v", i, err)
		}
		if !slices.Contains(spec.Include, part) {
			spec.Include = append(spec.Include, part)
		}
	}
	return nil
}

// applyFormat gives a new URL its service's format by default. A URL that was already being sent events keeps them.
func (e *edit) applyFormat(old subscription.Spec, spec *subscription.Spec) (err error) {
	merge(&spec.Body, e.Body, e.cleared["/body"], "")
	format := render.Format(cmp.Or(spec.Format, string(render.Events)))
	switch {
	case e.Format != nil:
		if format, err = render.ParseFormat(*e.Format); err != nil {
			return invalid("format: %v", err)
		}
	case e.Body != nil:
		format = render.Custom
	case e.cleared["/format"] || e.replace && (old.URL != spec.URL || old.Format != ""):
		format = render.Detect(spec.URL)
	}
	if format != render.Custom && e.Body == nil {
		spec.Body = ""
	}
	if spec.Format = string(format); format == render.Events {
		spec.Format = ""
	}
	if spec.Body != old.Body || spec.Format != old.Format {
		if _, err := render.New(format, spec.Body); err != nil {
			return invalid("body: %v", err)
		}
	}
	return nil
}

func (e *edit) applyDelivery(d *wire.Delivery) error {
	if e.cleared["/delivery"] {
		*d = wire.Delivery{}
	}
	given := e.Delivery
	if given == nil {
		return nil
	}
	switch rate := given.MaxRequestsPerSecond; {
	case given.Concurrency != nil && (*given.Concurrency < 1 || *given.Concurrency > maxConcurrency):
		return invalid("delivery.concurrency: must be from 1 to %d", maxConcurrency)
	case given.TimeoutMs != nil && (*given.TimeoutMs < minTimeoutMs || *given.TimeoutMs > maxTimeoutMs):
		return invalid("delivery.timeoutMs: must be from %d to %d", minTimeoutMs, maxTimeoutMs)
	case rate != nil && *rate < minRequestsPerSecond:
		return invalid("delivery.maxRequestsPerSecond: must be at least %v; leave it out, or set it to null, for no limit", minRequestsPerSecond)
	}
	if i := slices.IndexFunc(given.SuccessStatuses, func(status int) bool { return status < 200 || status > 599 }); i >= 0 {
		return invalid("delivery.successStatuses[%d]: must be an HTTP status from 200 to 599", i)
	}
	merge(&d.Concurrency, given.Concurrency, e.cleared["/delivery/concurrency"], 0)
	merge(&d.TimeoutMs, given.TimeoutMs, e.cleared["/delivery/timeoutMs"], 0)
	merge(&d.MaxRequestsPerSecond, given.MaxRequestsPerSecond, e.cleared["/delivery/maxRequestsPerSecond"], 0)
	if given.SuccessStatuses != nil || e.cleared["/delivery/successStatuses"] {
		d.SuccessStatuses = slices.Compact(slices.Sorted(slices.Values(given.SuccessStatuses)))
	}
	return nil
}
