package cluster

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/source"
)

// Only the reader sees the stream, so it tells the others what to drop from their caches of context. NATS does not store
// these messages. They are numbered, and a node that misses one drops its whole cache.

const (
	changesSubject = "changes"
	changesEvery   = 250 * time.Millisecond
	changesWait    = 200 * time.Millisecond // for a list that was sent before a commit, once that has arrived
)

// A listID names one list of changes. The zero listID is none.
type listID struct {
	Reader string
	Number uint64
}

type changeList struct {
	ID      listID
	Changes []change
}

// A change is to a record, or if it has no collection to an account.
type change struct {
	_                     struct{} `cbor:",toarray"`
	DID, Collection, RKey []byte
}

type changeSender struct {
	*shared
	reader string
	own    *changeReceiver // It is told directly, because the reader's commits do not wait for NATS to deliver.
	wanted atomic.Bool     // Some subscription has had a context or a format.

	mu      sync.Mutex
	number  uint64
	changes []change
	size    int
}

// ContextCache returns one that passes each change on to the reader's own cache and to every node's.
func (r *Reader) ContextCache(own source.ContextCache) source.ContextCache {
	return sharedCache{own, r.changes}
}

type sharedCache struct {
	own    source.ContextCache
	others *changeSender
}

func (c sharedCache) RecordChanged(did, collection, rkey []byte) {
	c.own.RecordChanged(did, collection, rkey)
	c.others.add(did, collection, rkey)
}

func (c sharedCache) AccountChanged(did []byte) {
	c.own.AccountChanged(did)
	c.others.add(did, nil, nil)
}

func (c sharedCache) Clear() {
	c.own.Clear()
	c.others.mu.Lock()
	defer c.others.mu.Unlock()
	c.others.number++ // The nodes take it for a missed message.
}

func (s *changeSender) add(did, collection, rkey []byte) {
	const maxSize = 4 << 10 // These are not verified yet, and no real record's are so long.
	size := 16 + len(did) + len(collection) + len(rkey)
	if !s.wanted.Load() || size > maxSize {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = append(s.changes, change{DID: bytes.Clone(did), Collection: bytes.Clone(collection), RKey: bytes.Clone(rkey)})
	if s.size += size; s.size > stream.MaxData {
		s.flushLocked()
	}
}

// run sends even empty lists, so that a loss is noticed soon.
func (s *changeSender) run(ctx context.Context) {
	for backoff.Sleep(ctx, changesEvery) == nil {
		s.flush()
	}
}

// flush returns the id of the list that it has sent, if any.
func (s *changeSender) flush() listID {
	if !s.wanted.Load() {
		return listID{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flushLocked()
}

func (s *changeSender) flushLocked() listID {
	s.number++
	list := &changeList{listID{s.reader, s.number}, s.changes}
	s.changes, s.size = nil, 0
	s.own.receive(list)
	_ = s.conn.Publish(s.subject(changesSubject), encode(list)) // The next number shows a loss.
	return list.ID
}

// A changeReceiver keeps one node's cache current.
type changeReceiver struct {
	cache    *include.Cache
	resolver *identity.Resolver

	mu   sync.Mutex
	last listID
}

func (r *changeReceiver) listen(conn *stream.Conn, subject string) error {
	_, err := conn.Subscribe(subject, func(m *nats.Msg) {
		if list, err := decode[changeList](m.Data); err == nil {
			r.receive(list)
		}
	})
	return err
}

func (r *changeReceiver) receive(list *changeList) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasLocked(list.ID) {
		return
	}
	if list.ID != (listID{r.last.Reader, r.last.Number + 1}) {
		r.cache.Clear()
	}
	r.last = list.ID
	for _, c := range list.Changes {
		if len(c.Collection) > 0 {
			r.cache.RecordChanged(c.DID, c.Collection, c.RKey)
			continue
		}
		r.resolver.Invalidate(string(c.DID))
		r.cache.AccountChanged(c.DID)
	}
}

func (r *changeReceiver) hasLocked(id listID) bool {
	return id.Number == 0 || id.Reader == r.last.Reader && id.Number <= r.last.Number
}

// await is called before a commit is applied, so that a post is not given the profile that its author has just replaced.
func (r *changeReceiver) await(id listID) {
	for deadline := time.Now().Add(changesWait); ; time.Sleep(pollEvery) {
		r.mu.Lock()
		if !r.hasLocked(id) && time.Now().After(deadline) {
			r.cache.Clear()
			r.last = id
		}
		has := r.hasLocked(id)
		r.mu.Unlock()
		if has {
			return
		}
	}
}
