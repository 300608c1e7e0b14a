package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/simnet"
	"github.com/hookd/hookd/internal/wire"
)

// changingAccounts are accounts that change in every way while their history is being sent.
type changingAccounts struct {
	*world
	accounts []*simnet.Account
	followed []*simnet.Account
	deleted  map[*simnet.Account]bool
	expires  bool // Whether Jetstream may refuse old cursors. As the live source it may not, because that rightly gives a gap.
	written  int
	script   []string // what was done to whole accounts and to hookd, to explain a failure
	wrongDID string   // the DID of a record that the receiver has wrong
}

func (c *changingAccounts) note(what string, a *simnet.Account) {
	if a != nil {
		what += " " + a.DID
	}
	c.script = append(c.script, time.Now().UTC().Format("15:04:05.000 ")+what)
}

func (c *changingAccounts) record() simnet.Record {
	c.written++
	return simnet.Record{"text": fmt.Sprintf("%0300d", c.written)}
}

func (c *changingAccounts) create() simnet.Op {
	return simnet.Create(pick(c.world, []string{simnet.Posts, simnet.Posts, simnet.Posts, simnet.Likes}), c.record())
}

// change is a create, an update or a delete. A few keys are used again and again, even after a reset.
func (c *changingAccounts) change(a *simnet.Account) simnet.Op {
	old := simnet.Written{Collection: simnet.Posts, RKey: pick(c.world, []string{"first", "second"})}
	if records := a.Records(); len(records) > 0 && !c.oneIn(3) {
		old = pick(c.world, records)
	}
	return pick(c.world, []simnet.Op{c.create(), old.Update(c.record()), old.Delete()})
}

func (c *changingAccounts) step() {
	a := pick(c.world, c.accounts)
	do := func(what string, a *simnet.Account, action func()) {
		c.note(what, a)
		action()
	}
	switch roll := c.random.IntN(100); {
	case roll < 4:
		c.archive.Seal()
	case roll < 7:
		do("compact", nil, c.archive.Compact)
	case roll < 9 && c.expires:
		do("expire", nil, c.archive.Expire)
	case roll < 10:
		c.archive.CutShort(1, 100)
	case !a.Active():
		if roll < 50 {
			do("activate", a, a.Activate)
			delete(c.deleted, a)
		}
	case roll < 15 && len(a.Records()) > 100 && !c.oneIn(6): // Large accounts are rarely reset or deleted, so that most history remains.
	case roll < 13:
		do("reset", a, func() { a.Reset(c.create(), c.change(a), c.change(a)) })
	case roll < 15:
		do("delete", a, a.Delete)
		c.deleted[a] = true
	case roll < 17:
		do("deactivate", a, a.Deactivate)
	case roll < 30:
		a.Commit(c.change(a), c.change(a), c.change(a))
	default:
		a.Commit(c.change(a))
	}
}

func (c *changingAccounts) posts() map[string]string {
	posts := simnet.Holdings(c.followed...)
	maps.DeleteFunc(posts, func(uri, _ string) bool { return !strings.Contains(uri, simnet.Posts) })
	return posts
}

// awaitMirror waits until hookd has nothing left to send, and the receiver holds exactly the network's records.
func (c *changingAccounts) awaitMirror(receiver *simnet.Receiver) {
	want := c.posts()
	c.await(func() string {
		if stats := c.subscription("mirror").Stats; stats.Backfill.State != string(wire.Done) || stats.Queued > 0 {
			return fmt.Sprintf("%d events are queued, and the backfill is at %+v", stats.Queued, *stats.Backfill)
		}
		var differences []string
		got := simnet.Fold(simnet.FirstArrivals(receiver.Events()))
		either := maps.Clone(got)
		maps.Copy(either, want)
		for _, uri := range slices.Sorted(maps.Keys(either)) {
			if got[uri] != want[uri] {
				c.wrongDID = strings.Split(uri, "/")[2]
				differences = append(differences, fmt.Sprintf("%s is %q at the receiver and %q on the network", uri, got[uri], want[uri]))
			}
		}
		return summary(differences)
	})
}

// explain logs what was done to the account in wrongDID, and its last events at the receiver.
func (c *changingAccounts) explain(receiver *simnet.Receiver) {
	script := slices.DeleteFunc(c.script, func(line string) bool { return strings.Contains(line, "did:") && !strings.Contains(line, c.wrongDID) })
	var heard []string
	for _, e := range simnet.FirstArrivals(receiver.Events()) {
		if e.DID == c.wrongDID {
			heard = append(heard, fmt.Sprintln(e.Time, e.Kind, "live:", e.Live, e.Account.Status, e.Sync.Rev+e.Commit.Rev, e.Commit.Operation, e.Commit.RKey))
		}
	}
	c.Logf("the script:\n%s\nthe last events of %s:\n%s", strings.Join(script, "\n"), c.wrongDID, strings.Join(heard[max(len(heard)-60, 0):], ""))
}
