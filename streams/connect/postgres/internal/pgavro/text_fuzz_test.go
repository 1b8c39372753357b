package pgavro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
)

func FuzzAnyTextGivesWholeAvroOrAnError(f *testing.F) {
	samples := []struct {
		kind Type
		text string
	}{
		{base("bool"), "t"},
		{base("int4"), "-2147483648"},
		{base("float4"), "-Infinity"},
		{base("bytea"), `\x00ff`},
		{base("date"), "4713-11-24 BC"},
		{base("time"), "24:00:00"},
		{base("timestamptz"), "294246-12-31 23:59:59.999999+00"},
		{numeric(40, 3), "-12345678901234567890.5"},
		{Type{Class: 'b', Element: new(base("text"))}, `{a,NULL,"NULL","\"{,}\\",""}`},
		{Type{Class: 'b', Element: new(base("date"))}, `{infinity,"0001-01-01 BC"}`},
	}
	var codecs []*Codec
	var readers []*goavro.Codec
	for i, s := range samples {
		codec, err := Value("t", 0, []Column{{Name: "c", Type: s.kind}})
		if err != nil {
			f.Fatal(err)
		}
		reader, err := goavro.NewCodec(codec.Schema)
		if err != nil {
			f.Fatal(err)
		}
		codecs, readers = append(codecs, codec), append(readers, reader)
		f.Add(byte(i), s.text)
	}
	f.Fuzz(func(t *testing.T, choice byte, text string) {
		i := int(choice) % len(samples)
		written, err := codecs[i].Append(nil, [][]byte{[]byte(text)})
		if err != nil {
			return
		}
		if _, rest, err := readers[i].NativeFromBinary(written); err != nil || len(rest) > 0 {
			t.Fatalf("%q under %s is written as %x, which leaves %x, %v", text, codecs[i].Schema, written, rest, err)
		}
	})
}

func FuzzWhatTheServerPrintsIsReadExactly(f *testing.F) {
	f.Add(int64(-1), `a "b", {c}\`)
	f.Add(int64(-2*62135596800_000001), "NULL") // the last moment before Christ
	f.Add(int64(1<<62), "")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, n int64, item string) {
		at, era := time.UnixMicro(n/2).UTC(), ""
		year := at.Year()
		if year < 1 {
			year, era = 1-year, " BC"
		}
		stamp := fmt.Sprintf("%04d%s%s", year, at.Format("-01-02 15:04:05.999999+00"), era)
		if got, err := writeTimestamp(nil, []byte(stamp)); err != nil || !bytes.Equal(got, binary.AppendVarint(nil, n/2)) {
			t.Errorf("%s is written as %x, %v", stamp, got, err)
		}

		want := new(big.Rat).SetFrac(new(big.Int).Lsh(big.NewInt(n), uint(len(item)%50)), big.NewInt(1000))
		if got, err := through[*big.Rat](t, numeric(40, 3), want.FloatString(3)); err != nil || got.Cmp(want) != 0 {
			t.Errorf("%s comes back as %v, %v", want.FloatString(3), got, err)
		}

		if got, rest := nextItem([]byte(`"`+quote.Replace(item)+`",next`), ','); got == nil || string(got) != item || string(rest) != "next" {
			t.Errorf("the item %q comes back as %q, before %q", item, got, rest)
		}
	})
}
