// Package avro reads and writes Avro in Schema Registry framing: a zero byte, a
// 4-byte schema id, and the Avro binary encoding.
//
// [Of] serves structs and primitives, and [Generic] serves goavro's generic
// records. Either has one schema. It writes with that schema, and resolves to
// it whatever older or newer schema a record was written with.
package avro
