// Package postgres copies PostgreSQL tables to Kafka topics with a [Source], and a topic
// to a table with a [Sink]. Both deliver each change once, whatever crashes.
// docs/databases.md says where that ends.
//
// # How a source works
//
// A session runs from one checkpoint that was read until a connection fails. One goroutine
// owns its producer, its checkpoint and its tables. The replication stream and the tables'
// background jobs (prepare, load, poll) hand it records, and it moves the checkpoint in the
// same step as it sends them. Each Kafka transaction ends with the checkpoint, and the slot
// is confirmed only up to a checkpoint that has committed.
//
// A table's changes wait in the slot while it is loaded, and the stream is then rewound for
// them. Interleaving the two would keep less log, but takes a snapshot for each chunk and an
// ordering of every changed key; and parking a table needs the rewind in any case.
package postgres
