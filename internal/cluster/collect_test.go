package cluster

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookd/hookd/internal/cluster/stream"
)

func TestReportsShareACommit(t *testing.T) {
	type commit struct {
		at      time.Duration
		reports int
	}
	const ms = time.Millisecond
	ack := func(events int) report { return report{Progress: []progress{{Method: methodAck, Delivered: events}}} }
	for name, tc := range map[string]struct {
		reports []report
		want    []commit
	}{
		"a few events wait":      {[]report{ack(1), ack(1), ack(1)}, []commit{{250 * ms, 3}}},
		"a move is urgent":       {[]report{ack(1), {Move: &move{Leave: true}}}, []commit{{50 * ms, 2}}},
		"a backlog is urgent":    {[]report{ack(600), ack(600)}, []commit{{50 * ms, 2}}},
		"many moves go together": {slices.Repeat([]report{{Move: &move{}}}, 500), []commit{{50 * ms, 500}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				arrived := make(chan stream.Message, len(tc.reports))
				for i := range tc.reports {
					arrived <- stream.Message{Seq: uint64(i + 1), Data: encode(&tc.reports[i])}
				}
				var got []commit
				began := time.Now()
				err := collectReports(ctx, arrived, func(c *collection) error {
					got = append(got, commit{time.Since(began), len(c.reports)})
					return nil
				})
				if err != nil || !slices.Equal(got, tc.want) {
					t.Errorf("got %v and %v, want %v", got, err, tc.want)
				}
			})
		})
	}
}
