package avro

import (
	"net/netip"
	"testing"

	"github.com/weirstreams/weir/serde"
)

// refusesEveryUse checks that a serde that cannot work says why from every method.
func refusesEveryUse[T any](t *testing.T, s serde.Serde[T], words ...string) {
	t.Helper()
	var zero T
	s = values(s, "topic")
	permanent(t, check(t, s), words...)
	want := check(t, s)
	equal(t, errOf(s.Append(nil, zero)), want)
	equal(t, errOf(s.Decode([]byte{0, 0, 0, 0, 1, 0})), want)
	equal(t, errOf(s.(serde.Canonical[T]).AppendCanonical(nil, zero)), want)
	equal(t, errOf(s.(serde.Canonical[T]).DecodeCanonical([]byte{0})), want)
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

	f := newFixture(t)
	refusesEveryUse(t, Of[untagged](f.registry, childFile), "missing field childId", "tagged")
	refusesEveryUse(t, Of[wrongWhenPresent](f.registry, parentFile), "parentId", "int64")
	refusesEveryUse(t, Of[int64](f.registry, Schema(`"string"`)), "int64", "string")
	refusesEveryUse(t, Of[string](f.registry, childFile), "does not fit")
	refusesEveryUse(t, Of[channel](f.registry), "chan int", "avro.Schema")
	refusesEveryUse(t, Of[private](f.registry), "no exported field")
	refusesEveryUse(t, Of[any](f.registry), "avro.Schema")
	equal(t, f.requests.Load(), 0)
}

func TestUnusualTypesThatFitAreAccepted(t *testing.T) {
	type Host struct {
		Addr    netip.AddrPort
		Corners [3]int32
		Next    *Host
		Peers   []Host
	}
	f := newFixture(t)
	s := values(Of[Host](f.registry), "hosts")
	noError(t, check(t, s))
	want := Host{Addr: netip.MustParseAddrPort("192.0.2.1:80"), Corners: [3]int32{1, 2, 3}, Next: &Host{}}
	got := decode(t, s, encode(t, s, want))
	equal(t, got.Addr, want.Addr)
	equal(t, got.Corners, want.Corners)
	equal(t, got.Next.Next, nil)
}

func TestSerdeWithoutARegistrySaysHowToMakeOne(t *testing.T) {
	refusesEveryUse(t, Of[string](nil), "avro.Connect")
	refusesEveryUse(t, Of[string](new(Registry)), "avro.Connect")
	refusesEveryUse(t, Of[string](NewRegistry(nil)), "sr.NewClient")
}
