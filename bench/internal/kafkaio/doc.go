// Package kafkaio is what every workload does on its cluster, from outside the program
// under test: it creates topics, loads them, and reads them back. It shares no code with weir's
// own clients and serdes, so that a fault there cannot hide by being on both sides of a check.
package kafkaio
