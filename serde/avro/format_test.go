package avro

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

func TestOnlyTheFirstAppendRegisters(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s := Of[string](f.Client)
	k, v := serdetest.Keys(s, "t"), serdetest.Values(s, "t")
	serdetest.Equal(t, f.Requests.Load(), 0)

	serdetest.NoError(t, serdetest.Check(t, s))
	serdetest.NoError(t, serdetest.Check(t, k))
	serdetest.Equal(t, serdetest.Decode(t, k, f.Produce(`"string"`, "a")), "a")
	serdetest.Equal(t, f.Server.SubjectExists("t-key"), false)

	serdetest.Encode(t, k, "a")
	serdetest.Equal(t, f.Server.SubjectExists("t-key"), true)
	serdetest.Equal(t, f.Server.SubjectExists("t-value"), false)
	serdetest.Encode(t, v, "a")
	serdetest.Equal(t, f.Server.SubjectExists("t-value"), true)

	before := f.Requests.Load()
	serdetest.Encode(t, k, "b")
	serdetest.Encode(t, serdetest.Keys(s, "t"), "b")
	serdetest.Equal(t, f.Requests.Load(), before)
}

func TestUnboundAppendSaysHowToBind(t *testing.T) {
	s := Of[string](serdetest.NewRegistry(t).Client)
	serdetest.Permanent(t, serdetest.ErrOf(s.Append(nil, "a")), "topology.NewTopic", "Bind(")
}

func TestFailedAppendLeavesDstAlone(t *testing.T) {
	s := serdetest.Values(Of[string](serdetest.NewRegistry(t).Client, Schema(`{"type":"enum","name":"Suit","symbols":["HEARTS"]}`)), "t")
	out, err := s.Append([]byte("kept"), "CUPS")
	serdetest.Permanent(t, err, "CUPS")
	serdetest.Equal(t, string(out), "kept")
}

func framesCanonicalBytes[T any](t *testing.T, key T, want string) {
	t.Helper()
	f := serdetest.NewRegistry(t)
	s := Of[T](f.Client)
	canonical, err := s.(serde.Canonical[T]).AppendCanonical([]byte("kept"), key)
	serdetest.NoError(t, err)
	serdetest.Equal(t, string(canonical), "kept"+want)
	back, err := s.(serde.Canonical[T]).DecodeCanonical([]byte(want))
	serdetest.NoError(t, err)
	serdetest.Equal(t, back, key)
	serdetest.Equal(t, f.Requests.Load(), 0)

	out, err := serdetest.Keys(s, "t").Append([]byte("kept"), key)
	serdetest.NoError(t, err)
	serdetest.Equal(t, string(out), "kept\x00\x00\x00\x00\x01"+want)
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

	f := serdetest.NewRegistry(t)
	serdetest.Equal(t, serdetest.Decode(t, Of[string](f.Client), f.Raw(`"bytes"`, []byte("abc"))), "abc")
	serdetest.Equal(t, serdetest.Decode(t, Of[[]byte](f.Client), f.Produce(`"string"`, "abc")), []byte("abc"))
}

func TestKeyFromJavaHasTheSameCanonicalBytes(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s := serdetest.Keys(Of[string](f.Client), "t")
	ours, javas := serdetest.Encode(t, s, "k"), f.Produce(`{"type":"string","avro.java.string":"String"}`, "k")
	if bytes.Equal(ours, javas) {
		t.Fatal("both schemas got one id, so the test shows nothing")
	}
	canonical, err := s.(serde.Canonical[string]).AppendCanonical(nil, serdetest.Decode(t, s, javas))
	serdetest.NoError(t, err)
	serdetest.Equal(t, canonical, ours[headerSize:])
}

func TestMapIsRefusedInAKeyButNotInAValue(t *testing.T) {
	type Tagged struct{ Tags []map[string]string }
	s := Of[Tagged](serdetest.NewRegistry(t).Client)

	serdetest.Permanent(t, serdetest.Check(t, serdetest.Keys(s, "t")), "map", "sorted array")
	serdetest.Permanent(t, serdetest.ErrOf(serdetest.Keys(s, "t").Append(nil, Tagged{})), "cannot be a key")
	serdetest.Permanent(t, serdetest.ErrOf(s.(serde.Canonical[Tagged]).AppendCanonical(nil, Tagged{})), "cannot be a key")

	v, want := serdetest.Values(s, "t"), Tagged{[]map[string]string{{"a": "b"}}}
	serdetest.NoError(t, serdetest.Check(t, v))
	serdetest.Equal(t, serdetest.Decode(t, v, serdetest.Encode(t, v, want)), want)
}

func refusesDamage[T any](t *testing.T, s serde.Serde[T], src []byte) {
	t.Helper()
	serdetest.Decode(t, s, src)
	for n := range src {
		serdetest.Permanent(t, serdetest.ErrOf(s.Decode(src[:n])), "truncated")
	}
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode(append(src, 0))), "trailing bytes: 1")
}

func TestEveryTruncationAndTrailingByteIsRefused(t *testing.T) {
	f := serdetest.NewRegistry(t)
	src := serdetest.Encode(t, serdetest.Values(Of[Parent](f.Client, parentFile), "t"), family(2))
	refusesDamage(t, Of[Parent](f.Client, parentFile), src)
	refusesDamage(t, Generic(f.Client, parentFile), src)
	refusesDamage(t, Generic(f.Client, Schema(recordSchema("ParentA", `{"name":"name","type":"string"}`))), src)
	refusesDamage(t, Of[record](f.Client, Schema(recordSchema("ParentA", `{"name":"name","type":"string"}`))), src)
	refusesDamage(t, Of[string](f.Client), f.Produce(`"string"`, "key"))
	refusesDamage(t, Of[int64](f.Client), f.Produce(`"long"`, int64(1<<40)))
}

func TestRecordInAnotherFormatIsNamed(t *testing.T) {
	f := serdetest.NewRegistry(t)
	s := Of[string](f.Client)
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte(`{"a":1}`))), "0x7b", "magic byte", "serde.JSON")
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte{0, 0, 0, 0, 9, 0})), "no schema id 9", f.Server.URL())
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte{0, 0xff, 0, 0, 0, 0})), "no schema id 4278190080")
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode(f.Header(sr.Schema{Schema: `{"type":"string"}`, Type: sr.TypeJSON}))), "JSON, not Avro")
}
