// Package external is the root of a module for the tests that need third-party tools, which
// would otherwise be requirements of the library:
//
//	manual      the docs' Go compiles and their links resolve (a Markdown parser)
//	monitoring  the status page and the example alerts (a browser, a PromQL parser)
//	tracing     traces pass through an app (OpenTelemetry's SDK)
//
// The Makefile's targets cover both modules. To run one package by hand:
//
//	go test -C internal/testing/external ./manual
//
// After a change to the library's go.mod, run go mod tidy here too.
package external
