// Package connect holds what the connectors between Kafka and databases share: their
// settings and their status. It links no driver. The connectors are in the packages
// postgres and clickhouse below it, and docs/databases.md says what each guarantees.
package connect
