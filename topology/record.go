package topology

import "time"

// A Record is a key and a value with all that Kafka keeps beside them.
type Record[K, V any] struct {
	Key   K
	Value V

	// NullKey and NullValue say that Key or Value is absent, and so is its
	// type's zero value. In a table's topic, a null value deletes its key.
	NullKey, NullValue bool

	// Time is the event time. Kafka keeps whole milliseconds.
	Time time.Time

	Headers []Header
}

// A Header is a Kafka record header. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// A Pair is a key and its value, and no more.
type Pair[K, V any] struct {
	Key   K
	Value V
}
