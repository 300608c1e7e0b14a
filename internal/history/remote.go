package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/pds"
	"github.com/hookd/hookd/internal/state"
)

// In a cluster, other nodes download and verify most of a backfill's repositories, and stream the records to the reader.

type remoteRequest struct {
	Owner, DID, Since string
	After             string        // the path to go on after
	Age               time.Duration // A download that began at most so long ago will do.
}

// The answer is a remoteLine with Rev, one with Path for each record, and one with End. One with Failure ends it early.
type remoteLine struct {
	Rev     string         `cbor:"1,keyasint,omitempty"`
	Path    []byte         `cbor:"2,keyasint,omitempty"`
	CID     []byte         `cbor:"3,keyasint,omitempty"`
	Record  []byte         `cbor:"4,keyasint,omitempty"`
	End     bool           `cbor:"5,keyasint,omitempty"`
	Missing int            `cbor:"6,keyasint,omitempty"`
	Failure *remoteFailure `cbor:"7,keyasint,omitempty"`
}

// A remoteFailure keeps what tryDownload needs to know of an error.
type remoteFailure struct {
	Text       []byte
	Busy       *pds.BusyError
	Absent     *pds.AbsentError
	UnknownDID bool
}

func failureOf(err error) *remoteFailure {
	if err == nil {
		return nil
	}
	f := &remoteFailure{Text: []byte(err.Error()), UnknownDID: errors.Is(err, identity.ErrNotFound)}
	if busy, ok := errors.AsType[pds.BusyError](err); ok {
		f.Busy = &busy
	}
	if absent, ok := errors.AsType[pds.AbsentError](err); ok {
		f.Absent = &absent
	}
	return f
}

func (f *remoteFailure) Error() string { return string(f.Text) }

func (f *remoteFailure) Unwrap() (causes []error) {
	if f.Busy != nil {
		causes = append(causes, *f.Busy)
	}
	if f.Absent != nil {
		causes = append(causes, *f.Absent)
	}
	if f.UnknownDID {
		causes = append(causes, identity.ErrNotFound)
	}
	return causes
}

// errNodeGone has the job tried again soon. It does not count as a failure, since it says nothing of the account.
var errNodeGone = pds.BusyError{Wait: time.Second}

// Downloader returns the handler with which a node downloads for the reader. Its files go in folder, within their share of maxDisk.
func Downloader(guarded *http.Client, resolver *identity.Resolver, folder string, maxDisk int64) http.Handler {
	all := newDownloads(pds.NewClient(guarded), resolver, folder, downloadSpace(maxDisk))
	all.removeLeftovers()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request remoteRequest
		body, err := io.ReadAll(r.Body) // Only after its body has been read does a request end when its caller goes.
		if err != nil || cbor.Unmarshal(body, &request) != nil {
			panic(http.ErrAbortHandler)
		}
		buffered := bufio.NewWriterSize(w, 64<<10)
		lines := cbor.NewEncoder(buffered)
		missing, err := all.stream(r.Context(), request, lines)
		_ = lines.Encode(remoteLine{End: true, Missing: missing, Failure: failureOf(err)}) // The reader notices if it is lost.
		_ = buffered.Flush()
	})
}

func (all *downloads) stream(ctx context.Context, r remoteRequest, lines *cbor.Encoder) (missing int, err error) {
	all.resolver.Invalidate(r.DID) // Only the reader sees identity events, so this node may know a key that was replaced.
	repo, closeRepo, err := all.open(ctx, r.Owner, downloadKey{r.DID, r.Since}, time.Now().Add(-r.Age))
	if err != nil {
		return 0, err
	}
	defer closeRepo()
	if err := lines.Encode(remoteLine{Rev: repo.Rev}); err != nil {
		return 0, err
	}
	return repo.Walk(r.After, func(path string, cid, record []byte) error {
		return lines.Encode(remoteLine{Path: []byte(path), CID: cid, Record: record})
	})
}

// openRemote has another node download a job's repository.
func openRemote(ctx context.Context, node http.RoundTripper, owner string, j *state.Job) (*repository, error) {
	body, _ := cbor.Marshal(remoteRequest{owner, j.DID, j.Since, j.After, time.Since(j.AskedAt)}) // It has only plain fields.
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://node/repository", bytes.NewReader(body))
	answer, err := node.RoundTrip(request) //nolint:bodyclose // Closing the repository closes it.
	if err != nil {
		return nil, errNodeGone
	}
	lines := cbor.NewDecoder(bufio.NewReaderSize(answer.Body, 64<<10))
	next := func() (line remoteLine, err error) {
		if lines.Decode(&line) != nil {
			return line, errNodeGone
		} else if line.Failure != nil {
			return line, line.Failure
		}
		return line, nil
	}
	first, err := next()
	if err != nil {
		_ = answer.Body.Close()
		return nil, err
	}
	walk := func(_ string, visit func(path string, cid, record []byte) error) (int, error) {
		for {
			line, err := next()
			if err == nil && !line.End {
				err = visit(string(line.Path), line.CID, line.Record)
			}
			if err != nil || line.End {
				return line.Missing, err
			}
		}
	}
	return &repository{first.Rev, walk, func() { _ = answer.Body.Close() }}, nil
}
