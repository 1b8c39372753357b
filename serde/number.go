package serde

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Int16 returns the serde for 2 big-endian bytes, like Java's ShortSerde.
func Int16() Serde[int16] { return int16Serde{} }

type int16Serde struct{}

func (int16Serde) Append(dst []byte, v int16) ([]byte, error) {
	return binary.BigEndian.AppendUint16(dst, uint16(v)), nil
}

func (int16Serde) Decode(src []byte) (int16, error) {
	if len(src) != 2 {
		return 0, lengthError("Int16", 2, len(src))
	}
	return int16(binary.BigEndian.Uint16(src)), nil
}

// Int32 returns the serde for 4 big-endian bytes, like Java's IntegerSerde.
func Int32() Serde[int32] { return int32Serde{} }

type int32Serde struct{}

func (int32Serde) Append(dst []byte, v int32) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, uint32(v)), nil
}

func (int32Serde) Decode(src []byte) (int32, error) {
	if len(src) != 4 {
		return 0, lengthError("Int32", 4, len(src))
	}
	return int32(binary.BigEndian.Uint32(src)), nil
}

// Int64 returns the serde for 8 big-endian bytes, like Java's LongSerde.
func Int64() Serde[int64] { return int64Serde{} }

type int64Serde struct{}

func (int64Serde) Append(dst []byte, v int64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(v)), nil
}

func (int64Serde) Decode(src []byte) (int64, error) {
	if len(src) != 8 {
		return 0, lengthError("Int64", 8, len(src))
	}
	return int64(binary.BigEndian.Uint64(src)), nil
}

// Float64 returns the serde for the 8 big-endian bytes of an IEEE 754 double,
// like Java's DoubleSerde.
func Float64() Serde[float64] { return float64Serde{} }

type float64Serde struct{}

// javaNaN is the one NaN that Java's Double.doubleToLongBits gives. Go's
// math.NaN has other bits.
const javaNaN = 0x7ff8000000000000

func (float64Serde) Append(dst []byte, v float64) ([]byte, error) {
	if math.IsNaN(v) {
		return binary.BigEndian.AppendUint64(dst, javaNaN), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v)), nil
}

func (float64Serde) Decode(src []byte) (float64, error) {
	if len(src) != 8 {
		return 0, lengthError("Float64", 8, len(src))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(src)), nil
}

func lengthError(name string, want, got int) error {
	return fmt.Errorf("serde.%s reads exactly %d bytes and got %d; use the serde that matches the topic's producer", name, want, got)
}
