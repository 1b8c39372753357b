package embedded

import (
	"math"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// largestFetch is well within the 100 MiB that a client reads by default.
const largestFetch = 48 << 20

// limitFetchesByPartition takes away a fetch's limit on the whole response. When kfake meets
// that, it leaves out the last partition's list of aborted transactions, and a reader takes
// their records for committed. It has no such fault at a partition's own limit.
func limitFetchesByPartition(broker *kfake.Cluster) {
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch := request.(*kmsg.FetchRequest)
		var partitions int32
		for _, topic := range fetch.Topics {
			partitions += int32(len(topic.Partitions))
		}
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				p.PartitionMaxBytes = min(p.PartitionMaxBytes, fetch.MaxBytes, largestFetch/partitions)
			}
		}
		fetch.MaxBytes = math.MaxInt32
		return nil, nil, false // the broker goes on with the changed request, and this stays in place
	})
}
