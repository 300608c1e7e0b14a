package api

import (
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/hookd/hookd/internal/wire"
)

func (s *server) getStatus(c *call) error {
	status := s.Status()
	if !c.admin() {
		// An account is not shown the labelers that only others follow.
		own := quotaUsageOf(s.Registry.Owned(c.owner)).labelers
		status.Upstreams = slices.DeleteFunc(slices.Clone(status.Upstreams), func(u wire.Upstream) bool {
			return u.Kind == "labeler" && !own[u.DID]
		})
	}
	status.Failing = s.Lifecycle.CountFailing(c.owner)
	if c.guest {
		status = s.guestStatus(c.owner, status)
	}
	status.Caller = c.owner
	if c.xrpc {
		status.Rates, status.History = rounded(status.Rates), slices.Clone(status.History)
		for i, sample := range status.History {
			status.History[i] = rounded(sample)
		}
	}
	return c.answer(http.StatusOK, status)
}

// guestStatus keeps what is about the upstream, and leaves out all that would tell of other owners.
func (s *server) guestStatus(owner string, all wire.Status) wire.Status {
	ofUpstream := func(s wire.Sample) wire.Sample {
		return wire.Sample{Time: s.Time, FramesPerSec: s.FramesPerSec, LagMs: s.LagMs}
	}
	own := wire.Status{
		Version: all.Version, ServiceDID: all.ServiceDID, StartedAt: all.StartedAt, Upstreams: all.Upstreams, Rates: ofUpstream(all.Rates),
		History: []wire.Sample{}, Rejections: map[string]uint64{}, ByState: maps.Clone(all.ByState), Failing: all.Failing,
	}
	for _, sample := range all.History {
		own.History = append(own.History, ofUpstream(sample))
	}
	s.Lifecycle.CountOwn(owner, &own)
	return own
}

// rounded returns whole numbers, because atproto's data model has no floats. Only a rate of nothing becomes 0.
func rounded(s wire.Sample) wire.Sample {
	round := func(rate float64) float64 { return max(math.Round(rate), min(math.Ceil(rate), 1)) }
	s.FramesPerSec, s.MatchedPerSec, s.DeliveredPerSec = round(s.FramesPerSec), round(s.MatchedPerSec), round(s.DeliveredPerSec)
	return s
}
