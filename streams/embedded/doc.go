// Package embedded runs a Kafka broker and a Schema Registry inside the
// process, for demos and for tests that should need nothing but Go.
//
// They are franz-go's kfake and srfake. They speak the real protocols on
// loopback, transactions and consumer groups included, so any client can
// connect. They keep everything in memory, or in Config.Dir. Nothing is ever
// compacted or expired: test what depends on the log cleaner against real Kafka.
package embedded
