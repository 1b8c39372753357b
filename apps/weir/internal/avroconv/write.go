package avroconv

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/internal/avrowire"
)

// AppendScalar is the inverse of [Scalar]. It goes by the value's text, so "7" fits
// a long and 7 a string, and a union takes the first branch that fits. It never rounds,
// except to a float or a double.
func AppendScalar(dst []byte, t *avrowire.Type, v scalar.Value) ([]byte, error) {
	for i, option := range t.Options() {
		out := dst
		if t.Kind == avrowire.Union {
			out = binary.AppendVarint(out, int64(i))
		}
		if out, ok := appendScalar(out, option, v); ok {
			return out, nil
		}
	}
	return dst, fmt.Errorf("%.60s does not fit the type %s", v.AppendJSON(nil), describe(t))
}

func appendScalar(dst []byte, t *avrowire.Type, v scalar.Value) (out []byte, ok bool) {
	if v.Kind == scalar.Null || v.Kind == scalar.Nested {
		return dst, t.Kind == avrowire.Null && v.Kind == scalar.Null
	}
	switch t.Kind {
	case avrowire.Boolean:
		i := slices.Index([]string{"false", "true"}, v.Text)
		return append(dst, byte(i)), i >= 0
	case avrowire.Int, avrowire.Long:
		n, ok := wholeOf(t, v)
		return binary.AppendVarint(dst, n), ok && (t.Kind == avrowire.Long || n == int64(int32(n)))
	case avrowire.Float:
		f, err := strconv.ParseFloat(v.Text, 32)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), err == nil
	case avrowire.Double:
		f, err := strconv.ParseFloat(v.Text, 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), err == nil
	case avrowire.String:
		return append(binary.AppendVarint(dst, int64(len(v.Text))), v.Text...), true
	case avrowire.Enum:
		i := slices.Index(t.Symbols, v.Text)
		return binary.AppendVarint(dst, int64(i)), i >= 0
	case avrowire.Bytes:
		content, ok := bytesOf(t, v)
		return append(binary.AppendVarint(dst, int64(len(content))), content...), ok
	case avrowire.Fixed:
		content, ok := bytesOf(t, v)
		return append(dst, content...), ok && len(content) == t.Size
	default:
		return dst, false
	}
}

func wholeOf(t *avrowire.Type, v scalar.Value) (int64, bool) {
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return n, true
	}
	exact, err := v.Rat()
	if err != nil && t.Logical != "" {
		exact, err = ticksOf(t, v)
	}
	if err != nil {
		return 0, false
	}
	return exact.Num().Int64(), exact.IsInt() && exact.Num().IsInt64()
}

func ticksOf(t *avrowire.Type, v scalar.Value) (*big.Rat, error) {
	if strings.HasPrefix(t.Logical, "time-") {
		v.Text = "1970-01-01T" + v.Text
	}
	at, err := v.Time()
	seconds := new(big.Rat).Add(big.NewRat(at.Unix(), 1), big.NewRat(int64(at.Nanosecond()), int64(time.Second)))
	if t.Logical == "date" {
		return seconds.Quo(seconds, big.NewRat(secondsPerDay, 1)), err
	}
	return seconds.Mul(seconds, big.NewRat(ticks[t.Logical], 1)), err
}

func bytesOf(t *avrowire.Type, v scalar.Value) (content []byte, ok bool) {
	var err error
	switch t.Logical {
	case "decimal":
		return unscaled(t, v)
	case "uuid":
		content, err = hex.DecodeString(strings.ReplaceAll(v.Text, "-", ""))
	default:
		content, err = base64.StdEncoding.DecodeString(v.Text)
	}
	return content, err == nil
}

// unscaled gives a decimal in two's complement, in as few bytes as Java takes.
func unscaled(t *avrowire.Type, v scalar.Value) (content []byte, ok bool) {
	exact, err := v.Rat()
	if err != nil {
		return nil, false
	}
	exact.Mul(exact, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)))
	n := exact.Num()
	if !exact.IsInt() || len(new(big.Int).Abs(n).String()) > t.Precision {
		return nil, false
	}
	sign := byte(0)
	if n.Sign() < 0 {
		n, sign = new(big.Int).Not(n), 0xff
	}
	content = n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := range content {
		content[i] ^= sign
	}
	return append(bytes.Repeat([]byte{sign}, max(t.Size-len(content), 0)), content...), true
}
