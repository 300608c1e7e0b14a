package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/wire"
)

const (
	sampleEvery = 5 * time.Second
	keptSamples = 120
)

// A meter keeps the figures that no single part owns.
type meter struct {
	startedAt time.Time

	mu         sync.Mutex
	rejections map[string]uint64
	samples    []wire.Sample
}

func (m *meter) reject(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejections[reason]++
}

// sample turns counters into rates, until ctx ends.
func (s *Server) sample(ctx context.Context) {
	var frames, matched, delivered uint64
	for last := time.Now(); backoff.Sleep(ctx, sampleEvery) == nil; last = time.Now() {
		rate := func(before *uint64, now uint64) float64 {
			defer func() { *before = now }()
			return float64(int64(float64(now-*before)/time.Since(last).Seconds()*10)) / 10
		}
		sample := wire.Sample{
			Time: wire.Time(time.Now()), LagMs: s.repos.Status().LagMs, FramesPerSec: rate(&frames, s.repos.FramesRead()),
			MatchedPerSec: rate(&matched, s.engine.Queued()), DeliveredPerSec: rate(&delivered, s.dispatcher.Totals().Delivered),
		}
		s.meter.mu.Lock()
		s.meter.samples = append(s.meter.samples[max(len(s.meter.samples)+1-keptSamples, 0):], sample)
		s.meter.mu.Unlock()
	}
}

func (s *Server) status() wire.Status {
	usage := s.db.Usage()
	waiting, _ := s.db.WaitingSize()
	status := wire.Status{
		Version: s.config.Version, ServiceDID: s.config.ServiceDID, StartedAt: wire.Time(s.meter.startedAt),
		Upstreams: slices.Insert(s.labelers.Status(), 0, s.repos.Status()), Subscriptions: s.registry.Len(), ByState: s.registry.CountByState(),
		Queued: usage.Queued, Waiting: waiting,
		OpenBreakers: s.dispatcher.Totals().OpenBreakers, Disk: wire.Disk{File: usage.File, Used: usage.Used, Limit: usage.Limit},
	}
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	status.Rejections, status.History = maps.Clone(s.meter.rejections), append([]wire.Sample{}, s.meter.samples...)
	status.Rates.Time = status.StartedAt
	if len(status.History) > 0 {
		status.Rates = status.History[len(status.History)-1]
	}
	return status
}
