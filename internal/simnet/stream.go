package simnet

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"
)

// Frame is an event before it has a sequence number. Its Body may be altered freely.
type Frame struct {
	Type string // such as "#commit"
	Body map[string]any
}

// Encode returns the frame as it goes on the wire. Unless the Body has a time, that is now.
func (f Frame) Encode(seq int64) []byte {
	body := maps.Clone(f.Body)
	body["seq"] = seq
	if _, ok := body["time"]; !ok && f.Type != "#labels" {
		body["time"] = datetime(time.Now())
	}
	return message(f.Type, body)
}

func message(kind string, body object) []byte {
	return slices.Concat(encode(object{"op": 1, "t": kind}), encode(body))
}

func errorMessage(name string) []byte {
	return slices.Concat(encode(object{"op": -1}), encode(object{"error": name}))
}

// Stream is a sequenced event stream: the relay's subscribeRepos or a labeler's subscribeLabels.
// It starts with exclusive cursors, and silent about those it cannot serve, as the common relay is.
type Stream struct {
	keep int

	mu            monitor
	log           []logged
	start         int64 // how many messages have left the log; a position is start plus an index
	seq           int64 // the last one issued
	lastDiscarded int64 // the highest one no longer held
	readers       map[*reader]bool
	cursors       []string
	inclusive     bool
	announce      bool
	stalled       bool
	refusal       int
}

type logged struct {
	seq  int64
	data []byte
}

type reader struct {
	position int64 // of the next message to send
	drop     context.CancelFunc
}

func newStream(keep int) *Stream { return &Stream{keep: keep, readers: map[*reader]bool{}} }

// Publish numbers the frames and sends them. It returns the last number, and never waits for a reader.
func (s *Stream) Publish(frames ...Frame) (seq int64) {
	s.mu.change(func() {
		for _, f := range frames {
			s.seq++
			s.appendLocked(f.Encode(s.seq))
		}
		seq = s.seq
	})
	return seq
}

// PublishRaw sends a message exactly as given. It uses up a sequence number.
func (s *Stream) PublishRaw(data []byte) {
	s.mu.change(func() {
		s.seq++
		s.appendLocked(data)
	})
}

// Repeat sends the last count events again under new numbers.
func (s *Stream) Repeat(count int) {
	s.mu.change(func() {
		for _, old := range slices.Clone(s.log[max(0, len(s.log)-count):]) {
			var header cbor.RawMessage
			var body map[string]cbor.RawMessage
			rest, err := cbor.UnmarshalFirst(old.data, &header)
			if err != nil || cbor.Unmarshal(rest, &body) != nil || body == nil {
				continue // This raw message is not an event.
			}
			s.seq++
			body["seq"] = encode(s.seq)
			s.appendLocked(slices.Concat(header, encode(body)))
		}
	})
}

func (s *Stream) appendLocked(data []byte) {
	s.log = append(s.log, logged{s.seq, data})
	if s.keep > 0 {
		s.forgetLocked(s.keep)
	}
}

func (s *Stream) forgetLocked(keep int) {
	if n := len(s.log) - keep; n > 0 {
		s.lastDiscarded = s.log[n-1].seq
		clear(s.log[:n])
		s.log = s.log[n:]
		s.start += int64(n)
	}
}

// Forget discards all but the newest keep events. A reader that still needs one is dropped as too slow.
func (s *Stream) Forget(keep int) { s.mu.change(func() { s.forgetLocked(keep) }) }

// Skip leaves count sequence numbers unused.
func (s *Stream) Skip(count int64) { s.mu.change(func() { s.seq += count }) }

// Reset acts as a server that lost its database: readers are dropped, and numbering starts again at 1.
func (s *Stream) Reset() {
	s.mu.change(func() {
		s.dropLocked()
		s.forgetLocked(0)
		s.seq, s.lastDiscarded = 0, 0
	})
}

