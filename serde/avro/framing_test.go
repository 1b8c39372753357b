package avro

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

func TestOnlyTheFirstAppendRegisters(t *testing.T) {
	f := newFixture(t)
	s := Of[string](f.registry)
	k, v := keys(s, "t"), values(s, "t")
	equal(t, f.requests.Load(), 0)

	noError(t, check(t, s))
	noError(t, check(t, k))
	equal(t, decode(t, k, f.produce(`"string"`, "a")), "a")
	equal(t, f.server.SubjectExists("t-key"), false)

	encode(t, k, "a")
	equal(t, f.server.SubjectExists("t-key"), true)
	equal(t, f.server.SubjectExists("t-value"), false)
	encode(t, v, "a")
	equal(t, f.server.SubjectExists("t-value"), true)

	before := f.requests.Load()
	encode(t, k, "b")
	encode(t, keys(s, "t"), "b")
	equal(t, f.requests.Load(), before)
}

func TestUnboundAppendSaysHowToBind(t *testing.T) {
	s := Of[string](newFixture(t).registry)
	permanent(t, errOf(s.Append(nil, "a")), "topology.NewTopic", "Bind(")
}

func TestFailedAppendLeavesDstAlone(t *testing.T) {
	s := values(Of[string](newFixture(t).registry, Schema(`{"type":"enum","name":"Suit","symbols":["HEARTS"]}`)), "t")
	out, err := s.Append([]byte("kept"), "CUPS")
	permanent(t, err, "CUPS")
	equal(t, string(out), "kept")
}

func framesCanonicalBytes[T any](t *testing.T, key T, want string) {
	t.Helper()
	f := newFixture(t)
	s := Of[T](f.registry)
	canonical, err := s.(serde.Canonical[T]).AppendCanonical([]byte("kept"), key)
	noError(t, err)
	equal(t, string(canonical), "kept"+want)
	back, err := s.(serde.Canonical[T]).DecodeCanonical([]byte(want))
	noError(t, err)
	equal(t, back, key)
	equal(t, f.requests.Load(), 0)

	out, err := keys(s, "t").Append([]byte("kept"), key)
	noError(t, err)
	equal(t, string(out), "kept\x00\x00\x00\x00\x01"+want)
}

func TestAppendIsTheHeaderAndTheCanonicalBytes(t *testing.T) {
	framesCanonicalBytes(t, "abc", "\x06abc")
	framesCanonicalBytes(t, "", "\x00")
	framesCanonicalBytes(t, int64(-65), "\x81\x01")
	framesCanonicalBytes(t, Child{"a", nil, "b"}, "\x02a\x00\x02b")
}

func TestPlainBytesHaveNoLengthAsInJava(t *testing.T) {
	framesCanonicalBytes(t, []byte("abc"), "abc")
	framesCanonicalBytes(t, []byte{}, "")

	f := newFixture(t)
	equal(t, decode(t, Of[string](f.registry), f.raw(`"bytes"`, []byte("abc"))), "abc")
	equal(t, decode(t, Of[[]byte](f.registry), f.produce(`"string"`, "abc")), []byte("abc"))
}

func TestKeyFromJavaHasTheSameCanonicalBytes(t *testing.T) {
	f := newFixture(t)
	s := keys(Of[string](f.registry), "t")
	ours, javas := encode(t, s, "k"), f.produce(`{"type":"string","avro.java.string":"String"}`, "k")
	if bytes.Equal(ours, javas) {
		t.Fatal("both schemas got one id, so the test shows nothing")
	}
	canonical, err := s.(serde.Canonical[string]).AppendCanonical(nil, decode(t, s, javas))
	noError(t, err)
	equal(t, canonical, ours[headerSize:])
}

func TestMapIsRefusedInAKeyButNotInAValue(t *testing.T) {
	type Tagged struct{ Tags []map[string]string }
	s := Of[Tagged](newFixture(t).registry)

	permanent(t, check(t, keys(s, "t")), "map", "sorted array")
	permanent(t, errOf(keys(s, "t").Append(nil, Tagged{})), "cannot be a key")
	permanent(t, errOf(s.(serde.Canonical[Tagged]).AppendCanonical(nil, Tagged{})), "cannot be a key")

	v, want := values(s, "t"), Tagged{[]map[string]string{{"a": "b"}}}
	noError(t, check(t, v))
	equal(t, decode(t, v, encode(t, v, want)), want)
}

func refusesDamage[T any](t *testing.T, s serde.Serde[T], src []byte) {
	t.Helper()
	decode(t, s, src)
	for n := range src {
		permanent(t, errOf(s.Decode(src[:n])), "truncated")
	}
	permanent(t, errOf(s.Decode(append(src, 0))), "trailing bytes: 1")
}

func TestEveryTruncationAndTrailingByteIsRefused(t *testing.T) {
	f := newFixture(t)
	src := encode(t, values(Of[Parent](f.registry, parentFile), "t"), family(2))
	refusesDamage(t, Of[Parent](f.registry, parentFile), src)
	refusesDamage(t, Generic(f.registry, parentFile), src)
	refusesDamage(t, Generic(f.registry, Schema(recordSchema("ParentA", `{"name":"name","type":"string"}`))), src)
	refusesDamage(t, Of[record](f.registry, Schema(recordSchema("ParentA", `{"name":"name","type":"string"}`))), src)
	refusesDamage(t, Of[string](f.registry), f.produce(`"string"`, "key"))
	refusesDamage(t, Of[int64](f.registry), f.produce(`"long"`, int64(1<<40)))
}

func TestRecordInAnotherFormatIsNamed(t *testing.T) {
	f := newFixture(t)
	s := Of[string](f.registry)
	permanent(t, errOf(s.Decode([]byte(`{"a":1}`))), "0x7b", "magic byte", "serde.JSON")
	permanent(t, errOf(s.Decode([]byte{0, 0, 0, 0, 9, 0})), "no schema id 9", f.server.URL())
	permanent(t, errOf(s.Decode([]byte{0, 0xff, 0, 0, 0, 0})), "no schema id 4278190080")
	permanent(t, errOf(s.Decode(f.header(sr.Schema{Schema: `{"type":"string"}`, Type: sr.TypeJSON}))), "JSON, not Avro")
}
