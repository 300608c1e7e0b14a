package server

import (
	"context"
	"maps"
	"math"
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
func (p *parts) sample(ctx context.Context) {
	var frames, matched, delivered uint64
	for last := time.Now(); backoff.Sleep(ctx, sampleEvery) == nil; last = time.Now() {
		rate := func(before *uint64, now uint64) float64 {
			defer func() { *before = now }()
			return math.Round(float64(now-*before)/time.Since(last).Seconds()*1000) / 1000
		}
		sample := wire.Sample{
			Time: wire.Time(time.Now()), LagMs: p.repos.Status().LagMs, FramesPerSec: rate(&frames, p.repos.FramesRead()),
			MatchedPerSec: rate(&matched, p.engine.Queued()), DeliveredPerSec: rate(&delivered, p.dispatcher.Totals().Delivered),
		}
		p.meter.mu.Lock()
		p.meter.samples = append(p.meter.samples[max(len(p.meter.samples)+1-keptSamples, 0):], sample)
		p.meter.mu.Unlock()
	}
}

func (p *parts) status() wire.Status {
	usage := p.db.Usage()
	waiting, _ := p.db.WaitingSize()
	status := wire.Status{
		Version: p.config.Version, ServiceDID: p.config.ServiceDID, StartedAt: wire.Time(p.meter.startedAt),
		Upstreams: slices.Insert(p.labelers.Status(), 0, p.repos.Status()), Subscriptions: p.registry.Len(), ByState: p.registry.CountByState(),
		Queued: usage.Queued, Waiting: waiting,
		OpenBreakers: p.dispatcher.Totals().OpenBreakers, Disk: wire.Disk{File: usage.File, Used: usage.Used, Limit: usage.Limit},
	}
	if p.cluster != nil {
		status.Cluster = p.cluster.Status()
	}
	p.meter.mu.Lock()
	defer p.meter.mu.Unlock()
	status.Rejections, status.History = maps.Clone(p.meter.rejections), append([]wire.Sample{}, p.meter.samples...)
	status.Rates.Time = status.StartedAt
	if len(status.History) > 0 {
		status.Rates = status.History[len(status.History)-1]
	}
	return status
}
