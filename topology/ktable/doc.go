// Package ktable holds the operators on tables.
//
// Once its input has stopped, every table equals the batch computation over the
// final input tables. On the way there a table is flushed once per commit: however
// often a key changed, only its last value reaches an output, once. A table
// that feeds [EveryUpdate], or a stream step that keeps state or that may drop, rekey
// or route records, is flushed after each record.
//
// Values that a function makes, as in [MapValues] or [Join], have no serde. If a
// later step stores or repartitions them, give them one with [WithValueSerde].
package ktable
