package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hookd/hookd/internal/backoff"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/store"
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
		upstream, read := s.pipeline.Status()
		sample := wire.Sample{
			Time: time.Now().UTC().Truncate(time.Millisecond), LagMs: upstream.LagMs, FramesPerSec: rate(&frames, read),
			MatchedPerSec: rate(&matched, s.router.Routed()), DeliveredPerSec: rate(&delivered, s.dispatcher.Totals().Delivered),
		}
		s.meter.mu.Lock()
		s.meter.samples = append(s.meter.samples[max(len(s.meter.samples)+1-keptSamples, 0):], sample)
		s.meter.mu.Unlock()
	}
}

func (s *Server) status() wire.Status {
	upstream, _ := s.pipeline.Status()
	usage := s.store.Usage()
	waiting, _ := s.store.Size(store.Waiting)
	status := wire.Status{
		Version: s.config.Version, ServiceDID: s.config.ServiceDID, StartedAt: s.meter.startedAt.UTC().Truncate(time.Millisecond),
		Upstreams: slices.Insert(s.labelers.Status(), 0, upstream), Subscriptions: s.registry.Len(), Queued: usage.Queued, Waiting: waiting,
		OpenBreakers: s.dispatcher.Totals().OpenBreakers, Disk: wire.Disk{File: usage.File, Used: usage.Used, Limit: usage.Limit},
	}
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	status.Rejections, status.History = maps.Clone(s.meter.rejections), append([]wire.Sample{}, s.meter.samples...)
	if status.Rates.Time = status.StartedAt; len(status.History) > 0 {
		status.Rates = status.History[len(status.History)-1]
	}
	return status
}
