// Package clickhouse writes a Kafka topic to a ClickHouse table, each change once.
//
// ClickHouse has no transaction that could hold an offset beside the rows. So progress
// lives in the consumer group, and each range of offsets is committed there as an intent
// before it is inserted. Whoever owns the partition next repeats exactly that range with the
// same deduplication token. An epoch in a fence table stops an old owner for good, however late it wakes.
//
// docs/clickhouse-sink.md has the types, the privileges and where the guarantee ends.
package clickhouse
