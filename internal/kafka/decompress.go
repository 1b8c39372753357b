package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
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
)

var errNoRoom = errors.New("the fetch has unpacked all that there is room for")

// An Unpacker bounds the memory that a client's fetches take. Their size on the
// wire does not, as records may compress a thousandfold. Once the batches since the
// last poll have outgrown their room it unpacks no more, and the client fetches
// the rest again. It always unpacks one.
type Unpacker struct {
	inner   kgo.Decompressor
	backoff func(failures int) time.Duration
	room    func() int64

	excess  atomic.Int64
	refused atomic.Bool
}

// NewUnpacker returns an Unpacker for the client that has some options. Add its Options
// to those, and poll through it. room is called concurrently.
func NewUnpacker(options []kgo.Opt, room func() int64) (*Unpacker, error) {
	// Only a client makes a decompressor that obeys kgo.MaxDecompressBatchBytes.
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	client, err := kgo.NewClient(append(slices.Clip(options), kgo.WithContext(cancelled))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	inner, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	backoff, _ := client.OptValue(kgo.RetryBackoffFn).(func(int) time.Duration)
	return &Unpacker{inner: inner, backoff: backoff, room: room}, nil
}

// Options make a client use the Unpacker, and not back off from a partition that it refused.
func (u *Unpacker) Options() []kgo.Opt {
	return []kgo.Opt{kgo.WithDecompressor(u), kgo.RetryBackoffFn(func(failures int) time.Duration {
		if u.refused.Swap(false) {
			return 0
		}
		return u.backoff(failures)
	})}
}

// Decompress implements kgo.Decompressor.
func (u *Unpacker) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if u.excess.Load() > max(0, u.room()) {
		u.refused.Store(true)
		return nil, errNoRoom
	}
	records, err := u.inner.Decompress(src, codec)
	u.excess.Add(int64(max(0, memoryOf(records)-usualGrowth*len(src))))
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

// Poll is the client's PollFetches.
func (u *Unpacker) Poll(ctx context.Context, client *kgo.Client) kgo.Fetches {
	fetches := client.PollFetches(ctx)
	u.excess.Store(0)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i, p := range topic.Partitions {
				if errors.Is(p.Err, errNoRoom) {
					topic.Partitions[i].Err = nil
				}
			}
		}
	}
	return fetches
}
