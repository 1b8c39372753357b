//go:build integration

package postgres_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/testing/dbtest"
)

func TestKafkaASinksTopicMayGetItsIDInABrokerUpgrade(t *testing.T) {
	t.Parallel()
	a := newSinkAudit(t, dbtest.NewPostgres(t), 2)
	withoutIDs := []kgo.Opt{kgo.MaxVersions(kversion.V2_7_0())}
	for i, options := range [][]kgo.Opt{withoutIDs, nil, withoutIDs} {
		a.config.ClientOptions = options
		a.publish(0, 10, i)
		a.start().drain().stop()
	}
	if writes := a.count("writes"); writes != 30 {
		t.Errorf("30 records took %d writes", writes)
	}

	a.config.ClientOptions = nil
	a.kafka.DeleteTopic(t, a.options.Topic)
	a.kafka.CreateTopic(t, a.options.Topic, 2)
	_ = a.start().failure("was replaced")
}
