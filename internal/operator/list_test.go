package operator

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/weirstreams/weir/serde"
)

func FuzzListSerde(f *testing.F) {
	lists := ListSerde[[]string]{ListSerde[string]{serde.String()}}
	want := [][]string{{"a", ""}, nil, {""}}
	whole, err := lists.Append(nil, want)
	if got, _ := lists.Decode(whole); err != nil || !reflect.DeepEqual(got, want) {
		f.Fatalf("%q came back as %q, %v", want, got, err)
	}
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		first, err := lists.Decode(src)
		if err != nil {
			return
		}
		encoded, _ := lists.Append(nil, first)
		if second, err := lists.Decode(encoded); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%q came back as %q, %v", first, second, err)
		}
	})
}

// needsTopic writes the topic that it was bound to, in place of any value.
type needsTopic struct {
	serde.Serde[string]
	topic string
}

func (s needsTopic) Bind(to serde.Binding) serde.Serde[string] { return needsTopic{s.Serde, to.Topic} }

func (s needsTopic) Append(dst []byte, _ string) ([]byte, error) { return append(dst, s.topic...), nil }

func TestListBindsItsItemsSerde(t *testing.T) {
	lists := Bind(ListSerde[string]{needsTopic{Serde: serde.String()}}, serde.Binding{Topic: "t"})
	encoded, _ := lists.Append(nil, []string{"", ""})
	if got, err := lists.Decode(encoded); fmt.Sprint(got, err) != "[t t] <nil>" {
		t.Fatalf("got %q, %v; want each item to be its topic", got, err)
	}
}
