package kafka

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// usualGrowth is the most by which ordinary records grow from the wire to memory.
	// The size of a fetch allows for that much.
	usualGrowth = 32

	// recordOverhead is the memory that a fetched record takes beside its bytes.
	recordOverhead = 256

	defaultRoom = 16 << 20
)

var errNoRoom = errors.New("the fetch has decompressed all that there is room for")

// A decompressor bounds the memory that a client's fetches take. Their size on the
// wire does not, as records may compress a thousandfold. Once the batches since the
// last poll have outgrown their room it decompresses no more, and the client fetches
// the rest again. It always decompresses one.
type decompressor struct {
	inner   kgo.Decompressor
	backoff func(failures int) time.Duration
	room    func() int64

	excess  atomic.Int64
	refused atomic.Bool
}

// newDecompressor takes the options of the client that will use it.
func newDecompressor(options []kgo.Opt, room func() int64) (*decompressor, error) {
	if room == nil {
		room = func() int64 { return defaultRoom }
	}
	// Only a client makes a decompressor that obeys kgo.MaxDecompressBatchBytes.
	client, err := offlineClient(options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	inner, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	backoff, _ := client.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration)
	return &decompressor{inner: inner, backoff: backoff, room: room}, nil
}

// options make a client use the decompressor, and not back off from a partition that it refused.
func (d *decompressor) options() []kgo.Opt {
	return []kgo.Opt{kgo.WithDecompressor(d), kgo.RetryBackoffFn(func(failures int) time.Duration {
		if d.refused.Swap(false) {
			return 0
		}
		return d.backoff(failures)
	})}
}

// Decompress implements kgo.Decompressor.
func (d *decompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.excess.Load() > max(0, d.room()) {
		d.refused.Store(true)
		return nil, errNoRoom
	}
	records, err := d.inner.Decompress(src, codec)
	d.excess.Add(int64(max(0, memoryOf(records)-usualGrowth*len(src))))
	return records, err
}

// memoryOf weighs the records of a batch, each of which starts with its length.
func memoryOf(records []byte) int {
	size := cap(records)
	for len(records) > 0 {
		length, n := binary.Varint(records)
		if n <= 0 || length < 0 || length > int64(len(records)-n) {
			break
		}
		size, records = size+recordOverhead, records[n+int(length):]
	}
	return size
}

// reset follows each poll.
func (d *decompressor) reset() { d.excess.Store(0) }
