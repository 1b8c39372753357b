// Package record reads the keys and rows of topics whose schemas are not known in advance:
// Avro or JSON, bare or in the envelopes of Debezium and Kafka Connect.
package record
