// Package faults runs the parent-child job, its running totals, a windowed count and
// a stream-table join on three real brokers, strikes them with a seeded schedule of
// faults, and checks every record that they commit. docs/faults.md describes the method.
package faults
