package cluster

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/hookd/hookd/deliver"
	"github.com/hookd/hookd/internal/state"
)

func TestPartitionsMoveOnlyWhenTheirNodeLetsGoAndEndUpEven(t *testing.T) {
	random, shares := rand.New(rand.NewPCG(1, 2)), &state.Shares{}
	releaseAll := func(node string) *move {
		m := &move{}
		for i, p := range shares.Partitions {
			if p.Node == node && dueTo(stayingNodes(shares), i) != node {
				m.Released = append(m.Released, i)
			}
		}
		return m
	}
	for step := range uint64(500) {
		node := fmt.Sprint("node", random.IntN(5))
		moves := []*move{{Join: true}, {Join: true}, {Leave: true, Kept: []uint64{step}}, {Expired: true}, releaseAll(node)}
		m, before := moves[random.IntN(len(moves))], shares
		shares = applyMove(shares, node, m)
		for i, p := range shares.Partitions {
			if was := before.Partitions[i]; p != was && was.Node != "" && was.Node != node || p.Node != was.Node && p.Turn == was.Turn {
				t.Fatalf("step %d: %+v of %s moved partition %d from %+v to %+v", step, m, node, i, was, p)
			}
			if (p.Node == "") != (stayingNodes(shares) == nil) {
				t.Fatalf("step %d: partition %d is with %q among %+v", step, i, p.Node, shares.Nodes)
			}
		}
		for number, keeper := range shares.Kept {
			if !hasNode(shares, keeper) {
				t.Fatalf("step %d: subscription %d stays with %s, which is gone", step, number, keeper)
			}
		}
	}
	for _, node := range []string{"a", "b"} {
		shares = applyMove(shares, node, &move{Join: true})
	}
	counts := map[string]int{}
	for _, node := range stayingNodes(shares) {
		shares = applyMove(shares, node, releaseAll(node))
	}
	for _, p := range shares.Partitions {
		counts[p.Node]++
	}
	for _, node := range stayingNodes(shares) {
		if fair := state.Partitions / len(stayingNodes(shares)); counts[node] < fair || counts[node] > fair+1 {
			t.Errorf("the nodes have %v", counts)
		}
	}
}

// A field that is added to deliver.Attempt must be added to a report too.
func TestAReportCarriesEveryFieldOfAnAttempt(t *testing.T) {
	sent := deliver.Attempt{Time: time.UnixMilli(1_700_000_000_123)}
	for _, field := range reflect.ValueOf(&sent).Elem().Fields() {
		switch {
		case field.CanInt():
			field.SetInt(1 << 40)
		case field.CanUint():
			field.SetUint(1 << 40)
		case field.Kind() == reflect.String:
			field.SetString("some text")
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.IsZero():
			t.Fatalf("this test cannot fill a %v", field.Type())
		}
	}
	sent.Response = "not UTF-8: \xff"
	p := progress{Attempt: reportAttempt(sent)}
	data := encode(&report{Progress: []progress{p}})
	if got := must(decode[report](data)).Progress[0].Attempt.value(); got != sent || len(data) > p.size()+30 {
		t.Errorf("got %+v in %d bytes, want %+v in %d", got, len(data), sent, p.size())
	}
}
