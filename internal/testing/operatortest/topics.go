package operatortest

import (
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

// Strings returns a topic whose keys and values are strings.
func Strings(name string, opts ...topology.TopicOption) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String(), opts...)
}

// Numbers returns a topic with a number for each string.
func Numbers(name string) topology.Topic[string, int64] {
	return topology.NewTopic(name, serde.String(), serde.Int64())
}

// JSON returns a topic with a JSON value for each string.
func JSON[V any](name string) topology.Topic[string, V] {
	return topology.NewTopic(name, serde.String(), serde.JSON[V]())
}

// ByValue picks a record's value as its key, and none for the empty value.
func ByValue[K any](_ K, value string) (string, bool) { return value, value != "" }

// Concat joins two strings with a plus sign.
func Concat(_, left, right string) (string, error) { return left + "+" + right, nil }
