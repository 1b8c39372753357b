// Package clickhouse writes a Kafka topic to a ClickHouse table, each change once.
//
// ClickHouse has no transaction that could hold an offset beside the rows. So progress
// lives in the consumer group, and each range of offsets is committed there as an intent
// before it is inserted. Whoever owns the partition next repeats exactly that range with the
// same deduplication token. An epoch in a fence table stops an old owner for good, however late it wakes.
//
// Other mechanisms are explained where they are: insert.go says when a token is not enough, audit.go
// how lost, changed and foreign rows are noticed, version.go how a mirror ranks a key's records, and
// history.go and rewrite.go how several instances change one table for schemas that come in any order.
//
// docs/clickhouse-sink.md has the types, the privileges and where the guarantee ends.
package clickhouse
