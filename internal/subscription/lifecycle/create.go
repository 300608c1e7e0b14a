package lifecycle

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
)

// maxGroup bounds how long one group keeps live events from being written.
const maxGroup = 64

// A group is the new subscriptions that came while another change was being made. They share one commit.
type group struct {
	subs   []*subscription.Subscription
	errs   []error // There is one for each of subs once stored is closed.
	stored chan struct{}
}

// Create gives a subscription its id, and returns once it is durable. It gets every matching event that is read from then on.
func (m *Manager) Create(s subscription.Subscription) (*subscription.Subscription, error) {
	s.ID, s.CreatedAt = wire.IDPrefix+strings.ToLower(rand.Text()[:20]), wire.Time(time.Now())
	s.State = cmp.Or(s.State, wire.Active)
	if err := s.Compile(); err != nil {
		return nil, err
	}
	g, place := m.joinGroup(&s)
	if place == 0 {
		m.storeGroup(g)
	}
	<-g.stored
	if err := g.errs[place]; err != nil {
		return nil, err
	}
	m.opts.Log.Info("subscription created", "subscription", s.ID, "owner", s.Owner)
	m.opts.Labelers.WaitUntilConnected(&s)
	return &s, nil
}

// joinGroup returns the place of s in its group. Whoever has the first must store the group.
func (m *Manager) joinGroup(s *subscription.Subscription) (g *group, place int) {
	m.groupMu.Lock()
	defer m.groupMu.Unlock()
	if m.group == nil || len(m.group.subs) == maxGroup {
		m.group = &group{stored: make(chan struct{})}
	}
	m.group.subs = append(m.group.subs, s)
	return m.group, len(m.group.subs) - 1
}

// storeGroup takes new subscriptions to every part. Others may join g for as long as it waits for its turn.
func (m *Manager) storeGroup(g *group) {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.groupMu.Lock()
	if m.group == g {
		m.group = nil
	}
	m.groupMu.Unlock()

	for _, s := range g.subs {
		s.FiltersAt = time.Now().UTC()
	}
	g.errs = m.opts.Engine.Create(g.subs)
	for i, s := range g.subs {
		if g.errs[i] == nil {
			m.announce(nil, s)
		}
	}
	close(g.stored)
}
