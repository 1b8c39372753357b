// Package admin looks at stream apps from outside, through Kafka alone.
//
// [Client.Audit] finds what loses records in a weir, Kafka Streams or goka app, and
// [Client.Describe] gives an app's topology, members and lag. Neither writes anything.
// [Client.Fix] fixes a topic's settings, and [Client.Reset] has a weir app start over.
//
// Later releases may add fields to the structs, and values to the string types.
package admin
