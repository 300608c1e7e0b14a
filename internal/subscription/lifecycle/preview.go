package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/format"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// maxPreviewBytes ends a preview's events early, and its requests too.
const maxPreviewBytes = 1 << 20

// Preview listens for what a draft's filters match, for some time or until it has limit events. It calls onEvent with each.
// The caller has loaded the draft's sets.
func (m *Manager) Preview(ctx context.Context, draft *subscription.Subscription, listen time.Duration, limit int, onEvent func(*event.Event)) (wire.Preview, error) {
	preview := wire.Preview{Events: []json.RawMessage{}}
	if err := draft.Compile(); err != nil {
		return preview, err
	}
	watch, err := m.opts.Engine.StartPreview(draft, limit)
	if err != nil {
		return preview, err
	}
	draft.Number = math.MaxUint64 - m.previews.Add(1) // The labelers know a subscriber by its number, and no stored one is so high.
	m.tellSources(nil, draft)
	defer func() {
		m.opts.Engine.EndPreview(watch)
		m.tellSources(draft, nil)
	}()

	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, listen)
	defer cancel()
	for size := 0; len(preview.Events) < limit && size < maxPreviewBytes; {
		ev, err := watch.Next(ctx)
		if err != nil {
			break
		}
		onEvent(ev)
		body := ev.JSON(nil)
		preview.Events, size = append(preview.Events, body), size+len(body)
	}
	preview.Seconds = min(time.Since(began).Round(time.Millisecond), listen).Seconds()
	preview.Warnings = m.whatWasMissed(draft)
	return preview, nil
}

// whatWasMissed warns of all that may have kept a preview from showing an event.
func (m *Manager) whatWasMissed(draft *subscription.Subscription) (warnings []wire.Warning) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, wire.Warning{Field: "filters", Message: fmt.Sprintf(format, args...)})
	}
	if draft.ReadsRepos() && !m.opts.Repos.Status().Connected {
		warn("hookd is not connected to its upstream, so events may have been missed")
	}
	for _, u := range m.opts.Labelers.StatusFor(draft) {
		if !u.Connected {
			warn("hookd is not connected to the labeler %s, so labels may have been missed", u.DID)
		}
	}
	for _, name := range draft.SetNames() {
		if set := m.opts.Registry.Sets.ByName(name); set != nil && set.ReadyAt.IsZero() {
			warn("the set %s has not loaded yet, so its filter matched nothing; a subscription would go on loading it", name)
		}
	}
	if failures := draft.Compiled.WhereErrors(); failures > 0 {
		warn("where failed %d times, which counts as no match; a record may lack a field, so test it with has()", failures)
	}
	return warnings
}

// AddRequests adds to a preview the requests that a subscription would make of its events, if each came by itself.
func (m *Manager) AddRequests(ctx context.Context, draft *subscription.Subscription, preview *wire.Preview) error {
	var queue previewQueue
	for i, body := range preview.Events {
		queue.messages = append(queue.messages, deliver.Message{Position: uint64(i + 1), Body: body})
	}
	var target deliver.Target
	if err := format.Apply(&target, draft, format.Options{Cache: m.opts.Context, Budget: m.opts.Registry.DraftBudget(draft), Queue: queue}); err != nil {
		return err
	}
	// Look-ups run side by side, so their waits end together.
	ctx, cancel := context.WithTimeout(ctx, include.MaxWait+2*time.Second)
	defer cancel()
	preview.Requests = []wire.PreviewedRequest{}
	failed, size := false, 0
	for i, message := range queue.messages {
		r := deliver.Rendered{Events: [][]byte{message.Body}}
		if target.Format != nil {
			r = target.Format.Render(ctx, queue.messages[i:i+1], maxPreviewBytes)
		}
		if ctx.Err() != nil || size >= maxPreviewBytes {
			preview.Warnings = append(preview.Warnings, wire.Warning{Field: "limit", Message: fmt.Sprintf("there was time and room for the requests of only the first %d events", i)})
			break
		}
		if r.Events != nil {
			r.ContentType, r.Body = "application/json", fmt.Appendf(nil, `{"type":"events","timestamp":"%s","subscription":%q,"events":[%s]}`, event.Timestamp(time.Now()), draft.ID, r.Events[0])
		}
		if r.Body != nil {
			preview.Requests, size = append(preview.Requests, wire.PreviewedRequest{ContentType: r.ContentType, Body: string(r.Body)}), size+len(r.Body)
		} else if r.Err != nil && !failed {
			failed = true
			preview.Warnings = append(preview.Warnings, wire.Warning{Field: "body", Message: fmt.Sprintf("%s would become a dead letter: %v", event.IDOf(message.Body), r.Err)})
		}
	}
	return nil
}

// A previewQueue lets a format start the look-ups of later events. A format only peeks.
type previewQueue struct {
	deliver.Queue
	messages []deliver.Message
}

func (q previewQueue) Peek(from uint64, visit func(deliver.Message) bool) {
	for _, m := range q.messages {
		if m.Position >= from && !visit(m) {
			return
		}
	}
}
