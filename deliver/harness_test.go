package deliver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/store"
)

var secret = deliver.NewSecret()

// A harness is a dispatcher between a real store and a real HTTP server, on fake time.
type harness struct {
	*deliver.Dispatcher
	t         *testing.T
	start     time.Time
	dir       string
	retention time.Duration
	store     *store.Store
	client    *http.Client
	stop      func()
	log       bytes.Buffer
	subs      []*sub

	mu       sync.Mutex
	answer   handler
	requests []*request
	bodies   map[string]string // by webhook-id
}

// A handler returns the status to answer with, or 0 if it has answered.
type handler func(*request) int

// A request is what the receiver saw.
type request struct {
	*http.Request
	w      http.ResponseWriter
	at     time.Duration // since the harness began
	id     string
	body   []byte
	names  []string // of its events
	status int      // guarded by harness.mu

	Type, Subscription, Challenge string
	Timestamp                     time.Time
	Events                        []struct{ ID string }
}

func always(status int) handler { return func(*request) int { return status } }

// refusing answers status to any request that holds one of the events.
func refusing(status int, names ...string) handler {
	return func(r *request) int {
		if slices.ContainsFunc(r.names, func(name string) bool { return slices.Contains(names, name) }) {
			return status
		}
		return http.StatusOK
	}
}

// after answers with the statuses in turn, and leaves later requests to rest.
func after(rest handler, statuses ...int) handler {
	script := make(chan int, len(statuses))
	for _, status := range statuses {
		script <- status
	}
	return func(r *request) int {
		select {
		case status := <-script:
			return status
		default:
			return rest(r)
		}
	}
}

// slowly answers after a delay, unless the client has left by then.
func slowly(delay time.Duration, then handler) handler {
	return func(r *request) int {
		select {
		case <-time.After(delay):
			return then(r)
		case <-r.Context().Done():
			return 0
		}
	}
}

func withHarness(t *testing.T, answer handler, test func(*harness)) {
	withRetention(t, 72*time.Hour, answer, test)
}

func withRetention(t *testing.T, retention time.Duration, answer handler, test func(*harness)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{t: t, start: time.Now(), dir: dir, retention: retention, answer: answer, bodies: map[string]string{}}
		listener := make(pipes)
		server := &http.Server{Handler: h}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		h.client = &http.Client{Transport: &http.Transport{DialContext: listener.dial}}
		h.open()
		defer func() {
			h.close(0)
			h.client.CloseIdleConnections()
			synctest.Wait()
		}()
		test(h)
	})
}

// pipes is a listener in memory. Time stands still while a goroutine waits on a real socket.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// unreachableHost is one that never completes a connection.
const unreachableHost = "unreachable.test:80"

func (p pipes) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if address == unreachableHost {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func isGap(body []byte) bool { return bytes.HasPrefix(body, []byte(`{"id":"gap`)) }

type inspector struct{}

func (inspector) IsGap(body []byte) bool { return isGap(body) }

func (inspector) Mask(text, _ string) string { return text }

func (h *harness) open() {
	d := deliver.New(deliver.Options{Client: h.client, GiveUpAfter: h.retention, Log: slog.New(slog.NewTextHandler(&h.log, nil)), Inspector: inspector{}})
	var err error
	h.store, err = store.Open(h.dir, store.Options{
		Retention: h.retention,
		Gap:       func(dropped uint64, _, _ time.Time) []byte { return fmt.Appendf(nil, `{"id":"gap%d"}`, dropped) },
		OnQueued:  func(queue uint64) { d.Notify(fmt.Sprint("sub_", queue)) },
	})
	h.must(err)
	h.Dispatcher, h.stop = d, func() {}
	for _, s := range h.subs {
		s.Queue = h.store.Queue(s.ID())
		h.Set(s.target, s, s.Note())
	}
}

// maintain lets events expire. It costs a commit for each fake minute, so only some tests ask.
func (h *harness) maintain() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = h.store.Maintain(ctx, nil) })
	h.stop = func() { cancel(); running.Wait() }
}

func (h *harness) close(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	h.Close(ctx)
	h.stop()
	h.must(h.store.Close())
}

func (h *harness) restart() {
	h.close(0)
	h.open()
	synctest.Wait()
}

// wait lets time pass, and everything that is due happen.
func (h *harness) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (h *harness) answerWith(answer handler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func verify(secret string, r *request) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(r.body, r.Header)
}

// ServeHTTP is the receiver. It checks the shape, signature and id of every request in every test.
func (h *harness) ServeHTTP(rw http.ResponseWriter, req *http.Request) {
	r := &request{Request: req, w: rw, at: time.Since(h.start), id: req.Header.Get("webhook-id")}
	var err error
	if r.body, err = io.ReadAll(req.Body); err != nil {
		return
	}
	if err := json.Unmarshal(r.body, r); err != nil || r.Events == nil || req.Method != http.MethodPost {
		h.t.Errorf("%s with the body %q: %v", req.Method, r.body, err)
	}
	if err := verify(secret, r); err != nil && req.URL.Path != "/rotated" {
		h.t.Errorf("at %v: %v", r.at, err)
	}
	for _, e := range r.Events {
		r.names = append(r.names, e.ID)
	}
	h.mu.Lock()
	if earlier, ok := h.bodies[r.id]; ok && earlier != string(r.body) {
		h.t.Errorf("%s names both %s and %s", r.id, earlier, r.body)
	}
	h.bodies[r.id], h.requests = string(r.body), append(h.requests, r)
	answer := h.answer
	h.mu.Unlock()

	if status := answer(r); status != 0 {
		h.mu.Lock()
		r.status = status
		h.mu.Unlock()
		rw.WriteHeader(status)
	}
}

