package simnet

import (
	"context"
	"sync"
)

// monitor is a mutex whose holders can wait, with a context, for a change.
type monitor struct {
	sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// change runs f under the lock and wakes the waiters.
func (m *monitor) change(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await returns once ready, which runs under the lock, is true.
func (m *monitor) await(ctx context.Context, ready func() bool) error {
	for {
		m.Lock()
		if ready() {
			m.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
