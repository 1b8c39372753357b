package kafka

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This needs the race detector, as CI has it.
func TestClientsThatShareOptionsCanBeMadeAtOnce(t *testing.T) {
	shared := kgo.ProducerBatchCompression(kgo.Lz4Compression(), kgo.NoCompression())
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			client, err := offlineClient(shared)
			if err != nil {
				t.Error(err)
				return
			}
			client.Close()
		})
	}
	all.Wait()
}