// take returns the requests since it was last called.
func (h *harness) take() (requests []*request) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	requests, h.requests = h.requests, nil
	return requests
}

// expect takes the requests, and compares them with a list such as "a1+b1:500 a1:200 ping:200".
func (h *harness) expect(want string) []*request {
	h.t.Helper()
	requests := h.take()
	h.mu.Lock()
	defer h.mu.Unlock()
	var got []string
	for _, r := range requests {
		what := strings.Join(r.names, "+")
		if r.Type != "events" {
			what = r.Type
		}
		got = append(got, fmt.Sprint(what, ":", r.status))
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("after %v the receiver saw\n  %s\nwant\n  %s", time.Since(h.start), strings.Join(got, " "), want)
	}
	return requests
}

func accepted(requests []*request) (names []string) {
	for _, r := range requests {
		if r.status/100 == 2 {
			names = append(names, r.names...)
		}
	}
	return names
}

func equal[T comparable](h *harness, what string, got, want T) {
	h.t.Helper()
	if got != want {
		h.t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// A sub is a target and its stored queue.
type sub struct {
	*store.Queue
	h      *harness
	target deliver.Target
	read   atomic.Int64 // messages that Peek has visited
	killed atomic.Bool  // acknowledgements and saves are lost, as in the last moments before a kill

	mu       sync.Mutex
	attempts []deliver.Attempt
	disabled []string
}

func (h *harness) add(t deliver.Target) *sub {
	s := &sub{h: h, target: t}
	h.must(h.store.Update(func(tx *store.Tx) { s.Queue = tx.NewQueue() }))
	s.target.ID, s.target.Secret = fmt.Sprint("sub_", s.ID()), secret
	if t.URL == "" {
		s.target.URL = "http://receiver.test/hook"
	}
	h.subs = append(h.subs, s)
	h.Set(s.target, s, nil)
	return s
}

func (s *sub) change(edit func(*deliver.Target)) {
	edit(&s.target)
	s.h.Set(s.target, s, nil)
	synctest.Wait()
}

func (s *sub) hold(held bool) { s.change(func(t *deliver.Target) { t.Held = held }) }

// push queues events in one commit. "a1" is record 1 of account a, and "a1.2" is that record again.
func (s *sub) push(names ...string) { s.pushPadded(0, names...) }

func (s *sub) pushPadded(padding int, names ...string) {
	s.h.must(s.h.store.Update(func(tx *store.Tx) {
		for _, name := range names {
			number, _, _ := strings.Cut(name[1:], ".")
			record, _ := strconv.ParseUint(number, 10, 64)
			body := fmt.Appendf(nil, `{"id":%q,"text":%q}`, name, strings.Repeat("x", padding))
			tx.Append(store.Message{Account: uint64(name[0]), Record: record, Body: body}, s.ID())
		}
	}))
	synctest.Wait()
}

// series names an account's first n records.
func series(account string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(account, i+1))
	}
	return names
}

func (s *sub) replay(since time.Time) {
	s.h.Rewind(s.target.ID, func() { s.h.must(s.h.store.Update(func(tx *store.Tx) { tx.Rewind(s.Queue, since) })) })
}

// dead lists the dead letters, as in "a1:500 b2:413".
func (s *sub) dead() string {
	var letters []string
	s.DeadLetters(0, func(m store.Message, status []byte) bool {
		var event struct{ ID string }
		s.h.must(json.Unmarshal(m.Body, &event))
		letters = append(letters, event.ID+":"+string(status))
		return true
	})
	return strings.Join(letters, " ")
}

func (s *sub) sending() deliver.Stats { return s.h.Stats(s.target.ID) }

func (s *sub) attempt(i int) deliver.Attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts[i]
}

func (s *sub) reasons() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.disabled, "|")
}

func (s *sub) Peek(from uint64, visit func(deliver.Message) bool) {
	s.Queue.Peek(from, func(m store.Message) bool {
		s.read.Add(1)
		return visit(deliver.Message(m))
	})
}

func (s *sub) Bury(position uint64, last deliver.Attempt) {
	s.AddDeadLetter(position, []byte(strconv.Itoa(last.Status)))
}

func (s *sub) Ack(through uint64, delivered int) {
	if !s.killed.Load() {
		s.Queue.Ack(through, delivered)
	}
}

func (s *sub) Save(state []byte) {
	if !s.killed.Load() {
		s.SetNote(state)
	}
}

func (s *sub) Log(a deliver.Attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts = append(s.attempts, a)
}

func (s *sub) Disable(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disabled = append(s.disabled, reason)
}
