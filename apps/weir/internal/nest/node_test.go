package nest

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/record"
)

const storedFamily = "\x01\x00\x02{}\x02\x01\x00\x017\x00\x00"

func TestStoredNodeKeepsItsFormat(t *testing.T) {
	family := node{record.Row{Body: []byte("{}")}, [][]node{{{Row: record.Row{Body: []byte("7")}}}, {}}}

	stored, _ := nodeSerde{}.Append(nil, family)
	back, err := nodeSerde{}.Decode([]byte(storedFamily))

	if string(stored) != storedFamily || err != nil || !reflect.DeepEqual(back, family) {
		t.Errorf("it is stored as %q, and comes back as %v, %v", stored, back, err)
	}
}

func TestDamagedOrNewerNodeIsRefused(t *testing.T) {
	for size := range len(storedFamily) {
		if _, err := (nodeSerde{}).Decode([]byte(storedFamily[:size])); err == nil {
			t.Errorf("its first %d bytes pass", size)
		}
	}
	if _, err := (nodeSerde{}).Decode([]byte("\x02")); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
