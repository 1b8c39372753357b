package admin

import (
	"encoding/binary"
	"reflect"
	"testing"
)

func TestAnAssignmentIsReadWholeOrNotAtAll(t *testing.T) {
	assigned := map[string][]int32{"a": {1}, "b": {0}, "c": {1}}
	want := map[string][]string{"0": {"b"}, "1": {"a", "c"}}
	for _, numbers := range [][]int32{
		{7, 7, 3, 1, 1, 0, 0, 1, 1},
		{11, 11, 3, 1, 1, 0, 0, 0, 0, 1, 1, 0},
	} {
		data, _ := binary.Append(nil, binary.BigEndian, numbers)
		if got := subtopologies(assigned, data); !reflect.DeepEqual(got, want) {
			t.Errorf("version %d gives %v", numbers[0], got)
		}
		for size := range data {
			if got := subtopologies(assigned, data[:size]); got != nil {
				t.Errorf("%d bytes of version %d give %v", size, numbers[0], got)
			}
		}
		if got := subtopologies(map[string][]int32{"a": {0}, "b": {0}, "c": {1}}, data); got != nil {
			t.Errorf("tasks of other partitions give %v", got)
		}
	}
}
