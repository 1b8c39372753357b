package embedded

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A partition's directory holds segments, N.dat, of record batches as Kafka sends them,
// and beside each an N.idx with one entry for each batch.
const (
	lengthEnd      = 12 // of a batch's offset and length
	checksumEnd    = 21
	indexEntrySize = 15

	transactional = 1 << 4
	control       = 1 << 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// abortOpenTransactions finishes what kfake's own recovery leaves undone. That takes an
// open transaction for aborted, but writes no marker. A client then drops the producer's
// later, committed records too, and the next recovery commits the aborted ones with them.
//
// It may be cut short and run again.
func abortOpenTransactions(dir string) error {
	// These are from the last clean close, and so out of date.
	if err := remove(dir, "session_state.json", "seq_windows.json"); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(dir, "partitions"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var unfinished []*partitionLog
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		log, err := readPartition(filepath.Join(dir, "partitions", entry.Name()))
		if err != nil {
			return err
		}
		if len(log.open) > 0 {
			unfinished = append(unfinished, log)
		}
	}
	if len(unfinished) == 0 {
		return nil
	}
	// One epoch is not enough: a producer that is only one behind is taken to be
	// repeating its last commit, and is told that it has succeeded.
	for range 2 {
		if err := raiseEpochs(dir, unfinished); err != nil {
			return err
		}
	}
	for _, log := range unfinished {
		if err := log.abort(); err != nil {
			return err
		}
	}
	return nil
}

// raiseEpochs has kfake fence the producers of open transactions, which it does whenever
// it replays a partition that has no snapshot. That also cuts off a torn batch.
func raiseEpochs(dir string, unfinished []*partitionLog) error {
	for _, log := range unfinished {
		if err := remove(log.dir, "snapshot.json"); err != nil {
			return err
		}
	}
	var log brokerLog
	broker, err := newBroker(kfake.DataDir(dir), kfake.WithLogger(&log))
	if err != nil {
		return err
	}
	broker.Close()
	return log.err()
}

func remove(dir string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

type partitionLog struct {
	dir     string
	segment string // the last that has a batch, without its extension
	end     int64
	open    map[int64]kmsg.RecordBatch // each unfinished producer's last batch
}

func readPartition(dir string) (*partitionLog, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []string
	for _, entry := range entries {
		if base, ok := strings.CutSuffix(entry.Name(), ".dat"); ok {
			segments = append(segments, base)
		}
	}
	slices.SortFunc(segments, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) // as numbers
	log := &partitionLog{dir: dir, open: map[int64]kmsg.RecordBatch{}}
	for _, base := range segments {
		if err := log.readSegment(filepath.Join(dir, base)); err != nil {
			return nil, err
		}
	}
	return log, nil
}

// readSegment also adds an index entry that the kill came just before.
func (l *partitionLog) readSegment(segment string) error {
	content, err := os.ReadFile(segment + ".dat")
	if err != nil {
		return err
	}
	index, err := os.ReadFile(segment + ".idx")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	indexed := len(index)
	for i := 0; len(content) >= lengthEnd; i++ {
		var batch kmsg.RecordBatch
		size := lengthEnd + int(binary.BigEndian.Uint32(content[lengthEnd-4:]))
		if size > len(content) || batch.ReadFrom(content[:size]) != nil {
			break
		}
		content, batch.Records = content[size:], nil
		l.segment, l.end = segment, batch.FirstOffset+int64(batch.LastOffsetDelta)+1
		switch {
		case batch.Attributes&control != 0:
			delete(l.open, batch.ProducerID)
		case batch.Attributes&transactional != 0:
			l.open[batch.ProducerID] = batch
		}
		if len(index) < (i+1)*indexEntrySize {
			index = append(index[:i*indexEntrySize], indexEntry(batch)...)
		}
	}
	if len(index) == indexed {
		return nil
	}
	return os.WriteFile(segment+".idx", index, 0o644)
}

// indexEntry is a version, a checksum, the leader's epoch, a time that kfake works out
// again, and whether the batch waits for a marker.
func indexEntry(batch kmsg.RecordBatch) []byte {
	entry := make([]byte, indexEntrySize)
	binary.LittleEndian.PutUint32(entry[2:], uint32(max(batch.PartitionLeaderEpoch, 0)))
	if batch.Attributes&(transactional|control) == transactional {
		entry[indexEntrySize-1] = 1
	}
	entry[0], entry[1] = 1, byte(crc32.Checksum(entry[2:], castagnoli))
	return entry
}

func (l *partitionLog) abort() error {
	var markers []byte
	for _, last := range l.open {
		markers = append(markers, abortMarker(last, l.end)...)
		l.end++
	}
	file, err := os.OpenFile(l.segment+".dat", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(markers)
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("cannot abort a transaction: %w", err)
	}
	return l.readSegment(l.segment)
}

func abortMarker(last kmsg.RecordBatch, offset int64) []byte {
	record := kmsg.Record{
		Key:   (&kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}).AppendTo(nil),
		Value: (&kmsg.EndTxnMarker{}).AppendTo(nil),
	}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // less the length's own byte
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		FirstOffset: offset, PartitionLeaderEpoch: last.PartitionLeaderEpoch, Magic: 2, Attributes: transactional | control,
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: last.ProducerID, ProducerEpoch: last.ProducerEpoch,
		FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	encoded := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(encoded)-lengthEnd), int32(crc32.Checksum(encoded[checksumEnd:], castagnoli))
	return batch.AppendTo(nil)
}
