package streams_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/streams/query"
)

// A partition that joins late, at the start or after its leader has moved, waits for the fetch in flight.
func TestOnlyACopyOfATieredTopicLetsItsFetchesWaitLong(t *testing.T) {
	for name, tiered := range map[string]bool{"ordinary": false, "tiered": true} {
		t.Run(name, func(t *testing.T) {
			f, broker := setupOdd(t)
			f.CreateTopic(t, "rows", 1)
			f.send("rows", "k=v")
			rows := broker.TopicInfo("rows").TopicID
			var wait atomic.Int32
			broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
				broker.KeepControl()
				switch request := request.(type) {
				case *kmsg.FetchRequest:
					if slices.ContainsFunc(request.Topics, func(topic kmsg.FetchRequestTopic) bool { return topic.TopicID == rows }) {
						wait.Store(request.MaxWaitMillis)
					}
				case *kmsg.DescribeConfigsRequest:
					response := kmsg.NewPtrDescribeConfigsResponse()
					response.Version = request.Version
					response.Resources = []kmsg.DescribeConfigsResponseResource{{
						ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "rows",
						Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "remote.storage.enable", Value: new("true")}},
					}}
					return response, nil, tiered && request.Resources[0].ResourceName == "rows"
				}
				return nil, nil, false
			})
			check := func(reader string) {
				if millis := wait.Swap(0); millis == 0 || (millis > 500) != tiered {
					t.Errorf("the fetches of %s wait %d ms", reader, millis)
				}
			}
			app := f.start(f.lookingUp)
			app.ready()
			app.stop()
			check("a global table")
			view, err := query.OpenView(t.Context(), f.topic("rows"), query.ViewConfig{Brokers: f.Brokers, Logger: f.config.Logger})
			f.check(err)
			f.check(view.Close())
			check("a view")
		})
	}
}
