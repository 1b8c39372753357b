// Package task runs tasks. A task is one partition of one sub-topology: records go in,
// and [Work] to commit comes out. It has no clock or network, and knows none of the
// user's types.
//
// It has two faces. Its driver, which is the Kafka runtime, the simulation or the test
// driver, sees a [Task]. Its operators see a [Context], which [Sub.Wire] is given once
// to attach them to.
//
// # A record, from Feed to Seal
//
//  1. [Task.Feed] queues fetched records on their input. A repartition topic's records
//     are envelopes, each of many [Row] values.
//  2. [Task.Run] first fires each [Timer] that is due. Then a timeline picks the input
//     whose next record is earliest, and hands that to the step that [Inputs.OnRecord]
//     or [Inputs.OnRow] has set.
//  3. The steps run one within another. They write to their stores' open layers, and
//     through a [Sink] or a [Shuffle] to the buffer of [Outputs]. A table that has a
//     store commonly only writes the row, and marks its key dirty.
//  4. If a step fails and Config.OnFailure goes on, [Undo] takes back all that the record did,
//     and [Failures] counts it or writes its dead letter. Any other error ends the task.
//  5. [Task.Seal] has each [Flusher] pass on its dirty keys, as package operator/table
//     explains, and each [Buffered] step save what it still holds. It then drains the
//     outputs, seals the stores, and returns both with a [Checkpoint] of the positions.
//
// The driver commits that Work in one transaction, and may go on feeding meanwhile.
// Nothing that a task does is visible before then. After an abort the driver drops the
// task, and makes another from the last checkpoint.
//
// [Task.BeginReplay] has Run also take the inputs' dead letters again; replay.go says how.
//
// # A change
//
// After a release, or once an input's keys have moved, a task also has its part of a [Change] to do.
// Run takes turns between that and the inputs, and both keep to the same budget and backpressure.
//
//   - A [Scan] walks a store a piece at a time, and a [Backfill] reads an input again behind the
//     task's own position. Their places are in the checkpoint, so they commit with what they wrote.
//   - Old and new records pass through the same stateless steps. Each has an [Audience], so
//     that a step which is being filled gets every record once and the others get none twice.
//   - A [Publisher] compares a rebuilt table with its output, and writes only the difference.
//   - [Stages] order that work across tasks: none begins a stage until all have committed the last.
//
// A [PlacementCheck] is what finds a moved key, before its record has had any effect.
//
// # Watermarks
//
//  1. Each record of an input gets an [Instant]: the latest timestamp read from its
//     partition so far. Instants never go back, so a record is behind its instant only if
//     it was out of order in its own partition.
//  2. What a task writes to a repartition carries its instant, and each commit ends with a
//     watermark, in the same transaction. The reader keeps a queue, or channel, for each upstream
//     timeline, and merges their rows by instant.
//  3. A task's inputs that meet form a timeline. It takes their records in the order of
//     their instants, and stands at the least instant that may still come. It stops at each
//     instant at which a timer falls due. So a task does what one thread would do with all
//     partitions sorted together, whatever the backlog, the commit points and the crashes.
//  4. A step's [Watermark] is its timeline's time, less what the steps before it may hold
//     back. That is a function of the time alone, so a hold needs no message of its own.
//  5. Only an input partition can be idle. It then follows the others of its
//     [WatermarkGroup], as an [IdleWatch] directs, so all downstream simply take the least.
//  6. A stream that looks up a table also waits at a [Barrier], until the table has all
//     that was written before the record was, and its other partitions are [Checked] as far.
//
// The alternative was to take rows as they come and pause the tasks that run ahead. That
// serves windows and joins, but not the steps whose results depend on order, and pausing
// across instances can deadlock with a join that waits for its table.
package task
