// Package format applies a subscription's include and format to its events when a batch is made, so the queue still
// holds each event once. It joins packages include and render to package deliver.
package format

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/subscription"
)

// maxChatEvents is more than a chat message usually holds. Context is added to all that it is offered.
const maxChatEvents = 20

// Options are what a subscription's format relies on. All are required.
type Options struct {
	Cache  *include.Cache
	Budget *subscription.Budget // the owner's
	Queue  deliver.Queue        // is read to start look-ups early
}

type format struct {
	Options
	key      string
	name     string // of the subscription, for people
	owner    string
	kind     render.Format
	parts    include.Parts
	renderer *render.Renderer // nil for render.Events

	prefetcher      prefetcher
	picturesRefused atomic.Bool // since the last success
}

// Apply gives a target the context and the format of its subscription, and the limits that the format has. It changes
// nothing for a subscription that asks for neither.
func Apply(t *deliver.Target, s *subscription.Subscription, o Options) error {
	kind, err := render.ParseFormat(cmp.Or(s.Format, string(render.Events)))
	if err != nil {
		return fmt.Errorf("format: %w", err)
	}
	parts, err := include.ParseParts(s.Include)
	if err != nil {
		return fmt.Errorf("include: %w", err)
	}
	renderer, err := render.New(kind, s.Body)
	if err != nil {
		return fmt.Errorf("body: %w", err)
	}
	if parts |= renderer.Parts(); parts == 0 && renderer == nil {
		return nil
	}
	t.Format = &format{
		Options: o, key: fmt.Sprintf("%s %d %s", kind, parts, s.Body), name: cmp.Or(s.Name, s.ID), owner: s.Owner,
		kind: kind, parts: parts, renderer: renderer,
	}
	switch kind {
	case render.Custom:
		t.MaxEvents = 1
	case render.Discord, render.Slack:
		most := 1 / kind.Interval().Seconds()
		t.URL, t.RequestsPerSecond = kind.RequestURL(t.URL), min(cmp.Or(t.RequestsPerSecond, most), most)
		t.MaxEvents = min(cmp.Or(t.MaxEvents, maxChatEvents), maxChatEvents)
	}
	return nil
}

func (f *format) Key() string { return f.key }

func (f *format) Render(ctx context.Context, messages []deliver.Message, maxBytes int) deliver.Rendered {
	events := make([][]byte, len(messages))
	for i, m := range messages {
		events[i] = m.Body
	}
	if f.parts != 0 {
		onMiss, stop := f.lookAhead(messages)
		events = f.Cache.Add(ctx, f.owner, f.parts, events, maxBytes, onMiss)
		stop()
	}
	renderer := f.renderer
	if renderer == nil {
		return deliver.Rendered{Taken: len(events), Events: events}
	}
	if f.picturesRefused.Load() {
		renderer = renderer.WithPicturesAsLinks()
	}
	return f.withinBudget(ctx, func() render.Message { return renderer.Render(events) })
}

func (f *format) Ping(ctx context.Context) deliver.Rendered {
	if f.renderer == nil {
		return deliver.Rendered{}
	}
	return f.withinBudget(ctx, func() render.Message { return f.renderer.Test(f.name) })
}

// withinBudget has an expression wait for its owner's turn, unless it is the admin's. It fails if ctx ends.
func (f *format) withinBudget(ctx context.Context, run func() render.Message) deliver.Rendered {
	var m render.Message
	if f.kind != render.Custom || f.owner == subscription.Admin {
		m = run()
	} else if err := f.Budget.RunAside(ctx, func() { m = run() }); err != nil {
		m = render.Message{Taken: 1, Err: err} // A dispatcher that has ended ctx ignores the result.
	}
	return deliver.Rendered{Taken: m.Taken, Body: m.Body, ContentType: m.ContentType, Err: m.Err}
}

func (f *format) ReadAnswer(status int, header http.Header, body []byte) deliver.Advice {
	a := f.kind.ReadAnswer(status, header, body)
	if a.PicturesRefused || status/100 == 2 {
		f.picturesRefused.Store(a.PicturesRefused)
	}
	return deliver.Advice{Wait: a.Wait, Gone: a.Gone, RenderAgain: a.PicturesRefused}
}
