package pgavro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

func inexact(text []byte, as string) error {
	return fmt.Errorf("%.60q has no form as %s", string(text), as)
}

func writeBool(dst, text []byte) ([]byte, error) {
	if string(text) == "t" {
		return append(dst, 1), nil
	}
	return append(dst, 0), nil
}

// Avro's longs are Go's varints.
func writeInteger(dst, text []byte) ([]byte, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	return binary.AppendVarint(dst, n), err
}

func writeFloat(dst, text []byte) ([]byte, error) {
	f, err := strconv.ParseFloat(string(text), 32)
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), err
}

func writeDouble(dst, text []byte) ([]byte, error) {
	f, err := strconv.ParseFloat(string(text), 64)
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), err
}

// The server or the caller has checked that text is UTF-8.
func writeString(dst, text []byte) ([]byte, error) {
	return append(binary.AppendVarint(dst, int64(len(text))), text...), nil
}

func writeBytes(dst, text []byte) ([]byte, error) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	if !ok {
		return nil, inexact(text, "bytes")
	}
	return hex.AppendDecode(binary.AppendVarint(dst, int64(len(digits)/2)), digits)
}

// decimalWriter writes the digits without their point, in the fewest bytes of two's complement.
func decimalWriter(scale int) writer {
	return func(dst, text []byte) ([]byte, error) {
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		if len(fraction) > scale {
			return nil, inexact(text, "a decimal")
		}
		digits := append(append(make([]byte, 0, 32), whole...), fraction...)
		for range scale - len(fraction) {
			digits = append(digits, '0')
		}
		if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
			size := bits.Len64(uint64(n^n>>63))/8 + 1
			var all [8]byte
			binary.BigEndian.PutUint64(all[:], uint64(n))
			return writeString(dst, all[8-size:])
		}
		n, ok := new(big.Int).SetString(string(digits), 10)
		if !ok {
			return nil, inexact(text, "a decimal")
		}
		return writeString(dst, twosComplement(n))
	}
}

func twosComplement(n *big.Int) []byte {
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	out := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(out); i++ {
		out[i] = ^out[i]
	}
	return out
}
