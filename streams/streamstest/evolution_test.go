package streamstest_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/embedded"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

type oldChild struct{ Parent string }

type newChild struct {
	Parent string
	Weight int
}

// families is a release that knows its children as a C.
func families[C any](t *testing.T, parent func(C) string) *topology.Topology {
	b := topology.New()
	children := ktable.From(b, operatortest.JSON[C]("children"))
	grouped := ktable.GroupBy(children, "by-parent", serde.String(), func(_ string, c C) (string, bool) { return parent(c), true })
	ktable.To(ktable.Collect(grouped, "lists"), operatortest.JSON[[]C]("families"))
	return operatortest.Build(t, b)
}

func TestAFieldOfANewerSchemaIsThereAfterTheUpgradeAsInAnApp(t *testing.T) {
	releases := []struct {
		topology           *topology.Topology
		key, child, family string
	}{
		{
			families(t, func(c oldChild) string { return c.Parent }),
			"a", `{"Parent":"p","Weight":10}`, `[{"Parent":"p"}]`,
		},
		{
			families(t, func(c newChild) string { return c.Parent }),
			"b", `{"Parent":"p","Weight":20}`, `[{"Parent":"p","Weight":10},{"Parent":"p","Weight":20}]`,
		},
	}

	t.Run("driver", func(t *testing.T) {
		d, err := streamstest.New(releases[0].topology, streamstest.Config{})
		operatortest.Must(t, err)
		defer d.Close()
		for _, r := range releases {
			operatortest.Must(t, d.Restart(r.topology))
			d.SendBytes("children", 0, []byte(r.key), []byte(r.child))
			operatortest.WantWrites(t, d, operatortest.Strings("families"), "p="+r.family)
		}
	})

	t.Run("app", func(t *testing.T) {
		cluster, err := embedded.Start(embedded.Config{})
		operatortest.Must(t, err)
		defer cluster.Close()
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
		operatortest.Must(t, err)
		defer client.Close()
		_, err = kadm.NewClient(client).CreateTopics(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "children", "families")
		operatortest.Must(t, err)
		client.AddConsumeTopics("families")
		config := streams.Config{AppID: "app", Brokers: cluster.Brokers(), StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
		for _, r := range releases {
			operatortest.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "children", Key: []byte(r.key), Value: []byte(r.child)}).FirstErr())
			app, err := streams.New(r.topology, config)
			operatortest.Must(t, err)
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			stopped := make(chan error)
			go func() {
				err := app.Run(ctx)
				stop()
				stopped <- err
			}()
			var got []string
			for len(got) == 0 && ctx.Err() == nil {
				client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
			}
			stop()
			operatortest.Must(t, <-stopped)
			operatortest.WantEqual(t, got, []string{r.family})
		}
	})
}
