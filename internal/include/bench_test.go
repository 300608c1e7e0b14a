package include_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/include"
	"github.com/hookd/hookd/internal/simnet"
)

func BenchmarkWarmAuthorAndLinks(b *testing.B) {
	w := newWorld(b, newNetwork(b), include.Options{})
	ana := w.account("ana", "pds.test")
	picture, _ := blob("image/jpeg", 1)
	withPicture := simnet.Post("A post of about the usual length, which says something about the weather.")
	post := ana.Write(withPicture)
	withPicture.Record["embed"] = simnet.Record{"$type": "app.bsky.embed.images", "images": []simnet.Record{{"alt": "rain", "image": picture}}}
	for name, written := range map[string]simnet.Written{"post": post, "like": ana.Write(simnet.Like(post)), "picture": ana.Write(withPicture)} {
		events := slices.Repeat([][]byte{eventOf(written)}, 100)
		b.Run(name, func(b *testing.B) {
			w.contextOf(written)
			for b.Loop() {
				w.Add(b.Context(), "owner", include.Author|include.Links, events, math.MaxInt, nil)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
		})
	}
}

// The time includes the simulated servers' own work, which is to sign each answer.
func BenchmarkColdProfiles70msAway(b *testing.B) {
	w := newWorld(b, newNetwork(b), include.Options{})
	events := w.posts(2000, "one.test", "two.test", "three.test")
	w.PDS.Delay(70 * time.Millisecond)
	w.Handles.Delay(70 * time.Millisecond)
	complete := 0
	for b.Loop() {
		w.Clear()
		for batch := range slices.Chunk(events, 100) {
			complete += countComplete(w.add("owner", include.Author|include.Links, batch...))
		}
	}
	b.ReportMetric(float64(complete)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkRecordChanged(b *testing.B) {
	w := newWorld(b, newNetwork(b), include.Options{})
	did, collection, rkey := []byte("did:plc:"+base32Of(1)), []byte(simnet.Likes), []byte("3kxyzxyzxyz22")
	run := func(b *testing.B) {
		for b.Loop() {
			w.RecordChanged(did, collection, rkey)
		}
	}
	b.Run("empty", run)
	w.add("owner", all, w.posts(100, "pds.test")...)
	b.Run("in use", run)
}
