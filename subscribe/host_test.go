package subscribe

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"
)

const (
	testDID  = "did:web:alice.example"
	testRev  = "3kaaaaaaaab22"
	testTime = "2000-01-01T00:00:00.000Z" // when fake time begins
)

type fields = map[string]any

func encode(header, body any) []byte {
	mode, _ := cbor.CanonicalEncOptions().EncMode()
	first, err := mode.Marshal(header)
	second, bodyErr := mode.Marshal(body)
	if err := errors.Join(err, bodyErr); err != nil {
		panic(err)
	}
	return append(first, second...)
}

// absent, as a change, removes a field.
type absent struct{}

func changed(body fields, changes ...fields) fields {
	for _, change := range changes {
		maps.Copy(body, change)
	}
	maps.DeleteFunc(body, func(_ string, v any) bool { return v == absent{} })
	return body
}

func typed(name string, body fields) []byte { return encode(fields{"op": 1, "t": name}, body) }

func testCID(fill byte) []byte {
	return append([]byte{1, 0x71, 0x12, 0x20}, slices.Repeat([]byte{fill}, 32)...)
}

func link(fill byte) cbor.Tag {
	return cbor.Tag{Number: 42, Content: append([]byte{0}, testCID(fill)...)}
}

func operation(changes ...fields) fields {
	return changed(fields{"action": "create", "path": "app.bsky.feed.like/3kaaaaaaaaa22", "cid": link(3)}, changes...)
}

func commit(seq int64, changes ...fields) []byte {
	return typed("#commit", changed(fields{
		"seq": seq, "repo": testDID, "time": testTime, "rev": testRev, "since": "3kaaaaaaaaa22",
		"commit": link(1), "prevData": link(2), "blocks": []byte("car"), "ops": []fields{operation()},
		"blobs": []int{}, "tooBig": false, "rebase": false,
	}, changes...))
}

func marker(name string, seq int64, changes ...fields) []byte {
	return typed(name, changed(fields{"seq": seq, "did": testDID, "time": testTime}, changes...))
}

func labels(seq int64, list ...fields) []byte {
	return typed("#labels", fields{"seq": seq, "labels": append([]fields{}, list...)})
}

func info(name string) []byte { return typed("#info", fields{"name": name}) }

func failure(name string) []byte { return encode(fields{"op": -1}, fields{"error": name}) }

func dated(offset time.Duration) fields {
	return fields{"time": time.Now().Add(offset).UTC().Format(time.RFC3339Nano)}
}

// A peer is the host's side of one connection, which ends when its script returns.
type peer struct {
	attempt int   // counted from 1
	cursor  int64 // or noCursor
	w       http.ResponseWriter
	request *http.Request
	socket  *websocket.Conn
	gone    context.Context
}

func (p *peer) accept() {
	if p.socket == nil {
		p.socket, _ = websocket.Accept(p.w, p.request, nil)
		p.gone = p.socket.CloseRead(context.Background())
	}
}

func (p *peer) send(messages ...[]byte) {
	p.accept()
	for _, m := range messages {
		_ = p.socket.Write(p.gone, websocket.MessageBinary, m)
	}
}

func (p *peer) commits(seqs ...int64) {
	p.accept()
	for _, seq := range seqs {
		p.send(commit(seq))
	}
}

// replay sends those of seqs that are past the cursor.
func (p *peer) replay(seqs ...int64) {
	p.commits(slices.DeleteFunc(seqs, func(seq int64) bool { return seq <= p.cursor })...)
}

// sleep reports whether the reader is still there after d.
func (p *peer) sleep(d time.Duration) bool {
	p.accept()
	select {
	case <-time.After(d):
		return true
	case <-p.gone.Done():
		return false
	}
}

// hold answers pings until the reader leaves.
func (p *peer) hold() {
	p.accept()
	<-p.gone.Done()
}

// raw upgrades and returns the bare connection, which answers nothing.
func (p *peer) raw() net.Conn {
	p.socket, _ = websocket.Accept(p.w, p.request, nil)
	return p.request.Context().Value(pipeListener{}).(net.Conn)
}

// A pipeListener accepts connections that are in memory, as fake time requires.
type pipeListener struct{ conns chan net.Conn }

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l.conns); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

// A trace is what a stream did. Its text has a word for each dial (@cursor), frame (its seq),
// refusal (its reason), gap and joining of the live end.
type trace struct {
	mu    sync.Mutex
	words []string
	dials []time.Duration
	gaps  []Gap
	err   error
}

func (tr *trace) add(word string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.words = append(tr.words, word)
}

func (tr *trace) String() string { return strings.Join(tr.words, " ") }

func (tr *trace) want(t *testing.T, want string) {
	t.Helper()
	if got := tr.String(); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (tr *trace) follow(s *Stream) {
	onFrame := s.OnFrame
	s.OnFrame = func(f *Frame) error {
		if tr.add(fmt.Sprint(f.Seq)); onFrame != nil {
			return onFrame(f)
		}
		return nil
	}
	s.OnReject = tr.add
	if s.OnListen == nil {
		s.OnListen = func(Position) error { tr.add("listen"); return nil }
	}
	if s.OnGap == nil {
		s.OnGap = func(g Gap) error { tr.add("gap"); tr.gaps = append(tr.gaps, g); return nil }
	}
}

// play runs s against a scripted host for d of fake time. The caller is in a synctest bubble.
func play(s *Stream, d time.Duration, script func(*peer)) *trace {
	tr, began := new(trace), time.Now()
	var handlers sync.WaitGroup
	server := http.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, pipeListener{}, c)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p := &peer{cursor: noCursor, w: w, request: r}
			if cursor, err := strconv.ParseInt(r.FormValue("cursor"), 10, 64); err == nil {
				p.cursor = cursor
			}
			tr.add("@" + r.FormValue("cursor"))
			tr.mu.Lock()
			handlers.Add(1)
			tr.dials = append(tr.dials, time.Since(began))
			p.attempt = len(tr.dials)
			tr.mu.Unlock()
			defer handlers.Done()
			if script(p); p.socket != nil {
				_ = p.socket.CloseNow()
			}
		}),
	}
	listener := pipeListener{make(chan net.Conn)}
	go func() { _ = server.Serve(listener) }()
	s.Client = &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}
	s.URL = "ws://localhost"
	tr.follow(s)

	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	tr.err = s.Run(ctx)
	server.Close()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	handlers.Wait()
	return tr
}

func from(seq int64) *Stream { return &Stream{From: Position{Seq: seq, Time: time.Now()}} }

// numbered is a frame of the usual size whose seq can be changed without allocating.
type numbered struct {
	raw []byte
	at  int
}

func newNumbered() numbered {
	raw := commit(maxSeq, fields{"blocks": make([]byte, 4700)})
	return numbered{raw, bytes.Index(raw, binary.BigEndian.AppendUint64(nil, maxSeq))}
}

func (n numbered) as(seq int64) []byte {
	binary.BigEndian.PutUint64(n.raw[n.at:], uint64(seq))
	return n.raw
}
