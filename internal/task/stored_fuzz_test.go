package task

import (
	"bytes"
	"reflect"
	"testing"
)

func FuzzDecodePiece(f *testing.F) {
	whole := (&piece{writer: []byte("writer"), number: 1, count: 300, share: []byte("share")}).encode()
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		first, ok := decodePiece(value)
		if !ok {
			return
		}
		if second, ok := decodePiece(first.encode()); !ok || !reflect.DeepEqual(first, second) || first.number >= first.count {
			t.Fatalf("%+v came back as %+v, %v", first, second, ok)
		}
	})
}

func FuzzPiecesAreJoinedWhateverComesBetween(f *testing.F) {
	first := (&piece{writer: []byte("w"), count: 2, share: []byte("one")}).encode()
	second := (&piece{writer: []byte("w"), number: 1, count: 2, share: []byte("two")}).encode()
	f.Add((&piece{writer: []byte("other"), number: 1, count: 2, share: []byte("x")}).encode())
	f.Add(first)
	f.Add([]byte{envelopeFormat, hasKey, 0, 1})
	f.Fuzz(func(t *testing.T, between []byte) {
		got, err := joinPieces([][]Record{{{Value: first}, {Value: between}}, {{Value: second}}})
		if p, ok := decodePiece(between); ok && string(p.writer) == "w" {
			if err == nil && (p.number != 1 || p.count != 2) {
				t.Fatalf("piece %d of %d passes for the second of two", p.number, p.count)
			}
		} else if err != nil || !bytes.Equal(got, []byte("onetwo")) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzReadGlobalRows(f *testing.F) {
	whole := encodeGlobalRows([]GlobalRow{{0, 7, 1_700_000_000_000, []byte("v")}, {300, 1 << 40, -1, nil}})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := readGlobalRows(nil, stored)
		if _, _, valueErr := GlobalValue(stored); (err == nil) != (valueErr == nil) {
			t.Fatalf("its rows give %v, and its value %v", err, valueErr)
		} else if err != nil {
			return
		}
		if second, err := readGlobalRows(nil, encodeGlobalRows(first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
