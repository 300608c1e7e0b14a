package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/wire"
)

const subscriptions = "/v1/subscriptions"

// A Request creates or changes a subscription.
type Request struct {
	wire.SubscriptionRequest
	// Filters are sent as they were typed. Decoding one here could drop a field that the server would
	// refuse, and what was left would match more.
	Filters []json.RawMessage `json:"filters,omitzero"`
	// Backfill points to nil to end a backfill.
	Backfill **wire.BackfillRequest `json:"backfill,omitzero"`
	// Clear names the fields to send as null, such as "alertUrl" or "delivery.concurrency".
	Clear []string `json:"-"`
}

// MarshalJSON adds the nulls of Clear.
func (r Request) MarshalJSON() ([]byte, error) {
	type fields Request // It lacks this method.
	encoded, err := json.Marshal(fields(r))
	for _, path := range r.Clear {
		if err == nil {
			encoded, err = setNull(encoded, path)
		}
	}
	return encoded, err
}

// setNull sets the field at a dotted path in an object, which may be empty.
func setNull(object json.RawMessage, path string) (_ json.RawMessage, err error) {
	fields := map[string]json.RawMessage{}
	if len(object) > 0 {
		if err := json.Unmarshal(object, &fields); err != nil {
			return nil, err
		}
	}
	if name, rest, nested := strings.Cut(path, "."); !nested {
		fields[name] = json.RawMessage("null")
	} else if fields[name], err = setNull(fields[name], rest); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// Create makes a subscription.
func (c *Client) Create(ctx context.Context, r Request) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, c, http.MethodPost, subscriptions, r)
}

// Put makes the subscription with this name, or replaces its settings.
func (c *Client) Put(ctx context.Context, name string, r Request) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, c, http.MethodPut, subscriptions+segment(name), r)
}

// CheckSubscription says what Put would do.
func (c *Client) CheckSubscription(ctx context.Context, name string, r Request) (wire.SubscriptionCheck, error) {
	return call[wire.SubscriptionCheck](ctx, c, http.MethodPut, subscriptions+segment(name)+"/check", r)
}

// A Search picks and orders subscriptions. The zero Search finds all that the caller may see, oldest first.
type Search struct {
	Text, State, Sort string
	Limit             int // 0 is all.
}

// Subscriptions joins the pages of a search.
func (c *Client) Subscriptions(ctx context.Context, s Search) (list wire.SubscriptionList, err error) {
	query := url.Values{"q": {s.Text}, "state": {s.State}, "sort": {s.Sort}}
	list.Subscriptions, err = collect(ctx, c, subscriptions+"?"+query.Encode(), s.Limit, func(p wire.SubscriptionList) ([]wire.Subscription, string) {
		list.Total = p.Total
		return p.Subscriptions, p.Cursor
	})
	list.Total = max(list.Total, len(list.Subscriptions)) // An older server gives none.
	return list, err
}

// OwnSubscriptions lists the caller's, and counts those of other owners, which only the admin sees.
func (c *Client) OwnSubscriptions(ctx context.Context) (own []wire.Subscription, others int, err error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, 0, err
	}
	if status.Caller == "" {
		return nil, 0, fmt.Errorf("the server is hookd %s, which is too old for this command; upgrade it", status.Version)
	}
	list, err := c.Subscriptions(ctx, Search{})
	all := len(list.Subscriptions)
	own = slices.DeleteFunc(list.Subscriptions, func(s wire.Subscription) bool { return s.Owner != status.Caller })
	return own, all - len(own), err
}

// A Subscription refers to a subscription on the server, which may not exist.
type Subscription struct {
	client *Client
	path   string

	Handles map[string]string // It collects, by DID, the handles that come with events and dead letters.
}

// Subscription refers to a subscription by its id or name.
func (c *Client) Subscription(id string) Subscription {
	return Subscription{c, subscriptions + segment(id), map[string]string{}}
}

// Get returns the subscription and its stats.
func (s Subscription) Get(ctx context.Context) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, s.client, http.MethodGet, s.path, nil)
}

// Update changes what r gives.
func (s Subscription) Update(ctx context.Context, r Request) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, s.client, http.MethodPatch, s.path, r)
}

// Delete removes the subscription and its queue.
func (s Subscription) Delete(ctx context.Context) error {
	_, err := call[struct{}](ctx, s.client, http.MethodDelete, s.path, nil)
	return err
}

