package kstream_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestARecordTakesTheFirstBranchThatFitsAndANullTheLast(t *testing.T) {
	has := func(letter string) func(_, v string) bool {
		return func(_, v string) bool { return strings.Contains(v, letter) }
	}
	as, bs := operatortest.Strings("as"), operatortest.Strings("bs")
	d := through(t, func(s stream) stream {
		withA, rest := kstream.Branch(s, has("a"))
		withB, rest := kstream.Branch(rest, has("b"))
		kstream.To(withA, as)
		kstream.To(withB, bs)
		return rest
	})
	for _, v := range []string{"ab", "b", "c"} {
		streamstest.Send(d, in, "k", v)
	}
	streamstest.Delete(d, in, "k")
	operatortest.WantWrites(t, d, as, "k=ab")
	operatortest.WantWrites(t, d, bs, "k=b")
	operatortest.WantWrites(t, d, out, "k=c", "k=∅")
}

func TestPeekAndForEachSeeEachValueAndForEachFollowsThePolicy(t *testing.T) {
	var seen []string
	b := topology.New()
	peeked := kstream.Peek(kstream.From(b, in), func(_, v string) { seen = append(seen, "peek "+v) })
	kstream.To(peeked, out)
	kstream.ForEach(peeked, func(_, v string) error {
		if v == "bad" {
			return errors.New("refused")
		}
		seen = append(seen, "each "+v)
		return nil
	})
	d := operatortest.Start(t, b, streamstest.Config{OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
	streamstest.Send(d, in, "k", "bad")
	streamstest.Send(d, in, "k", "good")
	streamstest.Delete(d, in, "k")
	operatortest.WantWrites(t, d, out, "k=good", "k=∅")
	operatortest.WantEqual(t, seen, []string{"peek bad", "peek good", "each good"})
	operatortest.WantEqual(t, d.Dropped(), map[string]int64{"user error, skipped": 1, "null value": 1})
}

func TestBranchPeekAndForEachNeedAFunctionThatChangesNothing(t *testing.T) {
	lists := operatortest.JSON[[]int]("lists")
	b := topology.New()
	s := kstream.From(b, lists)
	kstream.Branch(s, nil)
	kstream.ForEach(kstream.Peek(s, nil), nil)
	_, err := b.Build()
	operatortest.WantError(t, err, "Branch at branch_test.go", "Peek at", "ForEach at", "the function is nil")

	b = topology.New()
	kstream.Branch(kstream.From(b, lists), func(_ string, v []int) bool {
		v[0]++
		return true
	})
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, lists, "k", []int{1})
	operatortest.WantError(t, d.Commit(), "Branch at", "changed a value")
}
