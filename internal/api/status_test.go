package api

import (
	"fmt"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

func TestStatusHidesOthersLabelers(t *testing.T) {
	w := newWorld(t)
	status := w.options.Status()
	status.Upstreams = []wire.Upstream{{Kind: "labeler", DID: w.labeler.DID}, {Kind: "firehose"}}
	w.restart(func(o *Options) { o.Status = func() wire.Status { return status } })
	w.as(w.alice).post(`{"labels": ["spam"]}`).is(201)
	upstreams := func(c client) int { return len(read[wire.Status](c.do("GET /v1/status")).Upstreams) }
	equal(t, "upstreams", fmt.Sprint(upstreams(w.as(w.bob)), upstreams(w.as(w.alice)), upstreams(w.admin)), "1 2 2")
}

func TestXRPCStatusHasNoFloats(t *testing.T) {
	w := newWorld(t)
	status, sample := w.options.Status(), wire.Sample{FramesPerSec: 354.6, MatchedPerSec: 0.2, DeliveredPerSec: 1.5}
	status.Rates, status.History = sample, []wire.Sample{sample}
	w.restart(func(o *Options) { o.Status = func() wire.Status { return status } })
	whole := wire.Sample{FramesPerSec: 355, MatchedPerSec: 1, DeliveredPerSec: 2}
	got := read[wire.Status](w.admin.do("GET /xrpc/dev.hookd.getStatus"))
	equal(t, "XRPC", [2]wire.Sample{got.Rates, got.History[0]}, [2]wire.Sample{whole, whole})
	equal(t, "REST", read[wire.Status](w.admin.do("GET /v1/status")).History[0], sample)
}

func TestAGuestSeesOnlyItsOwnCounts(t *testing.T) {
	w := newWorld(t, func(o *Options) {
		o.Status = func() wire.Status {
			busy := wire.Sample{FramesPerSec: 400, MatchedPerSec: 30, DeliveredPerSec: 30}
			return wire.Status{
				Upstreams: []wire.Upstream{}, Rates: busy, History: []wire.Sample{busy}, Rejections: map[string]uint64{"stale_rev": 1}, Disk: wire.Disk{Used: 9},
				Subscriptions: 9, ByState: map[wire.State]int{wire.Active: 9, wire.Paused: 0}, Queued: 9, Waiting: 9, OpenBreakers: 9,
			}
		}
	})
	w.admin.create()
	path := w.as(w.guest).create()
	w.admin.do("POST " + path + "/pause").is(200)
	w.enqueue(path, w.deletions("a", "b")...)
	s := read[wire.Status](w.as(w.guest).do("GET /v1/status"))
	equal(t, "its own", fmt.Sprint(s.Subscriptions, s.ByState, s.Queued), "1 map[active:0 paused:1] 2")
	equal(t, "the server's", fmt.Sprint(s.Waiting, s.OpenBreakers, s.Disk.Used, len(s.Rejections), s.Rates.MatchedPerSec, s.History[0].DeliveredPerSec), "0 0 0 0 0 0")
	equal(t, "the upstream's", s.Rates.FramesPerSec, 400)
}
