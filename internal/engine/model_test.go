package engine

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wire"
)

// An orderModel plays the network, the sources and package history for one subscription, a step at a time and in any
// order. It folds what is queued as docs/history.md tells a receiver to, and compares that with the network.
type orderModel struct {
	*world
	number uint64
	named  bool

	log       []*write               // every commit of the network
	liveAt    int                    // The live stream has brought the commits before this one.
	repos     map[string]repository  // by DID
	downloads map[string]*downloaded // by DID
	owed      map[string]bool        // These records were last written after the subscription began.

	ids      map[string]bool
	versions map[string]bool   // Each of these CIDs has been sent since the last sync event.
	revs     map[string]string // by URI, the rev of the last event since history last began
	holds    map[string]string // by URI, the CID
	sawGap   bool
	changes  int // The backfill has been changed this many times.
}

type repository map[string]*write // by record key

type downloaded struct {
	serial  uint64
	rev     string
	records repository
}

func uri(c *write) string { return "at://" + c.did + "/" + simnet.Posts + "/" + c.rkey }

func (m *orderModel) write(t *rapid.T) {
	did, rkey := rapid.SampledFrom([]string{alice, bob}).Draw(t, "did"), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rkey")
	action := event.Create
	if m.repos[did][rkey] != nil {
		action = rapid.SampledFrom([]string{event.Update, event.Delete}).Draw(t, "action")
	}
	c := m.commit(did, action, rkey, fmt.Sprint(len(m.log)))
	m.log, m.repos[did][rkey], m.owed[uri(c)] = append(m.log, c), c, true
	if action == event.Delete {
		delete(m.repos[did], rkey)
	}
}

func (m *orderModel) readLive(count int) {
	end := min(m.liveAt+count, len(m.log))
	m.live(m.log[m.liveAt:end]...)
	m.liveAt = end
}

// downloadStep queues one record of an account's job, and reports whether there was a job.
func (m *orderModel) downloadStep(did string) bool {
	j := m.job(m.number, did)
	if j.Task == state.NoTask || j.Phase == state.Releasing {
		return false
	}
	m.must(m.BeginDownload(j))
	d := m.downloads[did]
	if d == nil || d.serial != j.Serial {
		d = &downloaded{j.Serial, m.heads[did].rev, maps.Clone(m.repos[did])}
		m.downloads[did] = d
	}
	for _, rkey := range slices.Sorted(maps.Keys(d.records)) {
		if simnet.Posts+"/"+rkey > j.After {
			m.download(j, d.rev, false, d.records[rkey])
			return true
		}
	}
	m.download(j, d.rev, true)
	delete(m.downloads, did)
	return true
}

// jetstreamStep queues one row of history, or reports that history has caught up. It reports whether there was any to do.
func (m *orderModel) jetstreamStep() bool {
	p, err := m.db.Progress(m.number)
	m.must(err)
	if p.Phase != state.Holding && p.Phase != state.Skipping {
		return false
	}
	b := &JetstreamBackfill{Subscription: m.registry.ByNumber(m.number), Progress: *p}
	if int(p.Cursor) == len(m.log) {
		m.must(m.CaughtUp(b, time.Now().Add(time.Millisecond)))
		return true
	}
	c := m.log[p.Cursor]
	var rows []Row
	if c.action == event.Delete || m.repos[c.did][c.rkey] == c { // Jetstream compacts the rest away.
		in := c.input().Commit
		ev := operationEvent(in.Frame, in.Result.Ops[0], event.ProofNone)
		ev.Live = false
		rows = append(rows, Row{Match: m.match(m.number, ev), Seq: p.Cursor + 1, Witnessed: time.Now()})
	}
	m.must(m.QueueRows(b, rows, p.Cursor+1, int64(len(m.log))))
	return true
}

// setHoldSpaceFull fills the hold space with another subscription's events, or empties it of them.
func (m *orderModel) setHoldSpaceFull(full bool) {
	other := state.Scope{Subscription: m.number + 1}
	m.must(m.db.Update(func(c *state.Change) {
		for _, h := range c.OldestHeld(other, 1, 1) {
			c.RemoveHeld(h)
		}
		if full {
			c.Hold(other, &event.Event{Salt: strings.Repeat("x", int(m.db.MaxBytes())/4)})
		}
	}))
}

