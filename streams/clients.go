package streams

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

func (c *Config) clients() kafka.ClientConfig {
	return kafka.ClientConfig{AppID: c.AppID, Brokers: c.Brokers, ClientOptions: c.ClientOptions}
}

func (c *Config) clientOptions(forced ...kgo.Opt) []kgo.Opt { return c.clients().Options(forced...) }

// readOptions are clientOptions for a client that fetches. They bound what a
// batch may unpack to, but leave room for any that the app itself may write.
func (in *instance) readOptions(forced ...kgo.Opt) []kgo.Opt {
	const largestInput = 64 << 20
	defaults := []kgo.Opt{
		kgo.MaxDecompressBatchBytes(max(largestInput, in.largestBatch())),
		kgo.BrokerMaxReadBytes(in.largestRequest()),
	}
	return append(defaults, in.config.clientOptions(forced...)...)
}

// The sizes that a client can deal with.
const (
	usualRequest    = 100 << 20
	hugeRequest     = 1 << 30
	requestOverhead = 64 << 10
)

// batchLimit returns the size of the largest batch for a topic that the app writes.
func (in *instance) batchLimit(topic string) int {
	if to, ok := in.route(topic); ok {
		return max(to.Limit, 512)
	}
	return min(max(in.topics.Limits[topic], 512), hugeRequest-requestOverhead)
}

func (in *instance) largestBatch() (size int) {
	for topic := range in.topics.Limits {
		size = max(size, in.batchLimit(topic))
	}
	return size
}

func (in *instance) largestRequest() int32 {
	return int32(max(usualRequest, in.largestBatch()+requestOverhead))
}
