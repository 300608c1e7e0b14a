// Package stream is the little of NATS JetStream that hookd uses: writing to a subject only if nobody else has, reading
// a subject's last message, and following a subject in order.
//
// Every read is answered by the stream's leader. Direct gets stay off, because a copy that lags may answer those.
package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookd/hookd/internal/backoff"
)

const (
	// requestTimeout is given to every request. The library's own default does not apply to a context with a deadline.
	requestTimeout = 2 * time.Second
	retryWait      = 100 * time.Millisecond

	// writeHeader lets a writer whose acknowledgement was lost recognise its own message.
	writeHeader = "Hookd-Write"
)

// These are error codes of nats-server that the client library has no names for.
const (
	codeAccountFull  = 10002
	codeServerFull   = 10023
	codeNotClustered = 10074
	codeStoreFailed  = 10077
)

// These errors come from writes.
var (
	ErrConflict = errors.New("another node has written first")
	ErrFull     = errors.New("NATS has no room: raise its max_file_store or the account's limit, or enlarge its disk")
)

// Config describes a stream. It is on disk, and has no limit by which NATS would drop a message to make room.
type Config struct {
	Name     string
	Subjects []string
	Replicas int
	Metadata map[string]string
	KeepFor  time.Duration // If it is set, only each subject's last message is kept, and only for so long.
}

// A Stream is safe for concurrent use.
type Stream struct {
	conn   *Conn
	stream jetstream.Stream
}

// A Message is one that a stream holds. The zero Message stands for none.
type Message struct {
	Seq  uint64
	Data []byte
}

// Open finds a stream or creates it. check is given its metadata before anything is changed.
// Copies are added if there are too few, but never removed, because a node may simply lack the flag.
func (c *Conn) Open(ctx context.Context, want Config, check func(metadata map[string]string) error) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout) // A new stream takes two requests, and has to choose a leader.
	defer cancel()
	found, err := c.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		config := jetstream.StreamConfig{
			Name: want.Name, Subjects: want.Subjects, Replicas: want.Replicas, Metadata: want.Metadata,
			Storage: jetstream.FileStorage, MaxAge: want.KeepFor,
		}
		if want.KeepFor > 0 {
			config.MaxMsgsPerSubject = 1
		}
		if found, err = c.js.CreateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			found, err = c.js.Stream(ctx, want.Name)
		}
	}
	if err == nil {
		err = check(found.CachedInfo().Config.Metadata)
	}
	if err == nil && found.CachedInfo().Config.Replicas < want.Replicas {
		config := found.CachedInfo().Config
		config.Replicas = want.Replicas
		found, err = c.js.UpdateStream(ctx, config)
	}
	if hasCode(err, codeNotClustered) {
		return nil, Setupf("--nats-replicas: %d copies need a NATS cluster, and this server runs alone", want.Replicas)
	} else if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", want.Name, err)
	}
	return &Stream{c, found}, nil
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	for _, code := range codes {
		if ok && refusal.ErrorCode == code {
			return true
		}
	}
	return false
}

// Last returns a subject's last message.
func (s *Stream) Last(ctx context.Context, subject string) (Message, error) {
	m, _, err := s.last(ctx, subject)
	return m, err
}

func (s *Stream) last(ctx context.Context, subject string) (m Message, write string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	raw, err := s.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return m, "", nil
	} else if err != nil {
		return m, "", fmt.Errorf("read %s: %w", subject, err)
	}
	return Message{raw.Sequence, raw.Data}, raw.Header.Get(writeHeader), nil
}

// Put adds a message only if the subject's last one has the number after, which is 0 for none. It returns the new
// message's number once NATS has stored it, and stores it at most once. It tries until ctx ends.
func (s *Stream) Put(ctx context.Context, subject string, after uint64, data []byte) (seq uint64, err error) {
	write := rand.Text()
	err = retry(ctx, func() error {
		m := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{writeHeader: {write}}}
		seq, err = s.publish(ctx, m, jetstream.WithExpectLastSequencePerSubject(after))
		if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
			return err
		}
		switch last, lastWrite, lastErr := s.last(ctx, subject); {
		case lastErr != nil:
			return lastErr
		case lastWrite == write:
			seq = last.Seq
			return nil
		case last.Seq == after: // An earlier try, or another node's write, is still being replicated.
			return err
		}
		return ErrConflict
	})
	return seq, err
}

// Append adds a message, perhaps more than once. It tries until ctx ends.
func (s *Stream) Append(ctx context.Context, subject string, data []byte) (seq uint64, err error) {
	err = retry(ctx, func() error {
		seq, err = s.publish(ctx, &nats.Msg{Subject: subject, Data: data})
		return err
	})
	return seq, err
}

func (s *Stream) publish(ctx context.Context, m *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := s.conn.js.PublishMsg(ctx, m, append(options, jetstream.WithRetryAttempts(0))...)
	if hasCode(err, codeAccountFull, codeServerFull, codeStoreFailed) {
		return 0, fmt.Errorf("write %s: %w (%w)", m.Subject, ErrFull, err)
	} else if err != nil {
		return 0, fmt.Errorf("write %s: %w", m.Subject, err)
	}
	return ack.Sequence, nil
}

func retry(ctx context.Context, try func() error) error {
	var earlier error // The last try's error may say only that ctx ended.
	for {
		err := try()
		if err == nil || errors.Is(err, ErrConflict) || errors.Is(err, ErrFull) {
			return err
		}
		if backoff.Sleep(ctx, retryWait) != nil {
			return cmp.Or(earlier, err)
		}
		earlier = err
	}
}

// DeleteBefore removes the messages of every subject whose numbers are below seq.
func (s *Stream) DeleteBefore(ctx context.Context, seq uint64) error {
	if seq <= 1 { // To NATS, 0 means all.
		return nil
	}
	return s.purge(ctx, jetstream.WithPurgeSequence(seq))
}

// DeleteSubject removes all the messages of a subject.
func (s *Stream) DeleteSubject(ctx context.Context, subject string) error {
	return s.purge(ctx, jetstream.WithPurgeSubject(subject))
}

func (s *Stream) purge(ctx context.Context, which jetstream.StreamPurgeOpt) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.stream.Purge(ctx, which)
}

// Size returns the bytes that one copy of the stream takes, and the number of the last message that it was given.
func (s *Stream) Size(ctx context.Context) (bytes int64, lastSeq uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := s.stream.Info(ctx)
	if err != nil {
		return 0, 0, fmt.Errorf("measure a stream: %w", err)
	}
	return int64(info.State.Bytes), info.State.LastSeq, nil
}