// Test asks the server to send a ping. A receiver's failure is in the attempt, not the error.
func (s Subscription) Test(ctx context.Context) (wire.Attempt, error) {
	return call[wire.Attempt](ctx, s.client, http.MethodPost, s.path+"/test", nil)
}

// Pause stops deliveries, while events go on being queued.
func (s Subscription) Pause(ctx context.Context) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, s.client, http.MethodPost, s.path+"/pause", nil)
}

// Resume starts deliveries again, and retries at once.
func (s Subscription) Resume(ctx context.Context) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, s.client, http.MethodPost, s.path+"/resume", nil)
}

// RotateSecret returns the subscription with its new secret.
func (s Subscription) RotateSecret(ctx context.Context, r wire.RotateRequest) (wire.Subscription, error) {
	return call[wire.Subscription](ctx, s.client, http.MethodPost, s.path+"/rotate-secret", r)
}

// Replay queues kept events again.
func (s Subscription) Replay(ctx context.Context, since time.Time) (wire.Requeued, error) {
	return call[wire.Requeued](ctx, s.client, http.MethodPost, s.path+"/replay", wire.ReplayRequest{Since: &since})
}

// Purge drops what is queued.
func (s Subscription) Purge(ctx context.Context) (wire.Purged, error) {
	return call[wire.Purged](ctx, s.client, http.MethodPost, s.path+"/purge", nil)
}

// Redrive queues the dead letters again.
func (s Subscription) Redrive(ctx context.Context) (wire.Requeued, error) {
	return call[wire.Requeued](ctx, s.client, http.MethodPost, s.path+"/dead-letters/redrive", nil)
}

// Events lists up to limit kept events, newest first. A limit of 0 is all.
func (s Subscription) Events(ctx context.Context, limit int) ([]json.RawMessage, error) {
	return s.listEvents(ctx, nil, limit)
}

func (s Subscription) listEvents(ctx context.Context, query url.Values, limit int) ([]json.RawMessage, error) {
	return collect(ctx, s.client, s.path+"/events?"+query.Encode(), limit, func(p wire.EventList) ([]json.RawMessage, string) {
		maps.Copy(s.Handles, p.Handles)
		return p.Events, p.Cursor
	})
}

// EventsByID returns those of these events that are still kept, in the order given.
func (s Subscription) EventsByID(ctx context.Context, ids []string) ([]json.RawMessage, error) {
	found := map[string]json.RawMessage{}
	for part := range slices.Chunk(ids, wire.MaxEventIDs) {
		events, err := s.listEvents(ctx, url.Values{"ids": {strings.Join(part, ",")}}, 0)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			found[idOf(event)] = event
		}
	}
	events := []json.RawMessage{}
	for _, id := range ids {
		if found[id] != nil {
			events = append(events, found[id])
		}
	}
	return events, nil
}

func idOf(event json.RawMessage) string {
	var e struct{ ID string }
	_ = json.Unmarshal(event, &e) // It has been decoded once already.
	return e.ID
}

// EventsAfter lists the kept events that are newer than last, oldest first. If last is nil, it lists them all.
func (s Subscription) EventsAfter(ctx context.Context, last json.RawMessage) (events []json.RawMessage, err error) {
	for cursor, lastID := "", idOf(last); ; {
		page, err := call[wire.EventList](ctx, s.client, http.MethodGet, s.path+"/events?cursor="+url.QueryEscape(cursor), nil)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(page.Events, func(e json.RawMessage) bool { return idOf(e) == lastID }); i >= 0 {
			page.Events, page.Cursor = page.Events[:i], ""
		}
		if events, cursor = append(events, page.Events...), page.Cursor; cursor == "" {
			slices.Reverse(events)
			return events, nil
		}
	}
}

// Attempts is like Events, for requests to the receiver.
func (s Subscription) Attempts(ctx context.Context, limit int) ([]wire.Attempt, error) {
	return collect(ctx, s.client, s.path+"/attempts", limit, func(p wire.AttemptList) ([]wire.Attempt, string) { return p.Attempts, p.Cursor })
}

// DeadLetters is like Events, but oldest first.
func (s Subscription) DeadLetters(ctx context.Context, limit int) ([]wire.DeadLetter, error) {
	return collect(ctx, s.client, s.path+"/dead-letters", limit, func(p wire.DeadLetterList) ([]wire.DeadLetter, string) {
		maps.Copy(s.Handles, p.Handles)
		return p.DeadLetters, p.Cursor
	})
}
