package cluster

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/state"
)

// snapshotsSubject holds a snapshotIndex. Each snapshot's chunks are on a subject below it.
const snapshotsSubject = "log.snapshots"

// A snapshotIndex says which snapshot counts. Beginning an upload changes the index, and so does finishing one, which
// succeeds only if nothing else has in between. So a node that has been replaced cannot finish an old upload.
type snapshotIndex struct {
	Current snapshot
	Pending string // the name of the one being uploaded
}

// A snapshot is a compressed database file.
type snapshot struct {
	Name   string // empty if there is none
	Seq    uint64 // It holds at least the commits up to this message.
	Chunks int
	Bytes  int64
	At     time.Time
}

func (s *shared) chunksSubject(name string) string { return s.subject(snapshotsSubject + "." + name) }

func (s *shared) snapshotIndex(ctx context.Context) (index *snapshotIndex, seq uint64, err error) {
	last, err := s.log.Last(ctx, s.subject(snapshotsSubject))
	if err == nil {
		index, err = decode[snapshotIndex](last.Data)
	}
	return index, last.Seq, err
}

// upload makes a database the current snapshot, and returns the one that it replaces.
func (s *shared) upload(ctx context.Context, db *state.DB) (made, replaced snapshot, err error) {
	index, seq, err := s.snapshotIndex(ctx)
	if err != nil {
		return made, replaced, err
	}
	made, replaced = snapshot{Name: rand.Text(), Seq: positionOf(db).seq, At: time.Now()}, index.Current
	if made.Seq < replaced.Seq {
		return made, replaced, stream.ErrConflict
	}
	if seq, err = s.put(ctx, s.subject(snapshotsSubject), seq, encode(&snapshotIndex{replaced, made.Name})); err != nil {
		return made, replaced, err
	}
	if index.Pending != "" {
		if err := s.log.DeleteSubject(ctx, s.chunksSubject(index.Pending)); err != nil {
			return made, replaced, err
		}
	}
	chunks := bufio.NewWriterSize(&chunkWriter{ctx: ctx, shared: s, snapshot: &made}, stream.MaxData)
	compressed := newEncoder()
	compressed.Reset(chunks)
	if err = db.Snapshot(compressed); err == nil {
		err = errors.Join(compressed.Close(), chunks.Flush())
	}
	if err == nil {
		_, err = s.put(ctx, s.subject(snapshotsSubject), seq, encode(&snapshotIndex{Current: made}))
	}
	return made, replaced, err
}

type chunkWriter struct {
	ctx context.Context
	*shared
	snapshot *snapshot
	seq      uint64
}

func (w *chunkWriter) Write(b []byte) (written int, err error) {
	for written < len(b) {
		chunk := b[written:min(written+stream.MaxData, len(b))]
		if w.seq, err = w.put(w.ctx, w.chunksSubject(w.snapshot.Name), w.seq, chunk); err != nil {
			break
		}
		written += len(chunk)
		w.snapshot.Chunks++
		w.snapshot.Bytes += int64(len(chunk))
	}
	return written, err
}

// deleteReplaced removes what a snapshot has made needless. Its own commit stays, because the next one must follow that.
func (s *shared) deleteReplaced(ctx context.Context, made, replaced snapshot) error {
	if err := s.log.DeleteBefore(ctx, made.Seq); err != nil || replaced.Name == "" {
		return err
	}
	return s.log.DeleteSubject(ctx, s.chunksSubject(replaced.Name))
}

// download writes a snapshot's database file.
func (s *shared) download(ctx context.Context, from snapshot, file io.Writer) error {
	compressed, chunks := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer compressed.Close()
	left := from.Chunks
	go func() {
		chunks.CloseWithError(s.log.Follow(ctx, s.chunksSubject(from.Name), 0, func(messages []stream.Message) error {
			if messages == nil {
				if index, _, err := s.snapshotIndex(ctx); err == nil && index.Current.Name != from.Name {
					return errors.New("a newer one has replaced it")
				}
			}
			for _, m := range messages {
				if _, err := chunks.Write(m.Data); err != nil {
					return err
				}
			}
			if left -= len(messages); left > 0 {
				return nil
			}
			return stream.ErrStop
		}))
	}()
	decoder, _ := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1)) // It fails only for a wrong option.
	defer decoder.Close()
	if _, err := io.Copy(file, decoder); err != nil {
		return fmt.Errorf("fetch the snapshot: %w", err)
	}
	return nil
}
