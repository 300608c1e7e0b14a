package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"testing"

	"github.com/hookd/hookd/internal/cluster/stream"
	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newShared(t *testing.T) *shared {
	t.Parallel()
	o := NATS{Prefix: "hookd", Replicas: 1}
	o.URLs, o.Log = []string{natstest.ForTest(t, 1, "").URL()}, slog.New(slog.DiscardHandler)
	conn := must(stream.Connect(o.Options))
	t.Cleanup(conn.Close)
	return must(openShared(t.Context(), conn, o))
}

// newWriter returns an up-to-date copy whose commits go to the log.
func newWriter(t *testing.T, s *shared, folder string) *commitLog {
	log := must(s.openCopy(t.Context(), folder, state.Options{}))
	t.Cleanup(func() { _ = log.db.Close() })
	p := must(newPublisher(t.Context(), log))
	must(0, log.db.Replicate(func(changes []byte) (string, error) { return p.commit(t.Context(), changes, listID{}) }))
	return log
}

func write(log *commitLog, value string) error {
	return log.db.Update(func(c *state.Change) { c.PutShares(&state.Shares{Reader: value}) })
}

func expectValue(t *testing.T, s *shared, want string) {
	t.Helper()
	if got := must(newWriter(t, s, t.TempDir()).db.Shares()).Reader; got != want {
		t.Errorf("a new copy holds %.20q, want %.20q", got, want)
	}
}

func TestAReplacedReaderCannotCommit(t *testing.T) {
	s := newShared(t)
	old := newWriter(t, s, t.TempDir())
	must(0, write(old, "first"))
	must(0, write(newWriter(t, s, t.TempDir()), "second"))
	if err := write(old, "late"); !errors.Is(err, stream.ErrConflict) || !errors.Is(err, state.ErrUnavailable) {
		t.Errorf("the old reader's commit gave %v", err)
	}
	expectValue(t, s, "second")
}

func TestACommitInSeveralPartsCountsWholeOrNotAtAll(t *testing.T) {
	s := newShared(t)
	var large []byte
	for len(large) < 3*stream.MaxData {
		large = append(large, rand.Text()...)
	}
	writer := newWriter(t, s, t.TempDir())
	must(0, write(writer, string(large)))
	must(s.put(t.Context(), s.subject(commitsSubject), writer.seen, encode(&commitPart{ID: "cut off", After: writer.at.id, Left: 1})))
	expectValue(t, s, string(large))
	must(0, write(newWriter(t, s, t.TempDir()), "next"))
	expectValue(t, s, "next")
}

func TestACopyThatMissedDeletedCommitsIsFetchedAgain(t *testing.T) {
	s, folder := newShared(t), t.TempDir()
	behind := newWriter(t, s, folder)
	must(0, errors.Join(write(behind, "first"), behind.db.Close()))
	writer := newWriter(t, s, t.TempDir())
	must(0, errors.Join(write(writer, "second"), write(writer, "third")))
	made, replaced, err := s.upload(t.Context(), writer.db)
	must(0, errors.Join(err, s.deleteReplaced(t.Context(), made, replaced), write(writer, "fourth")))
	if _, err := s.openCopy(t.Context(), folder, state.Options{}); !errors.Is(err, errStaleCopy) {
		t.Fatalf("the old copy gave %v", err)
	}
	if got := must(newWriter(t, s, folder).db.Shares()).Reader; got != "fourth" {
		t.Errorf("the new copy holds %q", got)
	}
}

func TestAReplacedReaderCannotPutBackAnOlderSnapshot(t *testing.T) {
	s := newShared(t)
	old := newWriter(t, s, t.TempDir())
	must(0, write(old, "first"))
	current := newWriter(t, s, t.TempDir())
	must(0, errors.Join(write(current, "second"), write(current, "third")))
	made, replaced, err := s.upload(t.Context(), current.db)
	must(0, errors.Join(err, s.deleteReplaced(t.Context(), made, replaced)))
	if _, _, err := s.upload(t.Context(), old.db); !errors.Is(err, stream.ErrConflict) {
		t.Errorf("the old reader's upload gave %v", err)
	}
	expectValue(t, s, "third")
}

func TestALeaseHasOneHolderAndIsNeverRenewedOnceBroken(t *testing.T) {
	s := newShared(t)
	take := func(holder string) *lease { return must(s.takeLease(t.Context(), readerLease, holder)) }
	giveUp := take("a").keep(func(err error) { t.Error(err) })
	if take("b") != nil {
		t.Fatal("two nodes hold one lease")
	}
	giveUp()
	lost, lose := context.WithCancelCause(t.Context())
	defer take("b").keep(lose)()
	must(0, s.breakLease(t.Context(), readerLease))
	if <-lost.Done(); !errors.Is(context.Cause(lost), errLeaseEnded) || take("c") != nil {
		t.Errorf("the holder was told %v, or another took the lease before it had ended", context.Cause(lost))
	}
}
