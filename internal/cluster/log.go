package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/state"
)

const commitsSubject = "log.commits"

// afterMigration stands in commitPart.After for a commit that replaces the database with a snapshot.
const afterMigration = "migration"

// These errors say that the local copy must be replaced by a snapshot.
var (
	errStaleCopy = errors.New("this node's copy of the database does not lead up to what NATS holds, so it is fetched again")
	errMigrated  = fmt.Errorf("%w (a database is being moved in; if that has failed, run hookd migrate again)", errStaleCopy)
)

// A commitPart is one message of the log. Most commits have only one. A commit whose last part is missing never happened.
type commitPart struct {
	ID, After   string // the commit's own random id, and that of the one before
	Index, Left int    // how many of its parts come before this one, and after it
	Changes     listID // the last list of changes to context that was sent before it
	Data        []byte // Together they hold the compressed changes.
}

// A position is a commit's id, and the number of its last part's message. The zero position is an empty database.
type position struct {
	seq uint64
	id  string
}

func (p position) String() string { return fmt.Sprint(p.seq, " ", p.id) }

func positionOf(db *state.DB) (p position) {
	_, _ = fmt.Sscan(db.Position(), &p.seq, &p.id) // It is empty for a new database.
	return p
}

// A commitLog keeps a local database and the log in step, in either direction. One goroutine uses it at a time.
type commitLog struct {
	*shared
	db      *state.DB
	context *changeReceiver // nil while nothing is being delivered
	encoder *zstd.Encoder
	decoder *zstd.Decoder

	at      position // the last whole commit
	seen    uint64   // the last message, which may be part of a later commit
	partial []commitPart
}

func newCommitLog(s *shared, db *state.DB) *commitLog {
	l := &commitLog{shared: s, db: db, at: positionOf(db), encoder: newEncoder()}
	l.seen = l.at.seq
	l.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // It fails only for a wrong option.
	return l
}

func newEncoder() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return e // It fails only for a wrong option.
}

// publish adds a commit, unless another node has added anything since this one last looked.
func (l *commitLog) publish(ctx context.Context, changes []byte, sent listID) (size int, err error) {
	id, data := rand.Text(), l.encoder.EncodeAll(changes, nil)
	parts := slices.Collect(slices.Chunk(data, stream.MaxData))
	for i, data := range parts {
		part := &commitPart{ID: id, After: l.at.id, Index: i, Left: len(parts) - 1 - i, Changes: sent, Data: data}
		seq, err := l.put(ctx, l.subject(commitsSubject), l.seen, encode(part))
		if err != nil {
			return 0, err
		}
		l.seen = seq
	}
	l.at = position{l.seen, id}
	return len(data), nil
}

// follow applies commits as they are published, until ctx ends.
func (l *commitLog) follow(ctx context.Context) error {
	return l.log.Follow(ctx, l.subject(commitsSubject), l.seen, l.apply)
}

// catchUp applies all the commits that were published before it was called.
func (l *commitLog) catchUp(ctx context.Context) error {
	last, err := l.log.Last(ctx, l.subject(commitsSubject))
	if err != nil {
		return err
	}
	part, err := decode[commitPart](last.Data)
	switch {
	case err != nil:
		return err
	case last.Seq < l.seen, last.Seq == l.at.seq && part.ID != l.at.id: // The copy comes from another log.
		return errStaleCopy
	case last.Seq == l.seen:
		return nil
	}
	return l.log.Follow(ctx, l.subject(commitsSubject), l.seen, func(messages []stream.Message) error {
		if err := l.apply(messages); err != nil || l.seen < last.Seq {
			return err
		}
		return stream.ErrStop
	})
}

func (l *commitLog) apply(messages []stream.Message) error {
	var changes [][]byte
	var sent listID
	for _, m := range messages {
		part, err := decode[commitPart](m.Data)
		if err != nil {
			return err
		}
		if part.Index == 0 {
			l.partial = nil
		}
		if part.After == afterMigration {
			return errMigrated
		} else if part.After != l.at.id || part.Index != len(l.partial) {
			return errStaleCopy
		}
		if l.seen, l.partial = m.Seq, append(l.partial, *part); part.Left > 0 {
			continue
		}
		whole, err := l.join()
		if err != nil {
			return err
		}
		changes, sent, l.at = append(changes, whole), part.Changes, position{m.Seq, part.ID}
	}
	if changes == nil {
		return nil
	}
	if l.context != nil {
		l.context.await(sent)
	}
	return fatal(l.db.Apply(l.at.String(), changes...))
}

func (l *commitLog) join() ([]byte, error) {
	var data []byte
	for _, part := range l.partial {
		data = append(data, part.Data...)
	}
	l.partial = nil
	changes, err := l.decoder.DecodeAll(data, nil)
	if err != nil {
		return nil, fmt.Errorf("a commit in NATS is damaged: %w", err)
	}
	return changes, nil
}
