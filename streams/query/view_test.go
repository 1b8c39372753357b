package query_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
)

func (f *fixture) viewConfig() query.ViewConfig {
	return query.ViewConfig{Brokers: f.Brokers, Logger: f.config.Logger, StartTimeout: time.Minute}
}

func TestKafkaAViewHasTheWholeTopicAndFollowsIt(t *testing.T) {
	f := setup(t)
	in, config := textInput(f, "in", 3), f.viewConfig()
	config.StateDir = t.TempDir()
	in.send("1", "b", "a", "gone")
	in.remove("gone")
	producer, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...), kgo.TransactionalID(f.Prefix+"aborting"))
	f.check(err)
	defer producer.Close()
	f.check(producer.BeginTransaction())
	f.check(producer.ProduceSync(t.Context(), in.record("aborted", "1")).FirstErr())
	f.check(producer.EndTransaction(t.Context(), kgo.TryAbort))

	view, err := query.OpenView(t.Context(), in.Topic, config)
	f.check(err)
	rows, err := collect(view.All(t.Context()))
	wantEqual(t, "at once", fmt.Sprint(rows, err), "[{a 1} {b 1}] <nil>")
	in.send("2", "a")
	reaches(f, view.Table, "a", "2")
	f.check(view.Close())
	_, _, err = view.Get(t.Context(), "a")
	wantError(t, err, "the view is closed")

	in.remove("b")
	view, err = query.OpenView(t.Context(), in.Topic, config)
	f.check(err)
	defer view.Close()
	rows, err = collect(view.All(t.Context()))
	wantEqual(t, "from its disk", fmt.Sprint(rows, err), "[{a 2}] <nil>")

	_, err = f.Admin.UpdatePartitions(t.Context(), 4, in.Name())
	f.check(err)
	kafkatest.Eventually(t, "the new partition serves", func() bool {
		metadata, err := f.Admin.Metadata(t.Context(), in.Name())
		return err == nil && len(metadata.Topics[in.Name()].Partitions) == 4
	})
	in.placedBy(func([]byte, int) int { return 3 }).send("3", "newcomer")
	reaches(f, view.Table, "newcomer", "3")
	wantEqual(t, "an older key", shown(f, view.Table, "a"), "2")
}

func TestKafkaAViewSaysWhyItCannotLoad(t *testing.T) {
	f := setup(t)
	in, config := textInput(f, "in", 1), f.viewConfig()
	numbers := topology.NewTopic(in.Name(), serde.Int64(), serde.String())
	view, err := query.OpenView(t.Context(), numbers, config)
	f.check(err)
	defer view.Close()
	in.send("v", "no number", "12345678")
	kafkatest.Eventually(t, "the view fails", func() bool {
		_, _, err = view.Get(t.Context(), 1)
		return err != nil && !errors.Is(err, query.ErrRetry)
	})
	wantError(t, err, "offset 0", "ViewConfig.SkipUndecodable")
	_, err = query.OpenView(t.Context(), numbers, config)
	wantError(t, err, "offset 0", "ViewConfig.SkipUndecodable")

	config.SkipUndecodable = true
	lenient, err := query.OpenView(t.Context(), numbers, config)
	f.check(err)
	defer lenient.Close()
	fills(f, lenient.Table, 1)

	config.StartTimeout = 2 * time.Second
	kafkatest.Eventually(t, "Kafka answers in time", func() bool {
		_, err = query.OpenView(t.Context(), topology.NewTopic(f.Prefix+"missing", serde.String(), serde.String()), config)
		return !strings.Contains(fmt.Sprint(err), "cannot reach Kafka")
	})
	wantError(t, err, "missing", "does not exist")
	_, err = query.OpenView(t.Context(), topology.NewTopic[string, string]("t", nil, nil), query.ViewConfig{})
	wantError(t, err, "key serde is nil", "ViewConfig.Brokers")
}