func (m *orderModel) changeBackfill(t *rapid.T) {
	choices := []*wire.Backfill{nil, fromJetstream}
	if m.named {
		choices = append(choices, fromRepos)
	}
	backfill := rapid.SampledFrom(choices).Draw(t, "backfill")
	if before := m.registry.ByNumber(m.number).Backfill; before == nil && backfill == nil || before != nil && backfill != nil && *before == *backfill {
		t.Skip("it is no change")
	}
	m.setBackfill(m.number, backfill)
	m.changes++
	if backfill != nil { // A receiver that asks for history again forgets the ids that it has seen.
		clear(m.revs)
		clear(m.ids)
		for _, c := range m.log[:m.liveAt] { // If it is cancelled halfway, it leaves the receiver in the past.
			delete(m.owed, uri(c))
		}
	}
}

// receive folds what has been queued, and checks that no record goes back in time or is repeated.
func (m *orderModel) receive(t *rapid.T) {
	for _, e := range m.take(m.number) {
		t.Logf("received %s %s %s live=%v", brief(e), e.DID, e.Commit.Rev, e.Live)
		if m.ids[e.ID] && m.changes == 0 {
			t.Fatalf("an id was repeated")
		}
		if m.ids[e.ID] {
			continue
		}
		m.ids[e.ID] = true
		switch c := e.Commit; e.Kind {
		case event.KindGap:
			m.sawGap = true
		case event.KindSync:
			maps.DeleteFunc(m.holds, func(uri, _ string) bool { return strings.Contains(uri, e.DID) })
			clear(m.versions)
		default:
			if c.Rev < m.revs[c.URI] && e.Live {
				t.Fatalf("%s went back from rev %s", c.URI, m.revs[c.URI])
			}
			if m.versions[c.CID] && c.CID != "" && m.changes == 0 {
				t.Fatalf("a record was sent again under a new id")
			}
			m.revs[c.URI], m.versions[c.CID], m.holds[c.URI] = c.Rev, true, c.CID
		}
	}
}

// finish lets all work end, and checks that the receiver has what it is owed.
func (m *orderModel) finish(t *rapid.T) {
	m.setHoldSpaceFull(false)
	m.readLive(len(m.log))
	for more := true; more; {
		more = m.jetstreamStep() || m.releaseOnce(m.number) || m.downloadStep(alice) || m.downloadStep(bob)
	}
	m.receive(t)
	if m.sawGap && m.changes > 0 { // An uninterrupted backfill makes good its own gaps.
		return
	}
	hasAll := m.registry.ByNumber(m.number).Backfill != nil
	for _, c := range m.log {
		var want string
		if now := m.repos[c.did][c.rkey]; now != nil {
			want = string(dagcbor.AppendCID(nil, now.cid))
		}
		if got := m.holds[uri(c)]; got != want && (hasAll || m.owed[uri(c)]) {
			t.Fatalf("the receiver holds %s as %q, and the network as %q", uri(c), got, want)
		}
	}
	if held, _ := m.db.HeldSize(); held > 0 {
		t.Fatalf("%d events are still held", held)
	}
}

func TestHistoryAndLiveEventsFoldToWhatTheNetworkHas(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		m := &orderModel{
			world: newWorld(t, dir), named: rapid.Bool().Draw(t, "named"),
			repos: map[string]repository{alice: {}, bob: {}}, downloads: map[string]*downloaded{}, owed: map[string]bool{},
			ids: map[string]bool{}, versions: map[string]bool{}, revs: map[string]string{}, holds: map[string]string{},
		}
		for _, did := range []string{alice, bob} {
			for _, rkey := range []string{"a", "b"} {
				c := m.commit(did, event.Create, rkey, did+rkey)
				m.log, m.repos[did][rkey] = append(m.log, c), c
			}
		}
		m.liveAt = len(m.log)
		if m.named {
			m.number = m.subscribe(rapid.SampledFrom([]*wire.Backfill{nil, fromRepos, fromJetstream}).Draw(t, "backfill"), from(alice, bob))
		} else {
			m.number = m.subscribe(fromJetstream, allPosts)
		}
		t.Repeat(map[string]func(*rapid.T){
			"write":          m.write,
			"write and read": func(t *rapid.T) { m.write(t); m.readLive(len(m.log)) },
			"read":           func(*rapid.T) { m.readLive(1) },
			"download":       func(t *rapid.T) { m.downloadStep(rapid.SampledFrom([]string{alice, bob}).Draw(t, "did")) },
			"jetstream": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "rows") {
					m.jetstreamStep()
				}
			},
			"release": func(*rapid.T) { m.releaseOnce(m.number) },
			"restart": func(*rapid.T) { m.restart(); clear(m.downloads) },
			"fill":    func(t *rapid.T) { m.setHoldSpaceFull(rapid.IntRange(0, 3).Draw(t, "fill") == 3) },
			"change":  m.changeBackfill,
			"":        m.receive,
		})
		m.finish(t)
	})
}
