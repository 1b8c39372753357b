package meta

import (
	"bytes"
	"testing"
)

func FuzzAnEntryIsRefusedOrKept(f *testing.F) {
	f.Add([]byte(`{"format":1,"checkpoint":{"offsets":{"a":7},"rows":{"a":2},"clocks":{"w":-1},"commits":3,"keyHeaders":{"a":"AAAAAAc="}}}`))
	f.Add([]byte(`{"format":1,"horizon":{"id":"H","changelog":"c","offsets":{"0":9}}}`))
	f.Add([]byte(`{"format":1,"manifest":{"revision":1,"id":"M","definitions":[{"kind":"store","name":"s","from":"Table(topic a)","inputs":["a"]}],` +
		`"inputs":["a"],"topics":{"a":{"id":"00","partitions":2}}}}`))
	f.Add([]byte(`{"format":2,"checkpoint":[]}`))
	f.Add([]byte(`{"format":1,"checkpoint":{}}`))
	rewrite := func(value []byte) (written [][]byte, err error) {
		c, err := latestRecords{"task/a/0": {Key: []byte("task/a/0"), Value: value}}.onTopOf(Contents{}, 1)
		if c.Manifest != nil {
			written = append(written, c.Manifest.Record("meta").Value)
		}
		for _, h := range c.RetentionGaps {
			written = append(written, h.Record("meta").Value)
		}
		for key, checkpoint := range c.Checkpoints {
			written = append(written, CheckpointRecord("meta", key, &checkpoint).Value)
		}
		return written, err
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		first, err := rewrite(value)
		if err != nil && len(first) == 0 {
			return
		} else if err != nil || len(first) != 1 {
			t.Fatalf("it gives %q and %v", first, err)
		}
		if second, err := rewrite(first[0]); err != nil || !bytes.Equal(first[0], second[0]) {
			t.Fatalf("%s came back as %s, %v", first[0], second, err)
		}
	})
}
