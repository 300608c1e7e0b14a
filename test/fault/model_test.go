package fault

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/match"
)

// A fact is something that truly happened: a write or, with only its DID set, an identity or account event.
type fact struct {
	simnet.Written
	text     string // the record's, or what it was before a delete
	stamp    string // an identity or account event's time
	step     int    // It ascends, and the writes of a commit share one.
	from, to time.Time
	seq      int64 // an identity or account event's sequence number
	repeated bool  // whether the relay may have sent that event again

	// Each of these is a reason for which a gap may come in place of the fact.
	withheld        bool // The relay never had it.
	unproved        bool // Its frame lacked the blocks that prove it.
	keyInDoubt      bool // hookd may rightly have given up looking for its key.
	damaged         bool // A bit of it was flipped in hookd's database.
	beyondHoldSpace bool // It may have found no room behind a backfill.
}

func (f *fact) key() string {
	return strings.Join([]string{f.DID, f.stamp, f.Action, f.URI, f.Rev, f.CID}, " ")
}

func (f *fact) String() string {
	return fmt.Sprintf("%s (step %d, at %s)", strings.Join(strings.Fields(f.key()), " "), f.step, f.to.UTC().Format("15:04:05.000"))
}

// keyOf is the key of the fact that a live event claims to be.
func keyOf(e simnet.Event) string {
	c := e.Commit
	f := fact{Written: simnet.Written{DID: e.DID, Action: c.Operation, URI: c.URI, Rev: c.Rev, CID: c.CID}}
	if isMarker(e) {
		f.stamp = e.Time
	}
	return f.key()
}

func isMarker(e simnet.Event) bool { return e.Kind == "identity" || e.Kind == "account" }

// A reset is the relay losing its log, as indexes of facts.
type reset struct {
	at       int // the first after it
	rejoined int // the first that hookd is known to have read after it
}

// A model is all that has happened, from which follows what each subscriber must get.
type model struct {
	facts    []*fact
	index    map[string]int   // by key
	versions map[string]*fact // by URI and CID
	latest   map[string]*fact // by URI
	resets   []reset
}

func newModel() model {
	return model{index: map[string]int{}, versions: map[string]*fact{}, latest: map[string]*fact{}}
}

func (m *model) add(f *fact) {
	m.index[f.key()], m.versions[f.URI+f.CID], m.latest[f.URI] = len(m.facts), f, f
	m.facts = append(m.facts, f)
}

// A subscriber's filter has one field: dids, collections or keywords.
type subscriber struct {
	name      string
	filter    match.Filter
	receiver  *simnet.Receiver
	refusal   int  // the status with which it refuses badText, or 0 if it accepts that
	mayExpire bool // whether its events may be dropped for want of room

	parallel, takesContext bool
}

func (s *subscriber) names(did string) bool { return slices.Contains(s.filter.DIDs, did) }

func (s *subscriber) matches(f *fact) bool {
	return s.names(f.DID) || slices.Contains(s.filter.Collections, f.Collection) ||
		slices.ContainsFunc(s.filter.Keywords, func(word string) bool { return strings.Contains(f.text, word) })
}

// lostInResets marks the facts that a reset may have taken before hookd had them on disk. hookd reads in order,
// so whatever the relay sent before an event that reached any receiver is not among them.
func (m *model) lostInResets(subscribers []*subscriber) []bool {
	read, lost := make([]bool, len(m.facts)), make([]bool, len(m.facts))
	for _, s := range subscribers {
		for _, e := range s.receiver.Events() {
			if i, known := m.index[keyOf(e)]; known && e.Live {
				read[i] = true
			}
		}
	}
	for _, r := range m.resets {
		for i := r.at - 1; i >= 0 && !read[i]; i-- {
			lost[i] = true
		}
		for i := r.at; i < r.rejoined && !read[i]; i++ {
			lost[i] = true
		}
	}
	return lost
}

// missing lists what is still undelivered to a subscriber. A fact is excused only if a fault kept hookd from delivering it,
// and a gap for that cause and that time has arrived. A named account's new records must come even then, by a repair.
func (m *model) missing(s *subscriber, lost []bool) (problems []string, excused int) {
	var gaps []simnet.Event
	arrived := map[string]bool{}
	for _, e := range s.receiver.Events() {
		switch {
		case e.Kind == "gap":
			gaps = append(gaps, e)
		case e.Live:
			arrived[keyOf(e)], arrived[e.Commit.URI] = true, true
		default:
			arrived[e.Commit.URI+e.Commit.CID], arrived[e.Commit.URI] = true, true
		}
	}
	for i, f := range m.facts {
		named := s.names(f.DID)
		switch {
		case !s.matches(f), arrived[f.key()], f.withheld && !named, s.refusal != 0 && f.text == badText:
		case f.CID != "" && arrived[f.URI+f.CID]: // A repair delivered it first.
		case s.filter.Keywords != nil && f.Action == "delete" && !arrived[f.URI]:
		case !lost[i] && !f.withheld && !f.unproved && !f.keyInDoubt && !f.damaged && !f.beyondHoldSpace:
			problems = append(problems, fmt.Sprintf("%s lacks %v, which the relay offered", s.name, f))
		case named && f.Action == "create" && m.latest[f.URI] == f && !f.damaged:
			if !arrived[f.URI] {
				problems = append(problems, fmt.Sprintf("%s lacks the repair of %v", s.name, f))
			}
		case slices.ContainsFunc(gaps, func(gap simnet.Event) bool { return covers(gap, f, lost[i]) }):
			excused++
		default:
			problems = append(problems, fmt.Sprintf("%s lacks %v, and no gap covers it; the next: %+v", s.name, f, nextGap(gaps, f, lost[i])))
		}
	}
	return problems, excused
}

