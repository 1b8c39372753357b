package display

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestATimeAfter2262IsShownAndComparedAsItWasWritten(t *testing.T) {
	asRead := func(year int) time.Time { // by the client, in which it overflows
		return time.Unix(0, time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()*int64(time.Millisecond))
	}
	var table Table
	table.Add(&kgo.Record{Key: []byte("k"), Partition: 0, Timestamp: asRead(9999)})
	table.Add(&kgo.Record{Key: []byte("k"), Partition: 1, Timestamp: asRead(2026)})
	line, err := Layout{Meta: true, KeyFormat: "string"}.Append(nil, table.last["k"])
	if !strings.Contains(string(line), `"time":"9999-01-01T00:00:00Z"`) || err != nil {
		t.Errorf("got %s, %v", line, err)
	}
}
