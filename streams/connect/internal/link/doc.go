// Package link is the part of every connector that faces Kafka and the operator:
// checked settings, clients, topics, dead letters and the status.
package link
