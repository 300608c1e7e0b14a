package simnet

import (
	"runtime"
	"testing"
)

func heap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func BenchmarkTraffic(b *testing.B) {
	n := start(b, Options{SharedRepos: true, KeepEvents: 1})
	traffic := n.NewTraffic(n.NewAccounts(1000))
	size := 0
	for b.Loop() {
		size += len(traffic.Build().Frame.Encode(1))
	}
	b.ReportMetric(float64(size)/float64(b.N), "B/frame")
}

func BenchmarkAccountWithOneCommit(b *testing.B) {
	n := start(b, Options{SharedRepos: true, KeepEvents: 1})
	before := heap()
	for b.Loop() {
		n.NewAccount("").Write(Like(absentPost()))
	}
	b.ReportMetric((heap()-before)/float64(b.N), "B/account")
}

func BenchmarkCommitOf200(b *testing.B) {
	a := start(b, Options{KeepEvents: 1}).NewAccount("")
	ops := make([]Op, 200)
	for i := range ops {
		ops[i] = Post("hello")
	}
	before := heap()
	for b.Loop() {
		a.Commit(ops...)
	}
	b.ReportMetric((heap()-before)/float64(b.N*len(ops)), "B/record")
}

func BenchmarkFill500000(b *testing.B) {
	n := start(b, Options{})
	for b.Loop() {
		n.NewAccount("").Fill(500_000, func(int) Op { return Post("hello") })
	}
}
