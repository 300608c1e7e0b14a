package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/hookd/hookd/internal/natstest"
)

// meters say what a cluster has used since it began.
type meters struct {
	nodes, nats      []processMeters // The reader is the first node.
	attempts         []float64       // by node
	toNATS, fromNATS float64         // bytes in the messages of all nodes
}

type processMeters struct {
	usage
	memory uint64 // bytes of anonymous memory: a node's peak, and what a NATS server has now
}

func (p processMeters) cpu() float64 { return p.cpuSeconds }

func sum(processes []processMeters, meter func(processMeters) float64) (total float64) {
	for _, p := range processes {
		total += meter(p)
	}
	return total
}

func (c *cluster) meters(ctx context.Context) (m meters, err error) {
	for _, n := range c.nodes {
		used, err := n.usage()
		if err != nil {
			return m, err
		}
		attempts, err := n.attempts(ctx)
		if err != nil {
			return m, err
		}
		m.nodes, m.attempts = append(m.nodes, processMeters{used, n.peakMemory.Load()}), append(m.attempts, attempts)
	}
	for _, server := range c.nats {
		if err := m.addNATS(ctx, server); err != nil {
			return m, err
		}
	}
	return m, nil
}

func (m *meters) addNATS(ctx context.Context, server *natstest.Server) error {
	proc, err := procfs.NewProc(server.PID())
	if err != nil {
		return err
	}
	p := &process{proc: proc}
	used, err := p.usage()
	if err != nil {
		return err
	}
	m.nats = append(m.nats, processMeters{used, p.peakMemory.Load()})
	page, err := get(ctx, server.MonitorURL+"/connz")
	if err != nil {
		return err
	}
	var clients struct {
		Connections []struct {
			In  float64 `json:"in_bytes"`
			Out float64 `json:"out_bytes"`
		}
	}
	err = json.Unmarshal(page, &clients)
	for _, client := range clients.Connections {
		m.toNATS, m.fromNATS = m.toNATS+client.In, m.fromNATS+client.Out
	}
	return err
}

var attemptsMetric = regexp.MustCompile(`(?m)^hookd_attempts_total\{.*\} (.+)$`)

func (n *node) attempts(ctx context.Context) (total float64, err error) {
	metrics, err := get(ctx, n.metricsURL+"/metrics")
	for _, line := range attemptsMetric.FindAllSubmatch(metrics, -1) {
		count, _ := strconv.ParseFloat(string(line[1]), 64) // Prometheus's library has written it.
		total += count
	}
	return total, err
}

func get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
