package postgres

import (
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect"
)

// A logPoint is a place in the server's log, and when the log had got there. A polled table has only the time.
type logPoint struct {
	lsn  pglogrepl.LSN
	time time.Time
}

// A lagMeter holds how far each table has been delivered, and where the server's log ends. It outlives
// the sessions, and the lag is worked out when it is asked for, so that grows while the source is held up.
type lagMeter struct {
	mu     sync.Mutex
	end    logPoint
	tables []logPoint
}

func (m *lagMeter) setEnd(end logPoint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.end = end
}

// setDelivered notes where the tables are, given where the stream is. All that they have sent must be committed.
func (m *lagMeter) setDelivered(tables []*table, stream *logPoint, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stream.lsn >= m.end.lsn && m.end.time.After(stream.time) {
		stream.time = m.end.time
	}
	for i, t := range tables {
		at := &m.tables[i]
		switch {
		case t.progress == nil:
		case at.time.IsZero():
			*at = logPoint{t.Position.LSN, since}
		case !t.flowing || t.behind || t.workState() == connect.Reloading:
		case !t.polled.complete.IsZero():
			at.time = t.polled.complete
		case stream.lsn != 0 && !stream.time.IsZero():
			*at = *stream
		}
	}
}

func (m *lagMeter) fill(tables []connect.TableStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, at := range m.tables {
		if at.lsn != 0 && at.lsn < m.end.lsn {
			tables[i].Lag = int64(m.end.lsn - at.lsn)
		}
		if !at.time.IsZero() {
			tables[i].LagSeconds = max(int64(time.Since(at.time).Seconds()), 0)
		}
	}
}
