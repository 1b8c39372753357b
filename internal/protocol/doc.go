// Package protocol decides when an instance commits, how it recovers and which tasks it
// owns. It has no clock, network, disk or goroutine: a driver tells it what happened and
// carries out what it asks. Package runtime drives it against Kafka, and the simulation
// drives the same code against a model of Kafka.
//
// A [Machine] takes events, as calls of its methods, and gives [Action] values. A
// [Transaction] and a [Recovery] are sequences of requests that it hands to the driver,
// which may run them on other goroutines.
//
// # A commit
//
//  1. The driver decides that one is due, and calls [Machine.Commit].
//  2. Each dirty task seals its work: it flushes its tables and hands over its output
//     records, its stores' changes and a checkpoint of its input positions. It then goes
//     on processing. A task that is slow to seal joins a later commit.
//  3. One Kafka transaction carries all the sealed work, to the output and repartition
//     topics, the changelogs and the meta topic.
//  4. The consumer group's offsets join the transaction. The broker takes them only from a
//     member of the current generation, but would commit the records even after it has
//     refused them. So stopping at a refusal is what fences a zombie.
//  5. The transaction commits.
//  6. The stores commit their changes locally, and the repartition records below the
//     checkpoints may be purged.
//
// If step 3, 4 or 5 fails, nobody asks whether it took effect. All tasks stop, a new
// producer makes Kafka end the transaction one way or the other, and the tasks recover.
//
// # A recovery
//
// One path serves a start, a crash, a rebalance and an abort. A task reads its checkpoint,
// replays each changelog from where its local store stands to the log's end, and fetches
// its inputs from the checkpoint. [Recovery.Reads] gives the order of the requests and the
// reason for it. The checkpoints are the truth, since a group's offsets expire. Those only
// mirror them, for tools that show lag, for the watermarks of idle partitions, and for an
// operator who wants to skip a record.
//
// # Ownership
//
// The group is cooperative. Package assign gives a task that moves to nobody until its
// owner has committed and stopped it, and the group waits for that. The broker checks
// membership and not ownership, so the instance counts an epoch of its own, which changes
// whenever it has missed a generation. Tasks of an earlier epoch may have been another's
// meanwhile: they commit nothing, and recover afresh.
//
// While the members' plans are of different versions of the manifest, nobody gets a task. In a
// new version a task takes its place in each input from the last task that read it.
//
// # Invariants
//
//  1. Outputs, changelogs and checkpoints are committed together or not at all.
//  2. The disk is never ahead of the changelog, so a crash needs no wipe.
//  3. No purge is ahead of a committed checkpoint.
//  4. Work is committed only in the epoch in which its task was started.
//  5. No task is started or stopped while a transaction is under way.
//  6. No two versions of the manifest run at once.
//
// franz-go's GroupTransactSession would do steps 3 to 5, but it aborts at every revocation
// and rewinds every partition, and so would stall the tasks that stay.
package protocol
