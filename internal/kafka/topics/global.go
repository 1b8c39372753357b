package topics

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/task"
)

// ApplyGlobal is GlobalCopy.Apply for a fetch, which has at least one record. The copy's
// store gets the fingerprint of the last.
func ApplyGlobal(c *task.GlobalCopy, p kgo.FetchPartition) (map[task.Drop]task.Tally, error) {
	records := make([]task.Record, len(p.Records))
	for i, r := range p.Records {
		records[i] = task.Record{Key: r.Key, Value: r.Value, Time: task.Timestamp(r.Timestamp), Offset: r.Offset, Control: r.Attrs.IsControl()}
	}
	last := kafka.ParseFingerprints(c.Rows().Fingerprint())
	last[p.Partition] = kafka.FingerprintOf(p.Records[len(p.Records)-1])
	c.Rows().SetFingerprint(last.String())
	return c.Apply(p.Partition, records)
}
