package store

import "sync/atomic"

// recentEvents keeps the newest events of the log in memory. A queue whose receiver keeps up asks for each event
// just after its commit, and then needs no bbolt transaction. An event never changes, and its number is not used again.
type recentEvents [256]atomic.Pointer[recentEvent]

type recentEvent struct {
	number uint64
	body   []byte
}

// add keeps body, unless it is large.
func (r *recentEvents) add(number uint64, body []byte) {
	if len(body) <= maxUncut {
		r[number%uint64(len(r))].Store(&recentEvent{number, body})
	}
}

// eventBody returns nil if the event is damaged or absent.
func (tx *Tx) eventBody(number uint64) []byte {
	if recent := tx.s.recent[number%uint64(len(tx.s.recent))].Load(); recent != nil && recent.number == number {
		return recent.body
	}
	event, _ := tx.read(eventTable, NumberKey(number))
	var references uint64
	return readNumbers(event, &references)
}
