package fault

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// A script makes traffic, and faults on every side of hookd.
type script struct {
	*world
	model
	subscribers []*subscriber
	named, all  []*simnet.Account
	control     *simnet.Account          // Its posts show how far hookd has read, and no fault is applied to it.
	records     map[string][]*fact       // by DID, those that may be changed
	rotated     map[string]bool          // by DID
	backfilling bool                     // whether the subscriber of that name has a backfill
	repeatFrom  int64                    // the relay's seq when hookd last rejoined it
	drops       int                      // how often the relay may have dropped one hookd at one position
	faults      map[string]int           // how often each was injected
	steps       []string                 // the step of each fault, to explain a failure
	faultsEnded atomic.Bool              // whether receivers have stopped failing
	overlapped  atomic.Bool              // whether the parallel subscriber has had two requests at once
	failures    map[string]*atomic.Int64 // by kind of subscriber
}

func newScript(w *world) *script {
	s := &script{
		world: w, model: newModel(),
		all: w.network.NewAccounts(16), control: w.network.NewAccount(""),
		records: map[string][]*fact{}, rotated: map[string]bool{}, faults: map[string]int{}, failures: map[string]*atomic.Int64{},
	}
	s.named = s.all[:8:8]
	s.addSubscribers()
	s.stallJetstreamHistory()
	for _, a := range s.named { // hookd can notice a missing commit only after it has seen one of the account's.
		s.write(a, whole)
	}
	s.rejoin()
	return s
}

// runUntilKill injects faults during one run of hookd, kills it, and starts the next.
func (s *script) runUntilKill(run int) {
	relay := s.network.Relay
	relay.Stall(false)
	pick(s.world, []func(){func() {}, s.awaitReady, s.awaitCaughtUp, s.awaitCaughtUp})() // Some runs are killed while starting or catching up.
	s.drops = 0
	s.disturb(run, *kills)
	resets := run%8 == 3
	if resets && s.oneIn(2) {
		resets = false
		s.resetRelay()
		s.rejoin()
		s.burst()
		s.sleepRandom(30 * time.Millisecond)
	}
	if run%8 == 5 {
		s.inject("flipped bit", s.killAndFlipBit)
	}
	s.inject("kill", s.kill)
	s.renameAccounts()
	s.burst()
	relay.InclusiveCursors(s.oneIn(2))
	if resets {
		s.resetRelay()
	}
	s.start()
	if resets {
		s.rejoin()
	}
}

// disturb makes the traffic of one run out of several, with faults of everything but hookd.
func (s *script) disturb(run, runs int) {
	relay := s.network.Relay
	if run == runs/2 {
		s.commit(s.named[0], whole, simnet.Post(badText))
		s.rejoin() // A reset must not lose that post.
		s.resume("slow")
	}
	// hookd doubles the wait between gaps for what it cannot verify, so a late one would take minutes to come.
	early := run < min(runs/2, 8)
	for range 1 + s.random.IntN(25) {
		switch roll := s.random.IntN(100); {
		case roll < 4 && s.drops < 2: // After a third drop, hookd may rightly skip the position.
			s.drops++
			s.inject("drop", relay.Drop)
		case roll < 8:
			s.inject("stall", func() { relay.Stall(true) })
		case roll < 20:
			relay.Stall(false)
		case roll < 25:
			s.inject("repeat", s.repeatEvents)
		case roll < 29:
			s.inject("directory outage", func() { s.network.PLC.Fail(simnet.All, pick(s.world, []int{500, 503, 429})) })
		case roll < 35:
			s.network.PLC.Fail(simnet.All, 0)
		case roll < 47:
			how := pick(s.world, []simnet.Forgery{simnet.WrongKey, simnet.HighS, simnet.AlteredRecord, simnet.InventedOp})
			s.inject("forgery", func() { pick(s.world, s.all).Forge(how, simnet.Post("forged "+keyword)) })
		case roll < 50:
			s.inject("withheld commit", func() { s.write(pick(s.world, s.named), withheld) })
		case roll < 56:
			s.announce(pick(s.world, s.all))
		case roll < 62: // hookd has no key for a new account.
			s.all = append(s.all, s.network.NewAccount(""))
			s.write(s.all[len(s.all)-1], whole)
		case roll < 66:
			if s.answers() {
				s.resume("gone")
			}
		case roll < 70:
			s.inject("new account before the directory", s.addAccountBeforeDirectory)
		case roll < 74:
			s.inject("stale account event", func() { s.sendStaleDeletion(pick(s.world, s.named)) })
		case roll < 79:
			if s.answers() {
				s.toggleBackfill()
			}
		case roll < 85 && early:
			s.inject("withheld operations", func() { s.write(pick(s.world, s.all), withoutRoot) })
		case roll < 91 && early:
			s.rotateKeyBeforeDirectory(pick(s.world, s.all))
		}
		s.burst()
		s.sleepRandom(30 * time.Millisecond)
	}
}

