// Package jsonschema reads and writes JSON in Schema Registry framing: a zero byte,
// the 4-byte id of a JSON Schema, and one JSON value. For JSON with no registry, use
// [serde.JSON].
package jsonschema
