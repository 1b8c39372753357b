// Package target writes records to a PostgreSQL table, in the same transaction as their
// offsets. It knows nothing of Kafka's groups, and trusts none: whoever claimed a partition
// last is the only one who can write for it.
//
// Partitions are read in no order, so the table's shape does not depend on one:
//
//  1. Names and defaults are those of one reader's schema, which a newer one replaces. Every
//     record is read through it (schema.go).
//  2. Every field of every record has a column, and one that the sink made is widened until it
//     holds all the types that its field has had (widen.go).
//  3. Such a column is narrowed to the latest record's type when no value would change (narrow.go).
//
// Writes hold their app's advisory lock together. One that finds something to change begins
// again and holds it alone (prepare.go).
//
// Each write adds to a count of the table's rows. An [Auditor] that finds fewer asks each
// partition to read its records again.
//
// Its errors wrap the driver's, and the caller decides which of those to wait out.
package target
