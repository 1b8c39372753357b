// Package rows turns Kafka records, in Avro with the registry's framing, into typed
// columns for any database. A [Decoder] gives a [Row] for each record. Its [Layout] says
// what the columns are, and is shared by all rows that were written with the same schemas.
package rows
