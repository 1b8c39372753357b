// Package workloadtest is a plain program for the parent-child job, on which
// tests of the checker and of bench plant faults. It reads all input at once,
// joins it in maps, and uses another Avro library than the checker does.
package workloadtest
