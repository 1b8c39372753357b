package monitoring

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

const (
	root     = "../../../../"
	testdata = root + "streams/monitor/testdata/"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
