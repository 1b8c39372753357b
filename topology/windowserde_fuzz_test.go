package topology_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
)

func FuzzAWindowedKeyThatIsReadIsWrittenTheSame(f *testing.F) {
	f.Add([]byte("key\x00\x00\x01\x8b\xcf\xe5\x68\x0a\x00\x00\x01\x8b\xcf\xe5\x68\x00"))
	f.Add([]byte("short"))
	f.Add([]byte("key\x7f\xff\xff\xff\xff\xff\xff\xfe")) // its end is past the last time
	f.Fuzz(func(t *testing.T, written []byte) {
		for _, windows := range []topology.Windows{topology.Tumbling(time.Minute), topology.Sessions(time.Minute)} {
			s := topology.WindowedSerde(serde.String(), windows)
			key, err := s.Decode(written)
			if err != nil {
				continue
			}
			if again, err := s.Append(nil, key); err != nil || !bytes.Equal(again, written) {
				t.Fatalf("%q is read as %v, and written as %q, %v", written, key, again, err)
			}
			canonical := s.(serde.Canonical[topology.Windowed[string]])
			id, _ := canonical.AppendCanonical(nil, key)
			if again, err := canonical.DecodeCanonical(id); err != nil || again != key {
				t.Fatalf("%v comes back from a store as %v, %v", key, again, err)
			}
		}
	})
}
