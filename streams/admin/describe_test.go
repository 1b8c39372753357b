package admin_test

import (
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
)

func TestDescribe(t *testing.T) { descriptions.run(t, kafkatest.Fake) }

var descriptions = scenarios{
	"AWeirAppShowsItsTopologyMembersAndLag": func(s *site) {
		describe := func() *admin.Description {
			d, err := s.client.Describe(s.t.Context(), s.Prefix+"shop")
			must(s.t, err)
			return d
		}
		stop := s.counter("shop", "40")
		kafkatest.Eventually(s.t, "the app has no lag", func() bool { return describe().Lag == 0 })
		d := describe()
		if len(d.Members) != 1 || !slices.Equal(d.Members[0].Partitions[s.Prefix+"lines"], []int32{0, 1}) || d.State != "Stable" {
			s.t.Errorf("the group is %s, with %+v", d.State, d.Members)
		}
		wantWords(s.t, d.Steps, "Kind:store Name:totals From:Count(repartition by-value)", "Kind:output")
		wantWords(s.t, d.Topics, "lines Role:input Partitions:2", "shop-totals-changelog Role:changelog", "shop.counts Role:table-output")

		stop()
		s.fill("lines", task.Murmur2, "more-")
		if d := describe(); d.Lag != 120 || len(d.Members) != 0 {
			s.t.Errorf("stopped, it is %+v", d)
		}
		s.DeleteGroup(s.t, s.Prefix+"shop")
		if d := describe(); d.Lag != 120 || d.State != "" {
			s.t.Errorf("with only its checkpoints, it is %+v", d)
		}
	},
}
