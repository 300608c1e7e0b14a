package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/subscription"
)

// syncTimeout bounds what an API call waits for a node. One that does not answer still sees the change, only later.
const syncTimeout = 2 * time.Second

// A syncRequest has a node catch up with the reader. So once a pause has been answered, no further request starts.
type syncRequest struct {
	Seq    uint64 // the commit to wait for
	Retry  string // the id of a subscription that is to be sent now; may be empty
	Report bool   // The node is to publish what it has to report.
}

type syncAnswer struct {
	Reported uint64 // the number in the stream of the node's last report, if it was asked for one
}

func (s *shared) syncSubject(node string) string { return s.subject("sync." + node) }

// sync asks the node that delivers a subscription, and returns syncAnswer.Reported.
func (r *Reader) sync(sub *subscription.Subscription, request syncRequest) (reported uint64) {
	node := nodeFor(r.shares.Load(), sub)
	if node == "" {
		return 0
	}
	request.Seq = positionOf(r.DB).seq
	m, err := r.session.conn.Request(r.session.syncSubject(node), encode(&request), syncTimeout)
	if err != nil {
		return 0
	}
	answer, err := decode[syncAnswer](m.Data)
	if err != nil {
		return 0
	}
	return answer.Reported
}

func (s *session) answerSync(m *nats.Msg) {
	request, err := decode[syncRequest](m.Data)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, leaseValid)
	defer cancel()
	for positionOf(s.db).seq < request.Seq {
		if backoff.Sleep(ctx, pollEvery) != nil {
			return
		}
	}
	s.sender.awaitCatchUp(ctx)
	s.sender.dispatcher.Retry(request.Retry)
	var answer syncAnswer
	if request.Report {
		answer.Reported, _ = s.sender.outbox.flush(ctx) // A failure also ends the outbox's own loop.
	}
	_ = m.Respond(encode(&answer)) // The reader does not wait for long.
}
