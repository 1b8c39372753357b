package replay

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/engine"
)

// ApplyGlobal is GlobalCopy.Apply for a fetch, which has at least one record. The copy's
// store gets the fingerprint of the last.
func ApplyGlobal(c *engine.GlobalCopy, p kgo.FetchPartition) (map[engine.Drop]engine.Tally, error) {
	records := make([]engine.Record, len(p.Records))
	for i, r := range p.Records {
		records[i] = engine.Record{Key: r.Key, Value: r.Value, Time: engine.Timestamp(r.Timestamp), Offset: r.Offset, Control: r.Attrs.IsControl()}
	}
	last := ParseFingerprints(c.Rows().Fingerprint())
	last[p.Partition] = FingerprintOf(p.Records[len(p.Records)-1])
	c.Rows().SetFingerprint(last.String())
	return c.Apply(p.Partition, records)
}
