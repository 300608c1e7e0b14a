package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookd/hookd/internal/natstest"
	"github.com/hookd/hookd/internal/state"
)

var keepClusterAs = flag.String("keep-cluster", "", "save what this version leaves in NATS under this `name` in testdata")

// A keptStream is all that NATS holds of one stream. A message without a subject has been deleted.
type keptStream struct {
	Config   jetstream.StreamConfig
	Messages []keptMessage
}

type keptMessage struct {
	Subject string `json:",omitempty"`
	Data    []byte `json:",omitempty"`
}

func (w *world) jetStream(servers natstest.Deployment) (js jetstream.JetStream, disconnect func()) {
	conn, err := nats.Connect(servers.URL())
	w.must(err)
	js, err = jetstream.New(conn)
	w.must(err)
	return js, conn.Close
}

func (w *world) streamBytes(servers natstest.Deployment, name string) int64 {
	js, disconnect := w.jetStream(servers)
	defer disconnect()
	stream, err := js.Stream(w.ctx, name)
	w.must(err)
	return int64(stream.CachedInfo().State.Bytes)
}

func (w *world) saveStreams(servers natstest.Deployment) []byte {
	js, disconnect := w.jetStream(servers)
	defer disconnect()
	var all []keptStream
	for info := range js.ListStreams(w.ctx).Info() {
		stream, err := js.Stream(w.ctx, info.Config.Name)
		w.must(err)
		kept := keptStream{Config: info.Config, Messages: make([]keptMessage, info.State.LastSeq)}
		for i := range kept.Messages {
			if m, err := stream.GetMsg(w.ctx, uint64(i+1)); !errors.Is(err, jetstream.ErrMsgNotFound) {
				w.must(err)
				kept.Messages[i] = keptMessage{m.Subject, m.Data}
			}
		}
		all = append(all, kept)
	}
	saved, err := json.Marshal(all)
	w.must(err)
	return saved
}

// restoreStreams gives each message the number that it had.
func (w *world) restoreStreams(servers natstest.Deployment, saved []byte) {
	js, disconnect := w.jetStream(servers)
	defer disconnect()
	var all []keptStream
	w.must(json.Unmarshal(saved, &all))
	for _, kept := range all {
		stream, err := js.CreateStream(w.ctx, kept.Config)
		w.must(err)
		for _, m := range kept.Messages {
			ack, err := js.Publish(w.ctx, cmp.Or(m.Subject, strings.ReplaceAll(kept.Config.Subjects[0], ">", "deleted")), m.Data)
			if w.must(err); m.Subject == "" {
				w.must(stream.DeleteMsg(w.ctx, ack.Sequence))
			}
		}
	}
}

func TestEveryKeptClusterOpensWhole(t *testing.T) {
	kept, _ := filepath.Glob("testdata/nats-*.json") // It fails only for a malformed pattern.
	if kept == nil {
		t.Fatal("no cluster has been kept")
	}
	for _, path := range kept {
		t.Run(filepath.Base(path), func(t *testing.T) {
			w, servers := newCluster(t, "")
			saved, err := os.ReadFile(path)
			w.must(err)
			w.restoreStreams(servers, saved)
			checkDatabase(w, "", 3) // Every format of NATS has at least what format 3 of the file has.
		})
	}
}

func TestWhatThisVersionLeavesInNATSOpensWhole(t *testing.T) {
	w, servers := newCluster(t, "")
	empty, err := state.Open(w.config.Data, state.Options{})
	w.must(err)
	w.must(empty.Close())
	_, err = Migrate(w.ctx, w.config) // So that there is a snapshot, as well as commits and reports.
	w.must(err)
	writeDatabase(w)
	w.stop()
	saved := w.saveStreams(servers)
	if *keepClusterAs != "" {
		w.must(os.WriteFile(filepath.Join("testdata", *keepClusterAs), saved, 0o644))
	}
	later := singleWorld(t)
	later.restoreStreams(later.useNATS(""), saved)
	checkDatabase(later, "", newestFormat)
}

func TestANodeSaysWhatIsWrongWithNATSAndChangesNothing(t *testing.T) {
	w, servers := newCluster(t, "")
	js, disconnect := w.jetStream(servers)
	defer disconnect()
	for name, metadata := range map[string]map[string]string{"newer_log": {"hookd.format": "2"}, "foreign_log": nil} {
		_, err := js.CreateStream(w.ctx, jetstream.StreamConfig{Name: name, Metadata: metadata})
		w.must(err)
	}
	before := w.saveStreams(servers)
	plain := natstest.ForTest(t, 1, "enabled: false")
	for want, spoil := range map[string]func(*Config){
		"a newer hookd wrote it (format 2": func(c *Config) { c.NATSPrefix = "newer" },
		"it is not hookd's":                func(c *Config) { c.NATSPrefix = "foreign" },
		"3 copies need a NATS cluster":     func(c *Config) { c.NATSReplicas = 3 },
		"JetStream is off":                 func(c *Config) { c.NATS = plain.URL() },
		"--nats-creds: open":               func(c *Config) { c.NATSCreds = "missing.creds" },
		"--nats-prefix":                    func(c *Config) { c.NATSPrefix = "a.b" },
		"--nats: server 2 must begin":      func(c *Config) { c.NATS += ",http://user:hush@127.0.0.1" },
		"--admin-token is needed":          func(c *Config) { c.AdminToken = "" },
	} {
		c := w.config
		spoil(&c)
		server, err := Start(w.ctx, c)
		if err == nil {
			err = server.Wait()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if after := w.saveStreams(servers); !bytes.Equal(before, after) {
		t.Errorf("NATS held\n%s\nand now holds\n%s", before, after)
	}
}
