// Package protobuf reads and writes Protocol Buffers in Schema Registry framing: a
// zero byte, a 4-byte schema id, the message's indexes in its file, and the message.
//
// [Of] serves generated types, and [Dynamic] those known only by their descriptor.
package protobuf
