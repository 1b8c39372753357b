// Package diff finds how a topic differs from its table, in bounded memory.
//
// It is a partitioned hash join. Each side gives a key and a digest for each record or row,
// and these go to a bucket by the key's hash, on disk once they outgrow a buffer. The buckets
// are then compared one at a time. Rows are not kept, so the disk holds some 25 bytes for each
// beside its key, and the caller reads the table again for those that have changed.
//
// Merging the two sides in key order would need no disk, but only the server knows that order.
package diff
