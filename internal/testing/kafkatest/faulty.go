package kafkatest

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Faulty is a fake cluster that a test can make behave as other clusters do.
type Faulty struct {
	*Cluster
	Broker *kfake.Cluster
}

// NewFaulty returns one of the test's own.
func NewFaulty(t testing.TB) *Faulty {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	t.Cleanup(broker.Close)
	return &Faulty{connect(t, broker.ListenAddrs(), startRegistry(t)), broker}
}

// RefuseSettings has the broker create no topic with any of some settings.
func (o *Faulty) RefuseSettings(names ...string) {
	o.Broker.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1,
		When: func(request kmsg.Request) bool {
			create, _ := request.(*kmsg.CreateTopicsRequest)
			return slices.ContainsFunc(create.Topics, func(topic kmsg.CreateTopicsRequestTopic) bool {
				return slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return slices.Contains(names, c.Name) })
			})
		},
	})
}

// ForgetTopics has the broker answer some questions about a topic as one in ZooKeeper mode
// does that has just started: with no brokers and no topics. It returns how many are left.
func (o *Faulty) ForgetTopics(topic string, answers int32) *atomic.Int32 {
	var left atomic.Int32
	left.Store(answers)
	o.Broker.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		o.Broker.KeepControl()
		asked, _ := request.(*kmsg.MetadataRequest)
		about := slices.ContainsFunc(asked.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic != nil && *t.Topic == topic })
		if !about || left.Load() == 0 {
			return nil, nil, false
		}
		left.Add(-1)
		response := kmsg.NewPtrMetadataResponse()
		response.Version = asked.Version
		for _, topic := range asked.Topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code})
		}
		return response, nil, true
	})
	return &left
}

// ReadRemotely makes the start of a topic take some time to read. Tiered storage on
// Kafka 3.7 answers with nothing if that outlasts the fetch's wait.
func (o *Faulty) ReadRemotely(topic string, taking time.Duration) {
	id := o.Broker.TopicInfo(topic).TopicID
	o.Broker.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch, _ := request.(*kmsg.FetchRequest)
		fetch.SessionID, fetch.SessionEpoch = 0, -1 // so that every request lists its partitions
		for _, asked := range fetch.Topics {
			for i, p := range asked.Partitions {
				if asked.TopicID == id && p.FetchOffset == 0 && int64(fetch.MaxWaitMillis) < taking.Milliseconds() {
					asked.Partitions[i].FetchOffset = o.Broker.PartitionInfo(topic, p.Partition).HighWatermark
				}
			}
		}
		return nil, nil, false
	})
}

// FailFetches has the broker answer some fetches of a topic with an error.
func (o *Faulty) FailFetches(topic string, failure *kerr.Error, answers int) {
	o.Broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: failure, Count: answers})
}

// WrapConns has a client use what wrap makes of each of its connections.
func WrapConns(wrap func(net.Conn) net.Conn) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	})
}
