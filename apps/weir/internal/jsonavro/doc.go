// Package jsonavro writes plain JSON as Avro, and infers a schema for it. It is the
// inverse of avroconv's AppendJSON.
package jsonavro
