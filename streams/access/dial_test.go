package access_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/access"
)

func TestDialGivesAClientThatIsLetInOrNamesTheFix(t *testing.T) {
	authority := kafkatest.NewAuthority(t, "ca")
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(authority.Issue(t, "broker").ServerConfig()), kfake.SeedTopics(1, "in"))
	check(t, err)
	t.Cleanup(broker.Close)

	var s access.Settings
	_, err = s.Dial(t.Context())
	wantError(t, err, "Brokers is empty")
	s.Brokers = broker.ListenAddrs()
	_, err = s.Dial(t.Context())
	wantError(t, err, s.Brokers[0], "needs TLS")

	s.TLS = &access.TLS{CA: access.Text(authority.PEM())}
	client, err := s.Dial(t.Context(), kgo.DefaultProduceTopic("in"))
	check(t, err)
	defer client.Close()
	check(t, client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
}
