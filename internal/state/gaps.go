package state

import (
	"time"

	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/store"
)

// A PendingGap adds up what a subscription has lost for one reason since it was last sent a gap for that reason.
type PendingGap struct {
	Subscription uint64 `cbor:"-"`

	Gap    event.Gap // To is zero while there is nothing to send.
	DID    string    // This is empty unless all the losses are of one account.
	Sent   int       // This many gaps have been sent without a long pause.
	SentAt time.Time // The last was sent then.
}

func pendingGapKey(subscription uint64, reason string) string {
	return store.NumberKey(subscription) + reason
}

// PendingGap returns a subscription's pending gap for a reason, which is empty if none is stored.
func (v *View) PendingGap(subscription uint64, reason string) *PendingGap {
	g := decode[PendingGap](v, "a pending gap", v.tx.Get(store.Gaps, pendingGapKey(subscription, reason)))
	g.Subscription, g.Gap.Reason = subscription, reason
	return g
}

// PendingGaps returns all that are stored.
func (db *DB) PendingGaps() ([]*PendingGap, error) {
	return get(db, func(v *View) (gaps []*PendingGap) {
		v.tx.Scan(store.Gaps, "", "", func(key string, value []byte) bool {
			g := decode[PendingGap](v, "a pending gap", value)
			g.Subscription = store.KeyNumber(key)
			gaps = append(gaps, g)
			return true
		})
		return gaps
	})
}

// SetPendingGap stores a pending gap.
func (c *Change) SetPendingGap(g *PendingGap) {
	c.tx.Put(store.Gaps, pendingGapKey(g.Subscription, g.Gap.Reason), encode(g))
}

// DeletePendingGap removes a pending gap.
func (c *Change) DeletePendingGap(g *PendingGap) {
	c.tx.Delete(store.Gaps, pendingGapKey(g.Subscription, g.Gap.Reason))
}
