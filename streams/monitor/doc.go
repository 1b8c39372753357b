// Package monitor shows a running app to Prometheus, to health probes and to people.
//
// [Handler] serves them all. A program with a registry of its own registers
// [Collector] there. [ClientMetrics] adds the traffic with the brokers to either.
//
// Nothing here listens or starts a goroutine. The app's figures are read from
// [streams.App.Status] when a request comes.
package monitor
