// Package serde turns keys and values into the bytes of Kafka records and back.
//
// [String], [Bytes] and the numbers write what Java's serdes of the same types
// write, so topics can be shared with Java programs. [JSON] serves any Go type.
// The subpackages avro, protobuf and jsonschema work with a Schema Registry. For
// another format, implement [Serde], or give [FromCodec] a codec.
package serde
