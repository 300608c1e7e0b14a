package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// newCluster returns a world whose hookd is a cluster, whatever -cluster says.
func newCluster(t *testing.T, jetstream string) (*world, natstest.Deployment) {
	w := newWorld(t)
	return w, w.useNATS(jetstream)
}

func (w *world) nodesAre(want ...string) {
	w.Helper()
	w.eventually(fmt.Sprint("the nodes are ", want), func() bool {
		var got []string
		for _, n := range call[wire.Status](w, http.MethodGet, "/v1/status", nil).Cluster.Nodes {
			got = append(got, fmt.Sprint(n.Reading, " ", n.Subscriptions))
		}
		return slices.Equal(got, want)
	})
}

func TestNodesShareTheWorkAndOneConnection(t *testing.T) {
	w, _ := newCluster(t, "")
	ana := w.net.NewAccount("")
	w.config.Allow = []string{ana.DID}
	w.startNode()
	var subscribers []*subscriber
	for range 6 {
		subscribers = append(subscribers, w.subscribe(nil, allPosts))
	}
	w.startNode()
	w.startNode()
	w.nodesAre("true 2", "false 2", "false 2")
	ana.Write(note("a", "x"))
	for _, s := range subscribers {
		s.next("create a")
	}
	if connections := w.net.Relay.Cursors(); len(connections) != 1 {
		t.Errorf("the relay has had these connections: %q", connections)
	}

	token := ana.Token(w.config.ServiceDID, "dev.hookd.listSubscriptions")
	var statuses []int
	for _, node := range slices.Backward(w.nodes) {
		request, _ := http.NewRequestWithContext(w.ctx, http.MethodGet, node.URL()+"/v1/subscriptions", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
		answer, err := http.DefaultClient.Do(request)
		w.must(err)
		answer.Body.Close()
		statuses = append(statuses, answer.StatusCode)
	}
	if want := []int{200, 401, 401}; !slices.Equal(statuses, want) {
		t.Errorf("one token got %v from the three nodes, want %v", statuses, want)
	}
}

func TestAStoppingReaderRepeatsNothingAndItsSlowRequestDelaysNoOther(t *testing.T) {
	w, _ := newCluster(t, "")
	stopReader := w.startNode()
	w.startNode()
	// The subscriptions with even numbers are the reader's.
	quick := []*subscriber{w.subscribe(nil, allPosts), w.subscribe(nil, allPosts), w.subscribe(nil, allPosts)}
	slow := w.subscribe(nil, allPosts)
	w.nodesAre("true 2", "false 2")
	asked, answer := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	slow.Answer(func(*simnet.Webhook) simnet.Answer {
		noteAsked()
		select {
		case <-answer:
		case <-w.ctx.Done():
		}
		return simnet.Answer{}
	})
	ana := w.net.NewAccount("")
	ana.Write(note("a", "x"))
	<-asked
	var stopping sync.WaitGroup
	stopping.Go(stopReader)
	w.eventually("the other node reads", func() bool { return w.server.parts.Load() != nil })
	ana.Write(note("b", "x"))
	for _, s := range quick {
		s.next("create a", "create b")
	}
	close(answer)
	stopping.Wait()
	slow.next("create a", "create b")
	w.eventually("all is counted once", func() bool { return slow.show().Stats.Delivered == 2 })
	w.nodesAre("true 4")
}

func TestADeadEndpointDelaysNoOtherInItsPartition(t *testing.T) {
	w, _ := newCluster(t, "")
	w.startNode()
	dead := w.subscribe(nil, allPosts)
	for range state.Partitions - 1 {
		call[wire.Subscription](w, http.MethodPost, "/v1/subscriptions", &wire.SubscriptionRequest{
			URL: &dead.URL, Filters: []match.Filter{{Collections: []string{simnet.Likes}}},
		})
	}
	neighbour, ana := w.subscribe(nil, allPosts), w.net.NewAccount("")
	dead.Answer(func(*simnet.Webhook) simnet.Answer { return simnet.Answer{Delay: time.Hour} })
	ana.Write(note("a", "x"))
	neighbour.next("create a")
	w.startNode()
	w.nodesAre("true 120", "false 121") // Their partition has moved.
	ana.Write(note("b", "x"))
	neighbour.next("create b")
	dead.Close() // Or the nodes would wait for its request when they stop.
}

func TestWhileNATSIsAwayChangesAreRefusedAndNothingIsLost(t *testing.T) {
	w, nats := newCluster(t, "")
	w.start()
	s, ana := w.subscribe(nil, allPosts), w.net.NewAccount("")
	ana.Write(note("a", "x"))
	w.eventually("it is delivered", func() bool { return s.show().Stats.Delivered == 1 })
	nats.Kill()
	ana.Write(note("b", "x"))
	for _, node := range w.nodes {
		w.eventually("the node is not ready", func() bool { return w.statusOf(http.MethodGet, node.URL()+"/readyz") == http.StatusServiceUnavailable })
		if alive, pause := w.statusOf(http.MethodGet, node.URL()+"/healthz"), w.statusOf(http.MethodPost, node.URL()+s.path+"/pause"); alive != 200 || pause != 503 {
			t.Errorf("/healthz gave %d and a pause %d", alive, pause)
		}
	}
	w.must(nats[0].Start())
	s.next("create a", "create b")
}

// longRandomPost cannot be compressed by much.
func longRandomPost() simnet.Op {
	var text strings.Builder
	for range 800 {
		text.WriteString(rand.Text())
	}
	return simnet.Post(text.String())
}

// phraseCounter counts the lines of a log that hold a phrase.
type phraseCounter struct {
	phrase string
	count  atomic.Int64
}

func (c *phraseCounter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(c.phrase)) {
		c.count.Add(1)
	}
	return len(line), nil
}

