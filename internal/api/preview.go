package api

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// previewID stands where a request would have its subscription's id.
const previewID = wire.IDPrefix + "preview"

func (s *server) previewFilters(c *call) error {
	var request wire.PreviewRequest
	if _, err := c.read(&request, nil); err != nil {
		return err
	}
	listen, limit := *cmp.Or(request.Seconds, new(defaultPreviewSeconds)), *cmp.Or(request.Limit, new(defaultPreviewEvents))
	switch {
	case listen < 0 || listen > maxPreviewSeconds:
		return invalid("seconds: must be from 0 to %d", maxPreviewSeconds)
	case limit < 1 || limit > maxPreviewEvents:
		return invalid("limit: must be from 1 to %d", maxPreviewEvents)
	}
	draft, warnings, err := s.draftForPreview(c, &request)
	if err != nil {
		return err
	}
	preview := wire.Preview{Events: []json.RawMessage{}}
	if listen > 0 {
		release, err := s.previews.take(c.caller)
		if err != nil {
			return err
		}
		defer release()
		c.releaseBody() // The number of previews bounds its memory from here on, and other large calls must not wait so long.
		if preview, err = s.listen(c, draft, time.Duration(listen)*time.Second, limit); err != nil {
			return err
		}
	}
	if request.Include != nil || request.Format != nil || request.Body != nil {
		if err := s.Lifecycle.AddRequests(c.context(), draft, &preview); err != nil {
			return err
		}
	}
	preview.Warnings, preview.Handles = append(warnings, preview.Warnings...), map[string]string{}
	for _, e := range preview.Events {
		s.addHandleOfEvent(preview.Handles, e)
	}
	if c.xrpc {
		preview.Seconds = math.Round(preview.Seconds)
	}
	return c.answer(http.StatusOK, preview)
}

// draftForPreview checks a request as creating a subscription would, and returns that subscription.
func (s *server) draftForPreview(c *call, request *wire.PreviewRequest) (*subscription.Subscription, []wire.Warning, error) {
	filters, err := draftFilters(request.Filters, s.Labeler)
	if err != nil {
		return nil, nil, err
	}
	e := &edit{replace: true, SubscriptionRequest: wire.SubscriptionRequest{
		URL: new(""), Filters: filters.compiled, Include: request.Include, Format: request.Format, Body: request.Body,
	}}
	draft := &subscription.Subscription{ID: previewID, Owner: c.owner, Guest: c.guest}
	if draft.Spec, err = e.apply(subscription.Spec{}); err != nil {
		return nil, nil, err
	}
	if err := checkGuestScope(c.caller, nil, draft); err != nil {
		return nil, nil, err
	}
	if draft.Filters, err = s.resolve(c, filters); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(s.checkGuest(c.caller, nil, draft), s.checkOwnSets(c.owner, draft.Filters)); err != nil {
		return nil, nil, err
	}
	names := map[string]identity.Name{}
	for _, did := range s.findUnknownDIDs(c, draft.Filters, nil) {
		names[did] = identity.Name{NotFound: true}
	}
	return draft, warningsAbout(&subscription.Spec{Filters: filters.filters}, names), nil
}

func (s *server) listen(c *call, draft *subscription.Subscription, listen time.Duration, limit int) (wire.Preview, error) {
	done, err := s.loadSets(c, nil, draft)
	if err != nil {
		return wire.Preview{}, err
	}
	defer done()
	if err := s.checkGuest(c.caller, nil, draft); err != nil { // The sets' members can now be counted.
		return wire.Preview{}, err
	}
	return s.Lifecycle.Preview(c.context(), draft, listen, limit, func(e *event.Event) {
		s.Resolver.CachedName(string(e.DID)) // This starts the look-up, so that the answer can have the handle.
	})
}

// previewSlots bounds the previews that listen at once. Guests have their own, so they cannot crowd out anyone else.
type previewSlots struct {
	mu      sync.Mutex
	running []caller
}

func (p *previewSlots) take(who caller) (release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var own, alike int
	for _, other := range p.running {
		if other.owner == who.owner {
			own++
		}
		if other.guest == who.guest {
			alike++
		}
	}
	if who.guest && own >= maxGuestPreviews || !who.admin() && own >= maxPreviewsPerOwner || alike >= maxPreviews {
		busy := refuse(http.StatusTooManyRequests, "%d previews are running, %d of them yours, and there is no room for another; try again when one has ended", alike, own)
		busy.retryAfter = defaultPreviewSeconds * time.Second
		return nil, busy
	}
	p.running = append(p.running, who)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		i := slices.Index(p.running, who)
		p.running = slices.Delete(p.running, i, i+1)
	}, nil
}
