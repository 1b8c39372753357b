// Package avroconv converts values in Avro's binary encoding: to and from scalars, to JSON,
// and from each version of a schema to one that stands for them all. It takes only bytes that
// have passed [avrowire.Type.Check].
package avroconv
