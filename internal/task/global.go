package task

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/state"
)

// A Global is a table of which every instance keeps a whole copy. Its topic is its
// changelog.
type Global struct {
	Topic string
	Step  string // for errors and drops
	Keys  string // how its keys are encoded; a copy that was stored under another encoding is loaded again

	// Identify turns a key as it was written into its canonical bytes.
	Identify func(key []byte) ([]byte, error)
}

// Store returns the name of the copy's store, which no step can have. It has one
// partition, numbered 0.
func (g Global) Store() string { return "global/" + g.Topic }

// GlobalCopies are an instance's copies of the global tables.
type GlobalCopies []*GlobalCopy

// Readers returns what one task reads the copies through.
func (copies GlobalCopies) Readers() GlobalReaders {
	readers := GlobalReaders{}
	for _, c := range copies {
		readers[c.Topic] = &GlobalReader{store: c.store.Reader()}
	}
	return readers
}

// GlobalReaders are one task's, by topic.
type GlobalReaders map[string]*GlobalReader

// Release lets go of the files that they hold on to. It comes with each seal, and
// the task's caller must see to it when the task ends.
func (readers GlobalReaders) Release() {
	for _, r := range readers {
		r.store.Release()
	}
}

// A GlobalReader looks up the rows of a copy that is being kept up to date.
type GlobalReader struct {
	store *state.Reader
	key   []byte
	rows  []GlobalRow
}

// Lookup returns the row for a key's canonical bytes. Its Value is nil if there is
// none, and valid until the next call.
func (r *GlobalReader) Lookup(id []byte) (GlobalRow, error) {
	r.key = append(append(r.key[:0], tagGlobalRow), id...)
	stored, err := r.store.Get(r.key)
	if stored == nil || err != nil {
		return GlobalRow{}, err
	}
	if r.rows, err = readGlobalRows(r.rows[:0], stored); err != nil {
		return GlobalRow{}, fmt.Errorf("the stored row of key %s: %w", Quote(id), err)
	}
	return slices.MaxFunc(r.rows, compareGlobalRows), nil
}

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
func GlobalValue(stored []byte) (time int64, value []byte, err error) {
	rows, err := readGlobalRows(nil, stored)
	if err != nil {
		return 0, nil, err
	}
	row := slices.MaxFunc(rows, compareGlobalRows)
	return row.Time, row.Value, nil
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