func (s *script) inject(name string, fault func()) {
	s.faults[name]++
	s.steps = append(s.steps, fmt.Sprint(len(s.facts), " ", name))
	fault()
}

func (s *script) burst() {
	for range s.random.IntN(8) {
		s.write(pick(s.world, pick(s.world, [][]*simnet.Account{s.named, s.all})), whole)
	}
}

// A publication is how much of a commit reaches the relay.
type publication int

const (
	whole publication = iota
	withheld
	withoutRoot
)

// write commits up to three creates, updates and deletes. A record has the keyword in all its versions or in none.
func (s *script) write(a *simnet.Account, how publication) {
	var ops []simnet.Op
	for i := range 1 + s.random.IntN(3) {
		text, records := fmt.Sprintf("%d.%d", len(s.facts), i), s.records[a.DID]
		if len(records) == 0 || s.oneIn(2) {
			text = pick(s.world, []string{keyword, "toast", "tea"}) + " " + text
			ops = append(ops, simnet.Create(pick(s.world, []string{simnet.Posts, simnet.Posts, simnet.Likes}), simnet.Record{"text": text}))
			continue
		}
		at := s.random.IntN(len(records))
		old := records[at]
		s.records[a.DID] = slices.Delete(records, at, at+1)
		if s.oneIn(2) {
			ops = append(ops, old.Delete())
		} else {
			ops = append(ops, old.Update(simnet.Record{"text": strings.Fields(old.text)[0] + " " + text}))
		}
	}
	for _, f := range s.commit(a, how, ops...) {
		if f.Action != "delete" {
			s.records[a.DID] = append(s.records[a.DID], f)
		}
	}
}

func (s *script) commit(a *simnet.Account, how publication, ops ...simnet.Op) []*fact {
	step, from := len(s.facts), time.Now()
	sign := a.Withhold
	if how == withoutRoot {
		sign = a.WithholdRoot
	}
	c := sign(ops...)
	if how != withheld {
		s.network.Relay.Publish(c.Frame)
	}
	for i, written := range c.Writes {
		f := &fact{Written: written, step: step, from: from, to: time.Now(), withheld: how == withheld, unproved: how == withoutRoot}
		f.text, _ = ops[i].Record["text"].(string)
		if f.Action == "delete" {
			f.text = s.latest[f.URI].text
		}
		s.add(f)
	}
	return s.facts[step:]
}

// repeatEvents has the relay send its last few events again, under new numbers.
func (s *script) repeatEvents() {
	relay := s.network.Relay
	count := min(1+s.random.Int64N(30), relay.Seq()-s.repeatFrom)
	for _, f := range s.facts {
		f.repeated = f.repeated || f.seq > relay.Seq()-count
	}
	relay.Repeat(int(count))
}

// announce sends an identity event, which makes hookd forget the account's key.
func (s *script) announce(a *simnet.Account) {
	s.network.Relay.Publish(simnet.Frame{Type: "#identity", Body: map[string]any{"did": a.DID, "time": s.addMarker(a)}})
}

