//go:build integration && unix

package clickhouse_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// An insert from before the upgrade is repeated after it, and must have the same token.
func TestKafkaTheTopicMayGetItsIDInABrokerUpgrade(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.db.Exec("CREATE TABLE t (id Int64) ENGINE = MergeTree ORDER BY id" + remembers)
	s.config.ClientOptions = []kgo.Opt{kgo.MaxVersions(kversion.V2_7_0())}
	s.produceIDs(0, 100)
	s.strand("INSERT INTO `", s.own).arrive()

	s.config.ClientOptions = nil
	s.produceIDs(100, 200)
	s.start().catchUp().stop()
	s.wantIDs(200)
}