// covers reports whether a gap has the right cause and spans the fact's time.
func covers(gap simnet.Event, f *fact, lost bool) bool {
	from, _ := time.Parse(time.RFC3339, gap.Gap.From) // It is zero if it is not known.
	to, _ := time.Parse(time.RFC3339, gap.Gap.To)
	if gap.Gap.Reason == "damaged" || gap.Gap.Reason == "expired" {
		from = time.Time{} // These begin when hookd stored the event, which is after it happened.
	}
	isCause := map[string]bool{
		"upstream":   lost,
		"chain":      lost || f.withheld || f.unproved || f.keyInDoubt || f.damaged,
		"unverified": f.unproved || f.keyInDoubt,
		"damaged":    f.damaged,
		"expired":    f.beyondHoldSpace,
	}
	return isCause[gap.Gap.Reason] && (gap.DID == f.DID || gap.DID == "" && gap.Gap.Reason != "chain") &&
		!from.After(f.to) && !to.Before(f.from.Truncate(time.Millisecond))
}

// nextGap finds the first gap that would cover a fact if it began earlier.
func nextGap(gaps []simnet.Event, f *fact, lost bool) simnet.GapEvent {
	for _, gap := range gaps {
		open := gap
		open.Gap.From = ""
		if covers(open, f, lost) {
			return gap.Gap
		}
	}
	return simnet.GapEvent{}
}

// wrongDeliveries lists what a subscriber was sent that is untrue, unasked for or out of order.
func (m *model) wrongDeliveries(s *subscriber) (problems []string) {
	wrong := func(format string, args ...any) { problems = append(problems, s.name+" "+fmt.Sprintf(format, args...)) }
	bodies, sentAlone := map[string][]byte{}, map[string]bool{}
	var refusedBadEvent bool
	for _, hook := range s.receiver.Webhooks() {
		if earlier, seen := bodies[hook.ID]; seen && !bytes.Equal(earlier, hook.Body) {
			wrong("got two bodies under the id %s", hook.ID)
		}
		bodies[hook.ID] = hook.Body
		if hook.Path != "/hook" {
			wrong("had its redirect followed")
		}
		if len(hook.Events) == 1 && refusedBadEvent {
			sentAlone[hook.Events[0].ID] = true // The search for a bad event may send one out of order.
		}
		if hook.Type == "events" && (!s.parallel || !refusedBadEvent) { // Other requests may come between a refusal and its sample.
			refusedBadEvent = len(hook.Events) == 1 && s.refusal != 0 && hook.Status == s.refusal
		}
	}

	newest, sent, versions := map[string]*fact{}, map[*fact]bool{}, map[string][]*fact{}
	for _, e := range simnet.FirstArrivals(s.receiver.Events()) {
		if e.Kind == "gap" {
			if e.Gap.Reason == "expired" && !s.mayExpire {
				wrong("got a gap for want of room: %+v", e.Gap)
			}
			continue
		}
		var f *fact
		if i, known := m.index[keyOf(e)]; known {
			f = m.facts[i]
		} else if !e.Live && s.names(e.DID) {
			f = m.versions[e.Commit.URI+e.Commit.CID] // A repair has the repository's rev, not the commit's.
		}
		if f != nil && f.URI != "" {
			versions[f.URI] = append(versions[f.URI], f)
		}
		switch {
		case f == nil || f.CID != "" && textOf(e) != f.text:
			wrong("got something that never happened: %s %s %s", e.Kind, keyOf(e), e.Commit.Record)
		case !s.matches(f) && !isMarker(e):
			wrong("did not ask for %v", f)
		case !e.Live, sentAlone[e.ID]:
		case f.repeated && !s.matches(f): // The subscriber may have got its first record of the account between the two.
		case sent[f]:
			wrong("got %v under two ids", f)
		case newest[e.DID] != nil && newest[e.DID].step > f.step:
			wrong("got %v after %v", f, newest[e.DID])
		default:
			newest[e.DID], sent[f] = f, true
		}
	}
	for _, got := range versions { // A repair may run ahead of live events, but the last version sent must be the newest.
		if last, best := got[len(got)-1], slices.MaxFunc(got, func(a, b *fact) int { return a.step - b.step }); last != best {
			wrong("was left with %v, though it had got %v", last, best)
		}
	}
	return problems
}

func textOf(e simnet.Event) string {
	var record struct{ Text string }
	_ = json.Unmarshal(e.Commit.Record, &record) // A delete has no record.
	return record.Text
}
