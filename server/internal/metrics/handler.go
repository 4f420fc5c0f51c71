package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kiln/kiln/internal/buildinfo"
)

// Handler serves events, and a new census for each request.
func Handler(events *Events, census func() Census) http.Handler {
	info := prometheus.NewGauge(prometheus.GaugeOpts{Name: "kiln_version_info", Help: "The coordinator's release.",
		ConstLabels: prometheus.Labels{"version": buildinfo.Version()}})
	info.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(info, events, prometheus.CollectorFunc(func(to chan<- prometheus.Metric) { census().gauges().Collect(to) }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// It takes no token, and a census takes the farm's lock.
	const mostAtOnce = 4
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostAtOnce})
}
