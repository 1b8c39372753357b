// Package postgres copies PostgreSQL tables to Kafka topics with a [Source], and a topic
// to a table with a [Sink]. Both deliver each change once, whatever crashes.
// docs/databases.md says where that ends.
package postgres
