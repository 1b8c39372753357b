package task

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"testing"
)

var sampleRows = []Row{
	{},
	{Key: []byte{}, Member: []byte{}, Value: []byte{}, Old: []byte{}, Time: math.MinInt64},
	{Key: []byte("P"), Member: []byte("c1"), Value: bytes.Repeat([]byte("v"), 130), Old: []byte("old"), Time: math.MaxInt64},
	{Value: []byte("v"), Headers: []Header{{"trace", []byte("1")}, {"", []byte{}}, {"null", nil}}},
}

func envelopeOf(rows []Row) []byte {
	envelope := []byte{envelopeFormat}
	for _, row := range rows {
		envelope = row.appendTo(envelope)
	}
	return envelope
}

func rowsOf(envelope []byte) (rows []Row, err error) {
	_, rest, err := openEnvelope(envelope)
	for err == nil && len(rest) > 0 {
		var row Row
		rest, err = row.read(rest)
		rows = append(rows, row)
	}
	return rows, err
}

func wantRoundTrip(t *testing.T, rows []Row) {
	t.Helper()
	got, err := rowsOf(envelopeOf(rows))
	if err != nil || !reflect.DeepEqual(got, rows) {
		t.Fatalf("%#v came back as %#v, %v", rows, got, err)
	}
	for _, row := range rows {
		if size := len(row.appendTo(nil)); size > row.size() {
			t.Fatalf("a row takes %d bytes, over its bound of %d", size, row.size())
		}
	}
}

func TestEnvelopeKeepsNullAndEmptyFieldsApart(t *testing.T) { wantRoundTrip(t, sampleRows) }

func TestEnvelopeFormatIsFixed(t *testing.T) {
	row := Row{Key: []byte("k"), Member: []byte("m"), Value: []byte("v"), Old: []byte{}, Headers: []Header{{"h", nil}}, Time: 3}
	if got, want := string(envelopeOf([]Row{row})), "\x01\x1f\x06\x02k\x02m\x02v\x01\x01\x02h\x00"; got != want {
		t.Fatalf("got %q, want %q, which is what running apps hold in their topics", got, want)
	}
}

func TestRowThatIsCutShortIsMalformed(t *testing.T) {
	for _, row := range sampleRows {
		whole := envelopeOf([]Row{row})
		for end := range whole {
			if _, err := rowsOf(whole[:end]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("%q gave %v", whole[:end], err)
			}
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(envelopeOf(sampleRows))
	f.Add([]byte{timedFormat + 1, 0, 0})
	f.Add([]byte{envelopeFormat, 0xff, 0})
	f.Add(binary.AppendUvarint([]byte{envelopeFormat, hasKey, 0}, math.MaxUint64))
	f.Add(binary.AppendUvarint([]byte{envelopeFormat, hasHeaders, 0}, math.MaxUint64))
	f.Fuzz(func(t *testing.T, envelope []byte) {
		if rows, err := rowsOf(envelope); err == nil {
			wantRoundTrip(t, rows)
		}
	})
}
