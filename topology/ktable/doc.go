// Package ktable holds the operators on tables.
//
// Once its input has stopped, every table equals the batch computation over the
// final input tables. On the way there a table settles once per commit: however
// often a key changed, only its last value reaches an output, once. A table
// that feeds a stream's aggregate or [EveryUpdate] settles after each record.
package ktable
