// Package postgres copies PostgreSQL tables to Kafka topics with a [Source], and a topic
// to a table with a [Sink]. Both deliver each change once, whatever crashes, and keep
// the copy equal to its original or say that it is not.
//
// # How a source works
//
// A session runs from one checkpoint that was read until a connection fails. One goroutine
// owns its producer, its checkpoint and its tables. The replication stream and the tables'
// background jobs (prepare, load, reload, poll) hand it records, and it moves the checkpoint in
// the same step as it sends them. Each Kafka transaction ends with the checkpoint, and the slot
// is confirmed only up to a checkpoint that has committed.
//
// A table's changes wait in the slot while it is loaded, and the stream is then rewound for
// them. Interleaving the two would keep less log, but takes a snapshot for each chunk and an
// ordering of every changed key; and parking a table needs the rewind in any case.
//
// # What the log does not tell
//
// One mechanism, the reload, fixes a topic whatever has happened to it or to its table. The
// rest is noticing that one is due, and storing that before anything which it covers is passed:
//
//  1. The checkpoint keeps each table's shape, and every check compares it with the catalog.
//  2. The catalog shows only the present. What came and went between two checks left no
//     trace unless it was written to, and then the stream describes columns or a partition
//     that the shape lacks.
//  3. A slot that is lost or moved, or a log with another history, is found as a session starts.
//  4. A polled table has no stream, and is compared whenever the server counts new writes to it.
//  5. Each check also holds the topic's offsets against what the source has sent.
//
// Event triggers would name each statement, but they take a superuser and run inside the users' DDL.
package postgres
