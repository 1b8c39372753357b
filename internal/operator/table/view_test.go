package table_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestRowIsWorkedOutOnceForAllJoinsAndNotAtAllForNone(t *testing.T) {
	b, parents := topology.New(), operatortest.Strings("parents")
	var worked []string
	costly := ktable.MapValues(ktable.From(b, in), func(key, v string) (string, error) {
		worked = append(worked, key)
		return v, nil
	})
	ktable.To(ktable.Join(ktable.Join(ktable.From(b, parents), costly, operatortest.Concat), costly, operatortest.Concat), out)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, parents, "k", "p")
	streamstest.Send(d, in, "k", "v")
	streamstest.Send(d, in, "orphan", "v")
	operatortest.WantWrites(t, d, out, "k=p+v+v")
	operatortest.WantEqual(t, worked, []string{"k"})
}
