// Package schemaregistry connects the Avro, Protobuf and JSON Schema serdes to a
// Schema Registry, and says under which subjects their schemas go.
package schemaregistry