// Drop cuts every connection, without a close frame.
func (s *Stream) Drop() { s.mu.change(s.dropLocked) }

func (s *Stream) dropLocked() {
	for r := range s.readers {
		r.drop()
	}
	clear(s.readers)
}

// Refuse drops the readers and answers new ones with an HTTP status, until it is called with 0.
func (s *Stream) Refuse(status int) {
	s.mu.change(func() {
		if s.refusal = status; status != 0 {
			s.dropLocked()
		}
	})
}

// Stall stops, or resumes, sending events. A stalled stream still answers pings.
func (s *Stream) Stall(on bool) { s.mu.change(func() { s.stalled = on }) }

// InclusiveCursors makes a resumed connection start with the cursor's own event.
func (s *Stream) InclusiveCursors(on bool) { s.mu.change(func() { s.inclusive = on }) }

// AnnounceCursors makes the stream say OutdatedCursor and FutureCursor.
func (s *Stream) AnnounceCursors(on bool) { s.mu.change(func() { s.announce = on }) }

// Seq is the last sequence number issued.
func (s *Stream) Seq() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seq
}

// Cursors lists the cursor of every connection attempt so far, "" where there was none.
func (s *Stream) Cursors() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.cursors)
}

// WaitReaders waits until exactly count readers are connected. They get whatever is published next.
func (s *Stream) WaitReaders(ctx context.Context, count int) error {
	return s.mu.await(ctx, func() bool { return len(s.readers) == count })
}

func (s *Stream) endLocked() int64 { return s.start + int64(len(s.log)) }

func (s *Stream) serve(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	r := &reader{drop: cancel}
	var notice []byte
	var status int
	var fatal bool
	// Joining before the upgrade means that a reader whose dial has returned misses nothing.
	s.mu.change(func() { status, notice, fatal = s.joinLocked(r, req.URL.Query().Get("cursor")) })
	defer s.mu.change(func() { delete(s.readers, r) })
	if status != 0 {
		writeError(w, status, "Refused", "")
		return
	}
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx = conn.CloseRead(ctx)
	if notice != nil && conn.Write(ctx, websocket.MessageBinary, notice) != nil || fatal {
		return
	}
	s.send(ctx, conn, r)
}

func (s *Stream) joinLocked(r *reader, cursor string) (status int, notice []byte, fatal bool) {
	s.cursors = append(s.cursors, cursor)
	if s.refusal != 0 {
		return s.refusal, nil, true
	}
	r.position = s.endLocked()
	if cursor != "" {
		after, err := strconv.ParseInt(cursor, 10, 64)
		switch {
		case err != nil || after < 0:
			return http.StatusBadRequest, nil, true
		case s.announce && after > s.seq:
			return 0, errorMessage("FutureCursor"), true
		case s.announce && after > 0 && after < s.lastDiscarded:
			notice = message("#info", object{"name": "OutdatedCursor"})
		}
		if s.inclusive {
			after--
		}
		r.position = s.start + int64(sort.Search(len(s.log), func(i int) bool { return s.log[i].seq > after }))
	}
	s.readers[r] = true
	return 0, notice, false
}

func (s *Stream) send(ctx context.Context, conn *websocket.Conn, r *reader) {
	var batch []logged
	var behind bool
	next := func() bool {
		if s.stalled || !s.readers[r] {
			return false
		}
		if behind = r.position < s.start; behind {
			return true
		}
		rest := s.log[r.position-s.start:]
		batch = append(batch[:0], rest[:min(len(rest), 64)]...)
		return len(batch) > 0
	}
	for s.mu.await(ctx, next) == nil {
		if behind {
			_ = conn.Write(ctx, websocket.MessageBinary, errorMessage("ConsumerTooSlow"))
			return
		}
		for _, m := range batch {
			if conn.Write(ctx, websocket.MessageBinary, m.data) != nil {
				return
			}
		}
		s.mu.change(func() { r.position += int64(len(batch)) })
	}
}