func TestAFullNATSSaysSoAndLosesNothing(t *testing.T) {
	w, nats := newCluster(t, "max_file_store: 1MB")
	full := &phraseCounter{phrase: "NATS has no room"}
	w.config.Log = slog.New(slog.NewMultiHandler(w.config.Log.Handler(), slog.NewTextHandler(full, nil)))
	w.startNode()
	s, ana := w.subscribe(nil, allPosts), w.net.NewAccount("")
	ana.Write(note("first", "x"))
	s.next("create first")
	for range 120 {
		ana.Write(longRandomPost())
	}
	w.eventually("the log says why", func() bool { return full.count.Load() > 0 })
	nats.Kill()
	w.must(errors.Join(nats.Configure(nats[0], ""), nats[0].Start()))
	s.holds(ana)
}

func TestMaxDiskBoundsWhatNATSHoldsAndWipedNodesGoOnFromThere(t *testing.T) {
	w, nats := newCluster(t, "")
	const posts, maxDisk = 700, 4 << 20 // The posts take four times as much.
	w.config.MaxDisk = maxDisk
	w.start()
	s, ana := w.subscribe(nil, allPosts), w.net.NewAccount("")
	ana.Write(note("first", "x"))
	w.eventually("it is delivered", func() bool { return s.show().Stats.Delivered == 1 })
	s.act("pause")
	for range posts {
		ana.Write(longRandomPost())
	}
	var most int64
	w.eventually("all have been read", func() bool {
		most = max(most, w.streamBytes(nats, "hookd_log"))
		cursor, err := w.parts().db.Cursor(state.Relay(w.net.URL))
		return err == nil && cursor.Seq == w.net.Relay.Seq()
	})
	if most > 3*maxDisk {
		t.Errorf("NATS held %d bytes", most)
	}
	w.stop()
	w.start()
	s.act("resume")
	gap := s.next("create first", "gap expired")[1].Gap
	_, err := s.WaitEvents(w.ctx, 2+posts-gap.Dropped)
	w.must(err)
}

func TestADatabaseOfFormat1MovesIntoARunningClusterAndBackOut(t *testing.T) {
	w, _ := newCluster(t, "")
	w.keptAccounts()
	w.net.PLC.Fail(simnet.All, http.StatusServiceUnavailable) // So what was waiting goes on waiting.
	w.net.Relay.Refuse(http.StatusServiceUnavailable)
	node := w.config
	node.Data = t.TempDir()
	stop := w.launch(node)
	answers := func() bool { return w.statusOf(http.MethodGet, w.server.URL()+"/v1/status") == http.StatusOK }
	w.eventually("the empty cluster answers", answers)

	w.install("testdata/format-1.db")
	w.eventually("the subscriptions are there", func() bool {
		return w.statusOf(http.MethodGet, w.server.URL()+"/v1/subscriptions/bot") == http.StatusOK
	})
	if _, err := Migrate(w.ctx, w.config); err == nil || !strings.Contains(err.Error(), "already has subscriptions") {
		t.Errorf("a second migration gave %v", err)
	}
	backup := filepath.Join(t.TempDir(), "backup.db")
	w.must(os.WriteFile(backup, w.fetch(http.MethodGet, w.server.URL()+"/v1/backup", nil), 0o600))
	stop()
	checkDatabase(singleWorld(t), backup, 1)
}

func TestANodeSaysThatItDoesNotUseASingleHookdsDatabase(t *testing.T) {
	w := singleWorld(t)
	w.start()
	w.stop()
	var log bytes.Buffer
	node := w.config
	node.NATS, node.NATSPrefix, node.NATSReplicas, node.AdminToken = "127.0.0.1:1", "hookd", 1, w.server.AdminToken()
	node.Log = slog.New(slog.NewTextHandler(&log, nil))
	if w.launch(node)(); !strings.Contains(log.String(), "hookd migrate") {
		t.Errorf("the log is %s", &log)
	}
}

func TestMigrateRefusesAFolderThatIsInUse(t *testing.T) {
	w := singleWorld(t)
	w.start()
	_, err := Migrate(w.ctx, Config{Data: w.config.Data, NATS: "127.0.0.1:1", NATSPrefix: "hookd", NATSReplicas: 1})
	if err == nil || !strings.Contains(err.Error(), "another hookd is using") {
		t.Errorf("got %v", err)
	}
}

func TestOtherNodesDownloadForABackfill(t *testing.T) {
	w, _ := newCluster(t, "")
	accounts, gone := w.net.NewAccounts(12), w.net.NewAccounts(6)
	for _, a := range accounts {
		a.Commit(note("old", "x"))
	}
	for _, a := range gone {
		a.Deactivate()
	}
	var byOther atomic.Bool
	w.start()
	w.net.PDS.Intercept(func(http.ResponseWriter, *http.Request) bool {
		if files, _ := filepath.Glob(filepath.Join(w.server.config.Data, "*", "hookd-download-*")); files != nil {
			byOther.Store(true)
		}
		return false
	})
	s := w.subscribe(fromRepos, from(slices.Concat(accounts, gone)...))
	s.holds(accounts...)
	if progress := s.backfilled(); progress.Records != 12 || progress.Done != 18 || len(progress.Failed) != 6 || !byOther.Load() {
		t.Errorf("the progress is %+v; the second node downloaded: %v", progress, byOther.Load())
	}
}
