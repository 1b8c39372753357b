package avro

import (
	"net/netip"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// refusesEveryUse checks that a serde that cannot work says why from every method.
func refusesEveryUse[T any](t *testing.T, s serde.Serde[T], words ...string) {
	t.Helper()
	var zero T
	s = serdetest.Values(s, "topic")
	serdetest.Permanent(t, serdetest.Check(t, s), words...)
	want := serdetest.Check(t, s)
	serdetest.Equal(t, serdetest.ErrOf(s.Append(nil, zero)), want)
	serdetest.Equal(t, serdetest.ErrOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), want)
	serdetest.Equal(t, serdetest.ErrOf(s.(serde.Canonical[T]).AppendCanonical(nil, zero)), want)
	serdetest.Equal(t, serdetest.ErrOf(s.(serde.Canonical[T]).DecodeCanonical([]byte{0})), want)
}

func TestTypeThatDoesNotFitIsReportedBeforeAnyRecord(t *testing.T) {
	type untagged struct{ ChildID, OtherValue string }
	type wrongWhenPresent struct {
		ParentID string `avro:"parentId"`
		Name     string `avro:"name"`
		Children []struct {
			ChildID    string `avro:"childId"`
			ParentID   *int64 `avro:"parentId"`
			OtherValue string `avro:"otherValue"`
		} `avro:"children"`
	}
	type channel struct{ C chan int }
	type private struct{ _ string }

	f := serdetest.NewRegistry(t)
	refusesEveryUse(t, Of[untagged](f.Client, childFile), "missing field childId", "tagged")
	refusesEveryUse(t, Of[wrongWhenPresent](f.Client, parentFile), "parentId", "int64")
	refusesEveryUse(t, Of[int64](f.Client, Schema(`"string"`)), "int64", "string")
	refusesEveryUse(t, Of[string](f.Client, childFile), "does not fit")
	refusesEveryUse(t, Of[channel](f.Client), "chan int", "avro.Schema")
	refusesEveryUse(t, Of[private](f.Client), "no exported field")
	refusesEveryUse(t, Of[any](f.Client), "avro.Schema")
	serdetest.Equal(t, f.Requests.Load(), 0)
}

func TestUnusualTypesThatFitAreAccepted(t *testing.T) {
	type Host struct {
		Addr    netip.AddrPort
		Corners [3]int32
		Next    *Host
		Peers   []Host
	}
	f := serdetest.NewRegistry(t)
	s := serdetest.Values(Of[Host](f.Client), "hosts")
	serdetest.NoError(t, serdetest.Check(t, s))
	want := Host{Addr: netip.MustParseAddrPort("192.0.2.1:80"), Corners: [3]int32{1, 2, 3}, Next: &Host{}}
	got := serdetest.Decode(t, s, serdetest.Encode(t, s, want))
	serdetest.Equal(t, got.Addr, want.Addr)
	serdetest.Equal(t, got.Corners, want.Corners)
	serdetest.Equal(t, got.Next.Next, nil)
}

func TestSerdeWithoutARegistrySaysHowToMakeOne(t *testing.T) {
	refusesEveryUse(t, Of[string](nil), "schemaregistry.Connect")
	refusesEveryUse(t, Of[string](new(schemaregistry.Client)), "schemaregistry.Connect")
	refusesEveryUse(t, Of[string](schemaregistry.New(nil)), "sr.NewClient")
}
