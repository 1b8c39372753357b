// Package dbserver starts throwaway database servers on loopback, for tests and benchmarks.
// A missing server is an error that says how to install it.
package dbserver
