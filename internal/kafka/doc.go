// Package kafka is how weir talks to a cluster, for the runtime, the queries, the
// connectors and the command alike. It knows nothing of plans or tasks; packages
// topics, meta and global build on it for an app's own topics.
//
// A [ClientConfig] gives every client the options that the guarantees rest on. Errors are
// marked for package retry if another try may cure them, and the caller decides how long to try.
//
// # Reading
//
// A [Reader] follows partitions outside any group, [ReadRange] takes one up to known
// ends, and a [Fetch] is a single request. A Reader holds to three things:
//
//  1. Each [Batch] goes on from the last. A position that the log does not have
//     is [ErrDataLoss], and is never skipped.
//  2. The markers of transactions are records too, so a position reaches the end of its partition.
//  3. Memory is bounded by what records decompress to, and not by their size on the wire.
//
// # Writing
//
// A [Producer] offers each step of a transaction by itself, and its caller orders them. Kafka
// commits the rest of a transaction although a record has failed or the offsets were refused,
// so the caller commits only if every step before has succeeded. A new Producer
// fences the last with its id, and ends what that left open.
package kafka
