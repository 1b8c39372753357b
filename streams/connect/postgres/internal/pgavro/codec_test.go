package pgavro

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
)

func base(name string) Type { return Type{Name: name, Class: 'b', Modifier: -1, Delimiter: ','} }

func numeric(precision, scale int32) Type {
	return Type{Name: "numeric", Class: 'b', Modifier: precision<<16 | scale + 4}
}

// through writes a text, and reads it back with goavro.
func through[T any](t *testing.T, kind Type, text string) (T, error) {
	t.Helper()
	var zero T
	codec, err := Value("t", 0, []Column{{Name: "c", Type: kind, Key: true}})
	if err != nil {
		return zero, err
	}
	written, err := codec.Append(nil, [][]byte{[]byte(text)})
	if err != nil {
		return zero, err
	}
	reader, err := goavro.NewCodec(codec.Schema)
	if err != nil {
		t.Fatal(err)
	}
	record, _, err := reader.NativeFromBinary(written)
	if err != nil {
		t.Fatal(err)
	}
	return record.(map[string]any)["c"].(T), nil
}

func TestDecimalsAndTimestampsReadBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		unscaled := new(big.Int).Lsh(big.NewInt(random.Int64N(5)-2), random.UintN(120))
		want := new(big.Rat).SetFrac(unscaled.Add(unscaled, big.NewInt(random.Int64N(3)-1)), big.NewInt(1000))
		if got, err := through[*big.Rat](t, numeric(40, 3), want.FloatString(3)); err != nil || got.Cmp(want) != 0 {
			t.Fatalf("%s comes back as %v: %v", want.FloatString(3), got, err)
		}
		at := time.UnixMicro(random.Int64N(1<<53) - 1<<52).Truncate(time.Duration(1000) << random.IntN(20)).Truncate(time.Microsecond).UTC()
		if got, err := through[time.Time](t, base("timestamptz"), at.Format("2006-01-02 15:04:05.999999-07")); err != nil || !got.Equal(at) {
			t.Fatalf("%v comes back as %v: %v", at, got, err)
		}
	}
}

func TestWhatAvroCannotHoldIsRefusedByColumn(t *testing.T) {
	array := Type{Name: "_int4", Class: 'b', Element: new(base("int4"))}
	for text, kind := range map[string]Type{
		"NaN": numeric(5, 2), "1.234": numeric(5, 2), "294276-12-31 00:00:00": base("timestamp"), "2020-01-01 00:00:00+02": base("timestamptz"),
		"01.02.2020": base("date"), "{{1}}": array, "[0:1]={1,2}": array, "{x}": array, "$1.00": base("money"),
	} {
		if _, err := through[string](t, kind, text); !errors.As(err, new(*ColumnError)) {
			t.Errorf("%s as %s gives %v", text, kind.Name, err)
		}
	}
}

func TestColumnsKeepNamesOfTheirOwn(t *testing.T) {
	var columns []Column
	for _, name := range []string{"a b", "a_b", "a-b", "1st", "名", "前"} {
		columns = append(columns, Column{Name: name, Type: base("text")})
	}
	codec, err := Value("9.t", 0, columns)
	if err == nil {
		_, err = goavro.NewCodec(codec.Schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"a_b_"`, `"a_b"`, `"a_b__"`, `"_1st"`, `"_u540d"`, `"sqlName":"前"`, `"weir._9_t"`} {
		if !strings.Contains(codec.Schema, want) {
			t.Errorf("%s lacks %s", codec.Schema, want)
		}
	}
}
