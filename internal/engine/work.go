package engine

import (
	"github.com/hookd/hookd/internal/state"
	"github.com/hookd/hookd/internal/wakeup"
)

// Work tells package history to look at one subscription's jobs. The jobs themselves are in the database.
type Work struct {
	Stale bool // The downloads that are running for the subscription should stop.
}

// WorkReady receives a value when TakeWork has something new.
func (e *Engine) WorkReady() <-chan struct{} { return e.workReady }

// TakeWork returns the subscriptions whose jobs have changed since the last call.
func (e *Engine) TakeWork() map[uint64]Work {
	e.mu.Lock()
	defer e.mu.Unlock()
	work := e.work
	e.work = map[uint64]Work{}
	return work
}

// AuditDue receives a value when an audit has been requested.
func (e *Engine) AuditDue() <-chan struct{} { return e.auditDue }

func (e *Engine) addWork(number uint64, w Work) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.work[number] = Work{Stale: w.Stale || e.work[number].Stale}
	wakeup.Send(e.workReady)
}

// addWorkAfter waits for the commit, so that history reads what c wrote.
func (e *Engine) addWorkAfter(c *state.Change, number uint64, w Work) {
	c.AfterCommit(func() { e.addWork(number, w) })
}

// findUnfinishedWork makes jobs and held events resume after a restart.
func (e *Engine) findUnfinishedWork() error {
	numbers, err := e.db.SubscriptionsWithWork()
	if err != nil {
		return err
	}
	return e.db.Read(func(v *state.View) {
		for _, number := range numbers {
			e.addWork(number, Work{})
			e.deferring[number] = v.HasJob(deferredScope(number))
		}
	})
}
