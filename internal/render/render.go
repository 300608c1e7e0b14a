// Package render turns queued events into the body of a request: a message for Discord or Slack, or whatever a
// subscription's own expression makes. It also knows those services' URLs, limits and answers.
//
// A body depends only on the events' JSON, so a retry repeats it. For a chat service, each event first becomes an item,
// which is plain text and links with no markup. Only the service's own file turns items into markup, and so only it
// decides what must be escaped.
package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/match"
)

// A Format is the form of a subscription's requests.
type Format string

// The formats.
const (
	Events  Format = "events"
	Discord Format = "discord"
	Slack   Format = "slack"
	Custom  Format = "custom"
)

const (
	contentJSON = "application/json"
	contentText = "text/plain; charset=utf-8"
)

// ParseFormat reads a subscription's format.
func ParseFormat(name string) (Format, error) {
	switch f := Format(name); f {
	case Events, Discord, Slack, Custom:
		return f, nil
	}
	return "", fmt.Errorf("%s is not events, discord, slack or custom", syntax.Quote(name))
}

// A Message is the body of one request, and says which events it settles.
type Message struct {
	Body        []byte // nil if there is nothing to send
	ContentType string

	// Taken counts the events, from the first, that are in Body, were skipped, or failed. Given just those events again,
	// Render gives the same Message.
	Taken int

	// Err says why a custom expression failed on the last event taken, which is then a dead letter. Body is nil.
	Err error
}

// A Renderer makes the messages of one subscription. It is safe for concurrent use.
type Renderer struct {
	format Format
	body   *match.Body   // only for Custom
	parts  include.Parts // the context that it needs

	picturesAsLinks bool
}

// New returns nil and no error for Events, whose requests need no rendering. Every error is about body, which is the
// expression of a custom format.
func New(format Format, body string) (*Renderer, error) {
	switch {
	case format == Custom:
		return newCustom(body)
	case body != "":
		return nil, errors.New(`it is used only with the format "custom"`)
	case format == Discord, format == Slack:
		return &Renderer{format: format, parts: include.Author | include.Links | include.Refs | include.Accounts}, nil
	}
	return nil, nil
}

// Parts returns the context that the format needs, whatever the subscription includes. A nil Renderer needs none.
func (r *Renderer) Parts() include.Parts {
	if r == nil {
		return 0
	}
	return r.parts
}

// WithPicturesAsLinks returns a Renderer for sending a message again after [Answer.PicturesRefused].
func (r *Renderer) WithPicturesAsLinks() *Renderer {
	changed := *r
	changed.picturesAsLinks = true
	return &changed
}

// Render makes one message from the first of events, each of which is JSON with its context. It takes at least one.
func (r *Renderer) Render(events [][]byte) Message {
	if r.format == Custom {
		return r.renderCustom(events)
	}
	var m Message
	var items []item
	for i, event := range events {
		parsed := gjson.ParseBytes(event)
		if !isPosted(parsed) {
			m.Taken = i + 1
			continue
		}
		it := r.itemThatFits(parsed)
		body, fits := r.format.encode(append(items, it))
		if !fits && len(items) > 0 {
			break
		}
		items = append(items, it)
		m.Body, m.ContentType, m.Taken = body, contentJSON, i+1
	}
	return m
}

// itemThatFits shortens an event until it fits a message of its own. Escaping makes its size hard to tell in advance.
func (r *Renderer) itemThatFits(event gjson.Result) (it item) {
	for _, room := range []int{3000, 1000, 300, 0} {
		it = describer{event: event, room: room, picturesAsLinks: r.picturesAsLinks}.item()
		if _, fits := r.format.encode([]item{it}); fits {
			break
		}
	}
	return it
}

// encode returns a chat service's message, and whether the service will take it.
func (f Format) encode(items []item) (body []byte, fits bool) {
	if f == Slack {
		return encodeSlack(items)
	}
	return encodeDiscord(items)
}

// marshal encodes a value of this package's own types, which cannot fail.
func marshal(value any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
