package schemaregistry

import "github.com/weirstreams/weir/serde"

// A SubjectStrategy names the subject of a serde's schema. Record is the full name
// of an Avro record or a Protobuf message, or a JSON Schema's title. It is empty if
// the schema has none, and a strategy that needs it then returns "".
type SubjectStrategy func(to serde.Binding, record string) string

// TopicName gives "<topic>-key" or "<topic>-value". It is the default.
func TopicName(to serde.Binding, _ string) string {
	if to.Key {
		return to.Topic + "-key"
	}
	return to.Topic + "-value"
}

// RecordName gives the record's name, whatever the topic.
func RecordName(_ serde.Binding, record string) string { return record }

// TopicRecordName gives "<topic>-<record>".
func TopicRecordName(to serde.Binding, record string) string {
	if record == "" {
		return ""
	}
	return to.Topic + "-" + record
}

// A Reference is a schema that another one uses, and that has a subject of its own.
// It is looked up there, or registered, before the one that uses it.
type Reference struct {
	// Name is what the other schema calls it: an Avro type's full name, or the
	// target of a JSON Schema's "$ref".
	Name string

	Subject string

	// Schema is its text. With that, a serde needs no registry until it writes.
	Schema string

	// References are those that it uses in its turn.
	References []Reference
}