// addMarker adds the fact of an identity or account event, and returns the time that the event must have.
func (s *script) addMarker(a *simnet.Account) string {
	// The first such event of a rotated account follows the old key's commits, which may never verify now.
	// A later one waits only a few seconds behind commits whose new key hookd has yet to find.
	for _, f := range s.facts {
		f.keyInDoubt = f.keyInDoubt || s.rotated[a.DID] && f.DID == a.DID && f.URI != ""
	}
	now := time.Now()
	f := &fact{Written: simnet.Written{DID: a.DID}, stamp: stamp(now), step: len(s.facts), from: now, to: now}
	f.seq = s.network.Relay.Seq() + 1
	s.add(f)
	return f.stamp
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

// sendStaleDeletion sends an activation, and then a deletion from an hour before it. Only the activation is a fact.
func (s *script) sendStaleDeletion(a *simnet.Account) {
	s.network.Relay.Publish(
		simnet.Frame{Type: "#account", Body: map[string]any{"did": a.DID, "active": true, "time": s.addMarker(a)}},
		simnet.Frame{Type: "#account", Body: map[string]any{"did": a.DID, "active": false, "status": "deleted", "time": stamp(time.Now().Add(-time.Hour))}},
	)
}

func (s *script) directoryLag() time.Duration {
	return 300*time.Millisecond + time.Duration(s.random.Int64N(int64(time.Second)))
}

func (s *script) addAccountBeforeDirectory() {
	a := s.network.NewAccount("")
	s.all = append(s.all, a)
	s.network.PLC.Fail(a.DID, http.StatusNotFound)
	time.AfterFunc(s.directoryLag(), func() { s.network.PLC.Fail(a.DID, 0) })
	s.write(a, whole)
}

// rotateKeyBeforeDirectory rotates an account's key only once, so that what the new key signs can be verified.
func (s *script) rotateKeyBeforeDirectory(a *simnet.Account) {
	if s.rotated[a.DID] {
		return
	}
	s.rotated[a.DID] = true
	s.inject("new key before the directory", func() {
		time.AfterFunc(s.directoryLag(), s.network.PLC.Freeze(a))
		a.RotateKey(pick(s.world, []simnet.Curve{simnet.K256, simnet.P256}))
		s.announce(a)
		s.write(a, whole)
	})
}

// toggleBackfill starts a backfill or cancels it. Its history never comes, so it only makes hookd hold live events.
func (s *script) toggleBackfill() {
	if s.backfilling = !s.backfilling; s.backfilling {
		s.setBackfill("backfilling", &wire.BackfillRequest{Source: new(wire.FromJetstream)})
	} else {
		s.inject("cancelled backfill", func() { s.setBackfill("backfilling", nil) })
	}
}

// killAndFlipBit damages a post in the stopped database. The hanging endpoints, at least, have yet to take it.
func (s *script) killAndFlipBit() {
	text := fmt.Sprintf("pay %d coins", len(s.facts))
	s.commit(pick(s.world, s.named), whole, simnet.Post(text))[0].damaged = true
	s.network.Relay.Stall(false)
	s.awaitCaughtUp()
	s.kill()
	path := filepath.Join(s.data, "hookd.db")
	file, err := os.ReadFile(path)
	s.must(err)
	if !bytes.Contains(file, []byte(text)) {
		s.Fatalf("the database does not hold %q", text)
	}
	flipped := []byte(text)
	flipped[len("pay ")] ^= 1
	s.must(os.WriteFile(path, bytes.ReplaceAll(file, []byte(text), flipped), 0o600))
}

// resetRelay must be followed by rejoin.
func (s *script) resetRelay() {
	s.network.Relay.AnnounceCursors(len(s.resets)%2 == 1)
	s.inject("reset", s.network.Relay.Reset)
	s.resets = append(s.resets, reset{at: len(s.facts)})
	s.burst()
}

// rejoin waits until hookd is at the relay's live end, with a high cursor on disk. No reader can notice a reset
// once the new numbers have passed its cursor.
func (s *script) rejoin() {
	relay := s.network.Relay
	relay.Stall(false)
	s.awaitCaughtUp()
	if last := len(s.resets) - 1; last >= 0 && s.resets[last].rejoined == 0 {
		s.resets[last].rejoined = len(s.facts)
	}
	relay.Skip(900)
	s.repeatFrom = relay.Seq()
	s.awaitCaughtUp()
}

// awaitCaughtUp posts until the newest post has arrived.
func (s *script) awaitCaughtUp() {
	var sent []string
	s.await(func() string {
		events := s.subscribers[0].receiver.Events()
		if slices.ContainsFunc(events, func(e simnet.Event) bool { return slices.Contains(sent, e.Commit.URI) }) {
			return ""
		}
		sent = append(sent, s.commit(s.control, whole, simnet.Post("control"))[0].URI)
		return "hookd delivers nothing new"
	})
}

// endFaults ends the faults. The silent receiver may still hold a request, which hookd must now give up on.
func (s *script) endFaults() {
	s.network.Relay.Stall(false)
	s.network.PLC.Fail(simnet.All, 0)
	if s.backfilling {
		s.toggleBackfill()
	}
	// hookd notices a missing commit at the account's next one, and until then it waits for a key that would verify a forgery.
	for _, a := range s.all {
		s.commit(a, whole, simnet.Post("last"))
	}
	s.awaitCaughtUp()
	s.faultsEnded.Store(true)
}
