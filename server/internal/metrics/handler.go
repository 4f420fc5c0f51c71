package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kiln/kiln/internal/buildinfo"
)

// Handler serves the events, and a new snapshot for each request.
func Handler(events *Events, snapshot func() Snapshot) http.Handler {
	info := prometheus.NewGauge(prometheus.GaugeOpts{Name: "kiln_version_info", Help: "The coordinator's release.",
		ConstLabels: prometheus.Labels{"version": buildinfo.Version()}})
	info.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(info, events, prometheus.CollectorFunc(func(to chan<- prometheus.Metric) { snapshot().gauges().Collect(to) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// The endpoint needs no token, and each snapshot takes the farm's lock.
	const maxConcurrent = 4
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrent})
}
