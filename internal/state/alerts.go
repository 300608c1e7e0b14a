package state

import (
	"time"

	"github.com/hookd/hookd/store"
)

// Alerts is what has been noticed about one subscription, or under the number 0 about the server.
type Alerts struct {
	Watched           bool      // The subscription has been looked at before. For the server, all of them have.
	Failing, Disabled bool      // An alert has said so, and none has said that it is over.
	ToldAt            time.Time // The last of those was made then.

	Gaps, DeadLetters Count
	Dropped           Count // This is the server's.

	Unsent []Alert // These are for the subscription's own alert URL, or the server's.
}

// A Count is a number that rises with each trouble of one kind.
type Count struct {
	Seen   uint64
	RoseAt time.Time
}

// An Alert is one request that is still to be accepted.
type Alert struct {
	Subscription, Name string // These are empty for an alert about the server.
	Reason, Message    string
	At                 time.Time
}

func alertsKey(number uint64) string { return "alerts " + store.NumberKey(number) }

// Alerts returns what SaveAlerts stored.
func (db *DB) Alerts(number uint64) (*Alerts, error) {
	return get(db, func(v *View) *Alerts { return decode[Alerts](v, "alerts", v.tx.Get(store.Cursors, alertsKey(number))) })
}

// SaveAlerts stores several at once, by number. It leaves out the subscriptions that have been deleted.
func (db *DB) SaveAlerts(changed map[uint64]*Alerts) error {
	return db.store.Update(func(tx *store.Tx) {
		for number, alerts := range changed {
			if number == 0 || tx.Get(store.Subscriptions, store.NumberKey(number)) != nil {
				tx.Put(store.Cursors, alertsKey(number), encode(alerts))
			}
		}
	})
}

// Troubles counts the gaps and the dead letters that a subscription has ever had.
func (db *DB) Troubles(subscription uint64) (gaps, deadLetters uint64) {
	if q := db.store.Queue(subscription); q != nil {
		return q.Troubles()
	}
	return 0, 0
}
