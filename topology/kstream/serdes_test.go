package kstream_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology/kstream"
)

func TestNewSerdesEncodeWhatIsRepartitioned(t *testing.T) {
	d := through(t, func(s stream) stream {
		return repartition(kstream.WithValueSerde(kstream.WithKeySerde(s, serde.JSON[string]()), serde.JSON[string]()))
	})
	streamstest.Send(d, in, "not JSON", "nor this")
	operatortest.WantWrites(t, d, out, "not JSON=nor this")
}
