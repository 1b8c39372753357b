//go:build integration

package postgres

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaSourceDoesWithoutTheSettingsThatAClusterRefuses(t *testing.T) {
	t.Parallel()
	r, odd := newSourceRig(t), kafkatest.NewFaulty(t)
	odd.RefuseSettings("segment.bytes", "delete.retention.ms", "max.message.bytes")
	r.kafka, r.config.Brokers = odd.Cluster, odd.Brokers
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)", "INSERT INTO t VALUES (1)")
	s := r.follow("t")
	s.delivered("t", 1)
	r.drain(s, "t", "2")
	r.wantOnce("t")
}

func TestKafkaASourcesTopicMayGetItsIDInABrokerUpgrade(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)")
	withoutIDs := []kgo.Opt{kgo.MaxVersions(kversion.V2_7_0())}
	for i, options := range [][]kgo.Opt{withoutIDs, nil, withoutIDs} {
		r.config.ClientOptions = options
		r.Exec("INSERT INTO t VALUES (" + strconv.Itoa(i) + ")")
		s := r.follow("t")
		s.until("t has a row more, or is parked", func() bool { return s.table("t").Rows > 0 || s.table("t").Error != "" })
		s.stop()
		r.wantOnce("t")
	}

	// It has learnt the id, and so tells the next topic from this one.
	r.config.ClientOptions = nil
	r.kafka.DeleteTopic(t, "t")
	r.follow("t").delivered("t", 3)
	r.wantOnce("t")
}
