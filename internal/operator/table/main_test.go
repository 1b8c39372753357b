package table_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }
