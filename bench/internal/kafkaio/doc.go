// Package kafkaio is what every workload does on its cluster, from outside the program
// under test: it creates topics, loads them, and asks where they end.
package kafkaio
