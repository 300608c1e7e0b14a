package server

import (
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hookd/hookd/deliver"
)

func (s *Server) metricsHandler(service service) http.Handler {
	registry := prometheus.NewRegistry()
	// The parts' own counters are read at each scrape, so the hot path pays nothing for metrics.
	collect := func(out chan<- prometheus.Metric) {
		gauge, counter := emitter(out, prometheus.GaugeValue), emitter(out, prometheus.CounterValue)
		collectSent(service.sent(), gauge, counter)
		if p := s.parts.Load(); p != nil {
			p.collect(gauge, counter)
		}
	}
	registry.MustRegister(prometheus.CollectorFunc(collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/debug/pprof/", pprof.Index) // It leaves out cmdline, which may hold secrets.
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

type emit func(name, help string, value float64, labels prometheus.Labels)

func emitter(out chan<- prometheus.Metric, kind prometheus.ValueType) emit {
	return func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("hookd_"+name, help, nil, labels), kind, value)
	}
}

func collectSent(sent deliver.Totals, gauge, counter emit) {
	counter("events_delivered_total", "Events that a receiver accepted.", float64(sent.Delivered), nil)
	counter("events_dead_total", "Events that became dead letters.", float64(sent.Dead), nil)
	for result, count := range map[string]uint64{"success": sent.Successes, "failure": sent.Failures} {
		counter("attempts_total", "Webhook requests.", float64(count), prometheus.Labels{"result": result})
	}
	gauge("breakers_open", "Endpoints whose circuit breaker is open.", float64(sent.OpenBreakers), nil)
}

func (p *parts) collect(gauge, counter emit) {
	status, keys := p.status(), p.resolver.Stats()

	for _, u := range status.Upstreams {
		labels, connected := prometheus.Labels{"kind": u.Kind, "did": u.DID}, 0.0
		if u.Connected {
			connected = 1
		}
		gauge("upstream_connected", "1 while the stream is connected.", connected, labels)
		gauge("upstream_lag_seconds", "How old the stream's latest event was when it was read, plus how long hookd is taking to queue events.", float64(u.LagMs)/1000, labels)
	}
	counter("frames_total", "Frames read from the firehose or Jetstream.", float64(p.repos.FramesRead()), nil)
	for reason, count := range status.Rejections {
		counter("rejections_total", "Frames, commits, operations and labels passed over.", float64(count), prometheus.Labels{"reason": reason})
	}
	for result, count := range map[string]uint64{"hit": keys.Hits, "miss": keys.Misses} {
		counter("key_cache_total", "Times that an account's key was needed.", float64(count), prometheus.Labels{"result": result})
	}
	counter("did_lookups_total", "Requests for a DID document.", float64(keys.Lookups), nil)
	counter("did_lookup_failures_total", "Those that got no usable answer.", float64(keys.Failures), nil)
	gauge("events_waiting", "Events whose account's key is being fetched.", float64(status.Waiting), nil)

	gauge("subscriptions", "Subscriptions in any state.", float64(status.Subscriptions), nil)
	for state, count := range status.ByState {
		gauge("subscriptions_by_state", "Subscriptions in each state.", float64(count), prometheus.Labels{"state": string(state)})
	}
	counter("events_matched_total", "Events queued, each once however many subscriptions took it.", float64(p.engine.Queued()), nil)
	gauge("events_queued", "Undelivered events in all queues.", float64(status.Queued), nil)
	counter("events_dropped_total", "Undelivered events lost to --retention or --max-disk.", float64(p.db.Usage().Dropped), nil)

	gauge("disk_file_bytes", "Size of the database file.", float64(status.Disk.File), nil)
	gauge("disk_used_bytes", "The part of it that is in use.", float64(status.Disk.Used), nil)
	gauge("disk_limit_bytes", "--max-disk.", float64(status.Disk.Limit), nil)
	counter("disk_damaged_total", "Stored values that failed their checksum.", float64(p.db.Usage().Damaged), nil)
}
