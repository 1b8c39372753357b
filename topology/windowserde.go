package topology

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/window"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// WindowedSerde returns the serde for a topic whose keys are windowed. It writes
// what Kafka Streams' WindowedSerdes do: the key, and then the start in
// milliseconds, or for sessions the end and the start, each as 8 bytes, big-endian.
// Where no end is written, a window of another size is refused. Calendar windows are
// written as sessions are, and any that is not of that calendar is refused.
//
// A [Topic] with this serde places its records by the key alone, so that a key's
// windows share a partition. The result is nil if keys is, or if w is not valid.
func WindowedSerde[K any](keys serde.Serde[K], w Windows) serde.Serde[Windowed[K]] {
	windows := plan.Opaque[window.Windows](w).Reveal()
	if keys == nil || windows.Kind == 0 || windows.Size < 0 {
		return nil
	}
	if windows.Kind == window.CalendarWindows {
		calendar, err := window.NewCalendar(windows)
		if err != nil {
			return nil
		}
		// With its end, a window is read back as it was under any rules for the zone.
		return windowedSerde[K]{keys: keys, writesEnd: true, calendar: calendar}
	}
	return windowedSerde[K]{keys: keys, size: windows.Size.Milliseconds(), writesEnd: windows.Kind == window.SessionWindows}
}

type windowedSerde[K any] struct {
	keys      serde.Serde[K]
	size      int64
	writesEnd bool
	calendar  *window.Calendar // or nil
}

func spanOf[K any](key Windowed[K]) operator.Span {
	return operator.Span{Start: key.Start.UnixMilli(), End: key.End.UnixMilli()}
}

func inSpan[K any](key K, s operator.Span) Windowed[K] {
	return Windowed[K]{key, time.UnixMilli(s.Start).UTC(), time.UnixMilli(s.End).UTC()}
}

func (w windowedSerde[K]) suffix() int {
	if w.writesEnd {
		return operator.SpanSize
	}
	return operator.SpanSize / 2
}

func (w windowedSerde[K]) Append(dst []byte, key Windowed[K]) ([]byte, error) {
	s := spanOf(key)
	if !w.writesEnd && s.End != task.Plus(s.Start, w.size) { // as Decode works it out
		return nil, fmt.Errorf("%w: a window of %d ms would be read back as one of %d ms; give WindowedSerde the Windows that made it",
			serde.ErrMisconfigured, s.End-s.Start, w.size)
	}
	if w.calendar != nil && !w.calendar.Has(s) {
		return nil, fmt.Errorf("%w: the window from %v to %v is not one of the %v; give WindowedSerde the Windows that made it, "+
			"or if the zone's rules have changed since, topology.Sessions(0), which writes any window in the same bytes",
			serde.ErrMisconfigured, key.Start.UTC(), key.End.UTC(), w.calendar)
	}
	dst, err := w.keys.Append(dst, key.Key)
	switch {
	case err != nil:
		return nil, err
	case w.writesEnd:
		return s.Append(dst), nil
	}
	return binary.BigEndian.AppendUint64(dst, uint64(s.Start)), nil
}

func (w windowedSerde[K]) Decode(src []byte) (Windowed[K], error) {
	at := len(src) - w.suffix()
	if at < 0 {
		return Windowed[K]{}, fmt.Errorf("a windowed key takes at least %d bytes, and this one has %d", w.suffix(), len(src))
	}
	s := operator.Span{Start: int64(binary.BigEndian.Uint64(src[len(src)-8:]))}
	s.End = task.Plus(s.Start, w.size)
	if w.writesEnd {
		s.End = int64(binary.BigEndian.Uint64(src[at:]))
	}
	key, err := w.keys.Decode(src[:at])
	return inSpan(key, s), err
}

// AppendCanonical always writes the end, so that windows of any kind can meet.
func (w windowedSerde[K]) AppendCanonical(dst []byte, key Windowed[K]) (_ []byte, err error) {
	dst, err = operator.AppendCanonical(w.keys, dst, key.Key)
	return spanOf(key).Append(dst), err
}

func (w windowedSerde[K]) DecodeCanonical(src []byte) (Windowed[K], error) {
	inner, s, err := operator.CutSpan(src)
	if err != nil {
		return Windowed[K]{}, err
	}
	key, err := operator.DecodeCanonical(w.keys, inner)
	return inSpan(key, s), err
}

func (w windowedSerde[K]) WeirHeader(key Windowed[K]) ([]byte, error) {
	return operator.HeaderOf(w.keys, key.Key)
}

func (w windowedSerde[K]) Bind(to serde.Binding) serde.Serde[Windowed[K]] {
	w.keys = operator.Bind(w.keys, to)
	return w
}

func (w windowedSerde[K]) Check(ctx context.Context) error {
	if checker, ok := w.keys.(serde.Checker); ok {
		return checker.Check(ctx)
	}
	return nil
}

// PlacedBy has a repartition put a window where its key's records were aggregated.
func (w windowedSerde[K]) PlacedBy(canonical []byte) []byte {
	inner := canonical[:max(0, len(canonical)-operator.SpanSize)]
	if nested, ok := w.keys.(interface{ PlacedBy([]byte) []byte }); ok {
		return nested.PlacedBy(inner)
	}
	return inner
}

// unwindowed is PlacedBy for a key as it is written to a topic.
func (w windowedSerde[K]) unwindowed(written []byte) []byte {
	inner := written[:max(0, len(written)-w.suffix())]
	if nested, ok := w.keys.(unwindower); ok {
		return nested.unwindowed(inner)
	}
	return inner
}

type unwindower interface{ unwindowed(written []byte) []byte }

// placedWithoutWindow makes a partitioner overlook the windows that keys writes.
func placedWithoutWindow[K any](p task.Partitioner, keys serde.Serde[K]) task.Partitioner {
	if w, ok := keys.(unwindower); ok && p.Place != nil {
		place := p.Place
		p.Place = func(key []byte, partitions int32) int32 { return place(w.unwindowed(key), partitions) }
	}
	return p
}

// WeirAround returns the serde with another for the keys within.
func (w windowedSerde[K]) WeirAround(inner any) any {
	if keys, ok := inner.(serde.Serde[K]); ok {
		w.keys = keys
	}
	return w
}

// WeirWithin returns the serde of the keys within.
func (w windowedSerde[K]) WeirWithin() serde.Serde[K] { return w.keys }

// WeirEncoding describes the canonical bytes, for the check of an upgrade.
func (w windowedSerde[K]) WeirEncoding() (family, layout string) {
	keys := plan.EncodingOf(w.keys)
	if keys.Family != "" {
		keys.Family = "windowed " + keys.Family
	}
	return keys.Family, keys.Layout
}
