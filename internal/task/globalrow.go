package task

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// The keys in a global table's store start with one of these.
const (
	tagGlobalRow       = 'r' // and then the canonical key, which makes an operator.RowKey
	tagGlobalPositions = 'p' // whose value is the format, and each partition's next offset
)

// The value of a key is this format and then its GlobalRows.
const globalFormat = 1

// A GlobalRow is the last record that one partition has for a key. A key lies in
// several if its topic has gained partitions or has producers that disagree. All
// of them are kept, so that the one that counts does not depend on the order in
// which an instance happened to fetch them.
type GlobalRow struct {
	Partition    int32
	Offset, Time int64
	Value        []byte // nil if the record deletes
}

func compareGlobalRows(a, b GlobalRow) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Partition, b.Partition))
}

// GlobalValue returns the value that counts, or nil, among those stored for a key.
func GlobalValue(stored []byte) (value []byte, time int64, err error) {
	rows, err := readGlobalRows(nil, stored)
	if err != nil {
		return nil, 0, err
	}
	row := slices.MaxFunc(rows, compareGlobalRows)
	return row.Value, row.Time, nil
}

func encodeGlobalRows(rows []GlobalRow) []byte {
	stored := append(make([]byte, 0, 24+len(rows[0].Value)), globalFormat)
	for _, row := range rows {
		for _, number := range [...]int64{int64(row.Partition), row.Offset, row.Time} {
			stored = binary.AppendVarint(stored, number)
		}
		stored = AppendField(stored, row.Value)
	}
	return stored
}

// readGlobalRows appends at least one row.
func readGlobalRows(rows []GlobalRow, stored []byte) ([]GlobalRow, error) {
	err := CheckFormat(stored, globalFormat)
	if err != nil {
		return nil, err
	}
	for rest := stored[1:]; ; {
		var numbers [3]int64
		if rest, err = cutVarints(numbers[:], rest); err != nil {
			return nil, err
		}
		row := GlobalRow{Partition: int32(numbers[0]), Offset: numbers[1], Time: numbers[2]}
		if row.Value, rest, err = CutField(rest); err != nil {
			return nil, err
		}
		rows = append(rows, row)
		if len(rest) == 0 {
			return rows, nil
		}
	}
}

func cutVarints(numbers []int64, src []byte) (rest []byte, err error) {
	for i := range numbers {
		var n int
		numbers[i], n = binary.Varint(src)
		if n <= 0 {
			return nil, ErrMalformed
		}
		src = src[n:]
	}
	return src, nil
}
