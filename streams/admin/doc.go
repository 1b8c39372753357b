// Package admin looks at stream apps from outside, through Kafka alone.
//
// [Client.Audit] finds what loses records in a weir, Kafka Streams or goka app or a connector, and
// [Client.Describe] gives an app's topology, members and lag. Neither writes anything.
// [Client.Fix] fixes a topic's settings, [Client.Replay] gives a weir app its dead letters
// again, and [Client.Reset] has one start over.
//
// Later releases may add fields to the structs, and values to the string types.
package admin
