package simnet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Answer is a Receiver's reply. The zero value is a prompt 200, which echoes a challenge.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	Delay  time.Duration // If the sender gives up first, the webhook is not accepted.
	Hangup bool          // The webhook is accepted, but the connection is closed with no answer.
}

// Receiver is a webhook endpoint on loopback. It answers on every path, checks signatures with
// the Standard Webhooks library, and keeps what it is sent.
type Receiver struct {
	URL    string
	Secret string // It is random, and signatures are checked against it until SetSecret is called.

	server *server

	mu       monitor
	verifier *standardwebhooks.Webhook
	answer   func(*Webhook) Answer
	discard  bool
	webhooks []*Webhook
	events   []Event
	count    int
	invalid  []error
}

// NewReceiver starts a receiver that accepts whatever is well signed.
func NewReceiver() (*Receiver, error) {
	r := &Receiver{Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	if err := r.SetSecret(r.Secret); err != nil {
		return nil, err
	}
	var err error
	if r.server, err = listen(http.HandlerFunc(r.serve)); err != nil {
		return nil, err
	}
	r.URL = r.server.url + "/hook"
	return r, nil
}

// Close ends every connection and waits for the handlers.
func (r *Receiver) Close() { r.server.close() }

// SetSecret changes the secret that signatures are checked against.
func (r *Receiver) SetSecret(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return fmt.Errorf("simnet: webhook secret: %w", err)
	}
	r.mu.change(func() { r.verifier = verifier })
	return nil
}

// Answer has choose decide the reply to each well-signed webhook; nil restores the default.
// Concurrent requests call it concurrently.
func (r *Receiver) Answer(choose func(*Webhook) Answer) { r.mu.change(func() { r.answer = choose }) }

// Discard makes the receiver count events without keeping them, for long runs.
func (r *Receiver) Discard() { r.mu.change(func() { r.discard = true }) }

// Webhooks lists the well-signed requests so far, refused ones too.
func (r *Receiver) Webhooks() []*Webhook {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.webhooks)
}

// Events lists the events of accepted webhooks, in order of arrival, repeats included.
func (r *Receiver) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Count is how many events have been accepted, kept or not.
func (r *Receiver) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

// Invalid has an error for each request whose signature or JSON was bad.
func (r *Receiver) Invalid() []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.invalid)
}

// WaitEvents waits until at least count events have been accepted, and returns Events.
func (r *Receiver) WaitEvents(ctx context.Context, count int) ([]Event, error) {
	err := r.wait(ctx, func() bool { return r.count >= count })
	return r.Events(), err
}

// Wait waits until done is true of the accepted events, and returns Events. done must not call the Receiver.
func (r *Receiver) Wait(ctx context.Context, done func([]Event) bool) ([]Event, error) {
	err := r.wait(ctx, func() bool { return done(r.events) })
	return r.Events(), err
}

// WaitWebhooks is Wait for Webhooks.
func (r *Receiver) WaitWebhooks(ctx context.Context, done func([]*Webhook) bool) ([]*Webhook, error) {
	err := r.wait(ctx, func() bool { return done(r.webhooks) })
	return r.Webhooks(), err
}

func (r *Receiver) wait(ctx context.Context, done func() bool) error {
	if err := r.mu.await(ctx, done); err != nil {
		return fmt.Errorf("the receiver has %d events and refused %d invalid requests: %w", r.Count(), len(r.Invalid()), err)
	}
	return nil
}

func (r *Receiver) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest) // The sender has gone.
		return
	}
	hook := &Webhook{ID: req.Header.Get("webhook-id"), Path: req.URL.Path, Header: req.Header, Body: body}
	r.mu.Lock()
	verifier, choose := r.verifier, r.answer
	r.mu.Unlock()
	if err := cmp.Or(verifier.Verify(body, req.Header), json.Unmarshal(body, hook)); err != nil {
		r.mu.change(func() { r.invalid = append(r.invalid, err) })
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}

	var answer Answer
	if choose != nil {
		answer = choose(hook)
	}
	status := cmp.Or(answer.Status, http.StatusOK)
	if sleep(req.Context(), answer.Delay) {
		hook.Status = status
	}
	r.keep(hook)
	if answer.Hangup {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header)
	if hook.Type == "challenge" && answer.Status == 0 && answer.Body == "" {
		writeJSON(w, status, object{"challenge": hook.Challenge})
		return
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer.Body)
}

func (r *Receiver) keep(hook *Webhook) {
	accepted := hook.Events
	if hook.Status/100 != 2 {
		accepted = nil
	}
	r.mu.change(func() {
		r.count += len(accepted)
		if !r.discard {
			r.webhooks = append(r.webhooks, hook)
			r.events = append(r.events, accepted...)
		}
	})
}
