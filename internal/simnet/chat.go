package simnet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// ChatMessage is what the members of a channel would see of a message.
type ChatMessage struct {
	Body     []byte     // the request's
	Text     string     // all that is shown, without its markup
	Links    []ChatLink // in order
	Pictures []string   // URLs, apart from those of avatars
	Pings    []string   // the mentions, whether or not they would notify anyone
	Markup   []string   // the name of each use of markup, such as bold, quote or code, in order
}

// ChatLink is text that leads somewhere. Label is empty if the URL itself is shown.
type ChatLink struct{ Label, URL string }

// Chat stands in for an incoming webhook of Discord or Slack. It refuses what their documents and public bug reports say
// that they refuse, and any field that it does not know.
type Chat struct {
	URL string // It has the service's path, on loopback.

	server *server
	path   string
	answer func(http.ResponseWriter, *http.Request, []byte) (*ChatMessage, error) // It runs under mu.

	mu           monitor
	deleted      bool
	failPictures bool
	messages     []ChatMessage
	times        []time.Time // of messages
	refusals     []error
}

func (c *Chat) start() (_ *Chat, err error) {
	if c.server, err = listen(c); err != nil {
		return nil, err
	}
	c.URL = c.server.url + c.path
	return c, nil
}

// Close ends every connection and waits for the handlers.
func (c *Chat) Close() { c.server.close() }

// Delete removes the webhook, as its owner can.
func (c *Chat) Delete() { c.mu.change(func() { c.deleted = true }) }

// FailPictures makes every picture fail to download. Slack then refuses the message, and Discord does not.
func (c *Chat) FailPictures() { c.mu.change(func() { c.failPictures = true }) }

// Messages lists what has been posted.
func (c *Chat) Messages() []ChatMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// Refusals has an error for each request that was refused, even if only for coming too soon.
func (c *Chat) Refusals() []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// Wait waits until done is true of the messages, and returns Messages. done must not call the Chat.
func (c *Chat) Wait(ctx context.Context, done func([]ChatMessage) bool) ([]ChatMessage, error) {
	if err := c.mu.await(ctx, func() bool { return done(c.messages) }); err != nil {
		return c.Messages(), errors.Join(append(c.Refusals(), err)...)
	}
	return c.Messages(), nil
}

// ServeHTTP answers a request as the port would.
func (c *Chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	c.mu.change(func() {
		if message, err := c.answer(w, r, body); err != nil {
			c.refusals = append(c.refusals, err)
		} else {
			c.messages, c.times = append(c.messages, *message), append(c.times, time.Now())
		}
	})
}

// room returns how many more messages may be posted now if count are allowed in any window, and when one more may be.
func (c *Chat) room(count int, window time.Duration) (left int, wait time.Duration) {
	recent := c.times[max(len(c.times)-count, 0):]
	for len(recent) > 0 && time.Since(recent[0]) >= window {
		recent = recent[1:]
	}
	if len(recent) == 0 {
		return count, window
	}
	return count - len(recent), window - time.Since(recent[0])
}

func decodeStrictly(body []byte, into any) error {
	if !utf8.Valid(body) || !json.Valid(body) {
		return errors.New("the body is not JSON in UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func isWebURL(text string, maxLength int) bool {
	u, err := url.Parse(text)
	return err == nil && len(text) <= maxLength && (u.Scheme == "https" || u.Scheme == "http") &&
		strings.Contains(u.Hostname(), ".") && !strings.ContainsAny(text, " <>\"")
}
