package server

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookd/hookd/internal/natstest"
)

// refuseConsumers deletes a stream's consumers, and has NATS refuse hookd any more until allow is called.
func (w *world) refuseConsumers(nats natstest.Deployment, name string) (allow func()) {
	js, disconnect := w.jetStream(nats)
	w.Cleanup(disconnect)
	stream, err := js.Stream(w.ctx, name)
	w.must(err)
	limit := func(inactive time.Duration) error {
		config := stream.CachedInfo().Config
		config.ConsumerLimits = jetstream.StreamConsumerLimits{InactiveThreshold: inactive}
		_, err := js.UpdateStream(w.ctx, config)
		return err
	}
	w.eventually("NATS takes the limit", func() bool {
		for consumer := range stream.ConsumerNames(w.ctx).Name() {
			_ = stream.DeleteConsumer(w.ctx, consumer) // It may have expired.
		}
		return limit(time.Second) == nil
	})
	return func() { w.must(limit(0)) }
}

func TestANodeThatIsRefusedTheLogGivesUpItsShare(t *testing.T) {
	w, nats := newCluster(t, "")
	w.start()
	first, second, ana := w.subscribe(nil, allPosts), w.subscribe(nil, allPosts), w.net.NewAccount("")
	w.nodesAre("true 1", "false 1")
	w.server = w.nodes[0]
	allow := w.refuseConsumers(nats, "hookd_log")
	ana.Write(note("a", "x"))
	first.next("create a")
	second.next("create a")
	w.nodesAre("true 2")
	allow()
	w.nodesAre("true 1", "false 1")
}

func TestAReaderThatIsRefusedTheReportsStepsDown(t *testing.T) {
	w, nats := newCluster(t, "")
	out := &phraseCounter{phrase: "NATS passes on nothing of hookd.reports: nats: API error: code=400 err_code=10153 description=consumer inactive threshold exceeds"}
	w.config.Log = slog.New(slog.NewMultiHandler(w.config.Log.Handler(), slog.NewTextHandler(out, nil)))
	w.startNode()
	s, reader := w.subscribe(nil, allPosts), w.parts()
	allow := w.refuseConsumers(nats, "hookd_reports")
	w.net.NewAccount("").Write(note("a", "x"))
	w.eventually("the reader steps down and says why", func() bool { return w.server.parts.Load() != reader && out.count.Load() > 0 })
	allow()
	w.eventually("it is back", func() bool { return w.statusOf(http.MethodGet, w.server.URL()+"/readyz") == http.StatusOK })
	w.eventually("the delivery is counted", func() bool { return s.show().Stats.Delivered == 1 })
}

func TestANodeOutOfItsClusterTellsABrowserWhy(t *testing.T) {
	w, nats := newCluster(t, "")
	says := func(path, start string) {
		t.Helper()
		w.eventually(path+" says "+start, func() bool {
			status, body := w.send(http.MethodGet, w.server.URL()+path, nil)
			return status == http.StatusServiceUnavailable && strings.HasPrefix(string(body), start)
		})
	}
	w.startNode()
	w.refuseConsumers(nats, "hookd_log")
	w.config.Data = t.TempDir()
	w.launch(w.config)
	says("/", "hookd is unavailable: this node has reached NATS but is not in its cluster")
	nats.Kill()
	says("/", "hookd is unavailable: this node cannot reach NATS")
	says("/v1/status", `{"error":"Unavailable","message":"this node cannot reach NATS`)
}
