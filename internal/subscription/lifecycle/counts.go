package lifecycle

import (
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// CountFailing counts the subscriptions that a list would show an owner as failing.
func (m *Manager) CountFailing(owner string) (count int) {
	if owner == subscription.Admin {
		count = m.opts.Registry.CountByState()[wire.Disabled]
		for id := range m.opts.Dispatcher.Failing() {
			if s := m.opts.Registry.ByID(id); s != nil && s.State != wire.Disabled {
				count++
			}
		}
		return count
	}
	isFailing := m.selector(Query{State: failing})
	for s := range m.opts.Registry.Visible(owner) {
		if isFailing(s) {
			count++
		}
	}
	return count
}

// CountOwn replaces the counts of subscriptions, events and breakers in a status with one owner's.
func (m *Manager) CountOwn(owner string, status *wire.Status) {
	for state := range status.ByState {
		status.ByState[state] = 0
	}
	status.Subscriptions, status.Queued = 0, 0
	open := map[string]bool{} // An owner has a breaker for each URL.
	for s := range m.opts.Registry.Visible(owner) {
		queued, _ := m.opts.DB.Backlog(s.Number)
		status.Subscriptions, status.Queued = status.Subscriptions+1, status.Queued+queued
		status.ByState[s.State]++
		if m.opts.Dispatcher.Stats(s.ID).Breaker != "closed" {
			open[s.URL] = true
		}
	}
	status.OpenBreakers = len(open)
}
