// Package tracing tests that a trace passes through an app that has the hooks of OpenTelemetry.
package tracing
