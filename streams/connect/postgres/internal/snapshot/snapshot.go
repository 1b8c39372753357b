package snapshot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Snapshot is a pg_snapshot, and has the same text.
type Snapshot struct {
	xmin, xmax uint64
	running    []uint64
}

// Sees reports whether a committed transaction had ended when the snapshot was taken.
// Replication gives only the low half of an id, so the two must be under 2³¹ transactions apart.
func (s Snapshot) Sees(xid uint32) bool {
	full := s.xmax + uint64(int32(xid-uint32(s.xmax)))
	return full < s.xmax && !slices.Contains(s.running, full)
}

// MarshalText implements [encoding.TextMarshaler].
func (s Snapshot) MarshalText() ([]byte, error) {
	running := make([]string, len(s.running))
	for i, xid := range s.running {
		running[i] = strconv.FormatUint(xid, 10)
	}
	return fmt.Appendf(nil, "%d:%d:%s", s.xmin, s.xmax, strings.Join(running, ",")), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Snapshot) UnmarshalText(text []byte) error {
	var xids []uint64
	for part := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a snapshot: %w", text, err)
		}
		xids = append(xids, xid)
	}
	if len(xids) < 2 {
		return fmt.Errorf("%q is not a snapshot", text)
	}
	*s = Snapshot{xids[0], xids[1], xids[2:]}
	return nil
}
