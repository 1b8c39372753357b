// Package jobs generates, loads and checks two benchmark jobs over clicks that are
// keyed by user. It shares no code with the engine or the serdes that it checks.
//
// [Windows] counts the topic <prefix>clicks by user and minute into <prefix>counts.
// [Join] joins it to the table <prefix>users into <prefix>visits.
//
// Keys are UTF-8 strings and values are Avro in registry framing, the most common
// pairing on Kafka. Counts are in Kafka Streams' own formats for a windowed key and
// a long. Package program has the jobs in weir, and bench/peer/Jobs.java has them
// in Kafka Streams.
package jobs
