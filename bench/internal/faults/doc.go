// Package faults runs the parent-child job and its running totals on three real
// brokers, strikes it with a seeded schedule of faults, and checks every record
// that it commits. docs/faults.md describes the method.
package faults
