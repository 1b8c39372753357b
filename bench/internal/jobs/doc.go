// Package jobs generates, loads and checks benchmark jobs over the clicks of
// users. It shares no code with the engine or the serdes that it checks.
//
// [Windows] counts the topic <prefix>clicks by user and minute into <prefix>counts.
// [Join] joins it to the table <prefix>users into <prefix>visits.
//
// [RekeyedWindows] and [RekeyedJoin] do the same with clicks whose keys are "user/session",
// so that a user's clicks are in every partition and must be repartitioned. In [RegroupedJoin]
// the users' keys are "user/profile" as well, and the table is regrouped by user.
//
// Keys are UTF-8 strings and values are Avro in registry framing, the most common
// pairing on Kafka. Counts are in Kafka Streams' own formats for a windowed key and
// a long. Package program has the jobs in weir, and bench/peer/Jobs.java has those
// that Kafka Streams can get right.
package jobs
