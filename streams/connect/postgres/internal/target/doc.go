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
// Writes hold their table's advisory lock together. One that finds something to change begins
// again and holds it alone (prepare.go).
//
// Others may write to the table too, so an [Auditor] checks that it is as the sinks have left it:
//
//  1. Each write adds to a tally in the progress: the number of rows, and the XOR of the hashes
//     of their filled columns. One snapshot has both the table and its tally (digest.go).
//  2. If they differ, each partition compares its records with the table, and then writes
//     those of the rows that are wrong (repair.go).
//  3. That lists the topic's keys, which shows up any other row. In a table that the sink made it is
//     an error. In any other, the list stays, with each row's hash, in the tally's place (list.go).
//
// A list at all times would halve the rate of writes. The rows' xmin costs nothing, but does
// not tell a change to the topic's columns from one to the user's own.
//
// Its errors wrap the driver's, and the caller decides which of those to wait out.
package target
