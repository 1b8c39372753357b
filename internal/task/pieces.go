package task

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// An envelope that is too large for its topic goes in pieces, one to a record. A
// piece is the format, pieceMark where a row would start, the writer's id, the
// number of the piece and how many there are, and its share of the envelope.
//
// Other writers' records may come between the pieces. The envelope counts as
// lying where its first piece does, and is read by looking ahead; the later
// pieces then only move the position. So a checkpoint has nothing more to hold.
const (
	pieceMark    = 0x80
	largestPiece = 1 << 20
)

type piece struct {
	writer        []byte
	number, count uint64
	share         []byte
}

func isPiece(value []byte) bool {
	return len(value) > 1 && value[0] == envelopeFormat && value[1] == pieceMark
}

func (p *piece) encode() []byte {
	value := AppendField([]byte{envelopeFormat, pieceMark}, p.writer)
	return append(binary.AppendUvarint(binary.AppendUvarint(value, p.number), p.count), p.share...)
}

func decodePiece(value []byte) (p piece, ok bool) {
	if !isPiece(value) {
		return p, false
	}
	var err error
	if p.writer, value, err = CutField(value[2:]); err != nil {
		return p, false
	}
	for _, field := range [...]*uint64{&p.number, &p.count} {
		var n int
		*field, n = binary.Uvarint(value)
		if n <= 0 {
			return p, false
		}
		value = value[n:]
	}
	p.share = value
	return p, p.number < p.count
}

// continues reports whether a value is a piece other than the first.
func continues(value []byte) bool {
	p, ok := decodePiece(value)
	return ok && p.number > 0
}

// writePieces sends a row by itself, after the rows before it.
func (s Shuffle) writePieces(partition int32, head envelopeHead, row *Row, room int) {
	s.closeEnvelope(partition)
	envelope := row.appendTo(head.appendTo(make([]byte, 0, envelopeHeader+row.size())))
	overhead := 2 + len(s.outputs.writerID) + 3*binary.MaxVarintLen32
	size := min(max(room-overhead, 1), largestPiece)
	p := piece{writer: s.outputs.writerID, count: uint64((len(envelope) + size - 1) / size)}
	for p.share = range slices.Chunk(envelope, size) {
		s.envelopes[partition] = p.encode()
		s.closeEnvelope(partition)
		p.number++
	}
}

// errPiecesToCome says that an input cannot go on until more has been fed.
var errPiecesToCome = errors.New("an envelope's pieces have not all been fetched")

// joinPieces returns the envelope whose first piece heads an input's queue.
func joinPieces(queue [][]Record) ([]byte, error) {
	first, ok := decodePiece(queue[0][0].Value)
	if !ok {
		return nil, ErrMalformed
	}
	var shares [][]byte
	for _, records := range queue {
		for i := range records {
			p, ok := decodePiece(records[i].Value)
			if !ok || !bytes.Equal(p.writer, first.writer) {
				continue
			}
			if p.number != uint64(len(shares)) || p.count != first.count {
				return nil, ErrMalformed
			}
			shares = append(shares, p.share)
			if p.number+1 == p.count {
				return slices.Concat(shares...), nil
			}
		}
	}
	return nil, errPiecesToCome
}
