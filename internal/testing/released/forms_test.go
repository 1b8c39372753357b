package released

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
)

// A form is something that a fixture must hold, or its test would prove less than it seems to.
// Its patterns are for a record's key and value, with each byte taken as a character.
type form struct{ name, topic, key, value string }

var forms = []form{
	{"a row", "-changelog", `^r`, `^\x01`},
	{"a page of pending keys", "-changelog", `^o.{8}$`, `^\x01`},
	{"a key that failed to flush", "-changelog", `^h`, `^\x01`},
	{"something due", "final-changelog", `^t`, `^\x01\x00$`},
	{"a page of windows that are due", "tumbling-changelog", `^t`, `^\x01\x00.`},
	{"an earlier version", "-changelog", `^v`, `^\x01`},
	{"a suppressed change", "-changelog", `^s`, `^\x01`},
	{"a key's sliding windows", "sliding-changelog", `^w`, `^\x01`},
	{"a key's sessions", "session-changelog", `^w`, `^\x01`},
	{"a serial number", "-changelog", `^n$`, `^\x01`},
	{"the head of a value in chunks", "-changelog", `^r`, `^\xff\x01`},
	{"a count of chunks", "-changelog", `^\xff\x00r`, `^\x02$`},
	{"a second chunk", "-changelog", `^\xff\x01.{32}\x00\x00\x00\x01$`, `.`},
	{"a row that waits for its partner", "buyer-changelog", `^ro3$`, `c2:c.*Bob.*c4:c`},

	{"an unread row with headers", "moved-repartition", `.`, `^\x01[^\x80].*note`},
	{"an unread second piece", "moved-repartition", `.`, `^\x01\x80\x0d.{12}\x01\x02`},
	{"an unread change to a group", "by-parent-repartition", `.`, `^\x01.*p2:d.*p2:dddd`},
	{"an unread subscription", "subscriptions-repartition", `.`, `^\x01.*c3.*o4`},
	{"an unread answer", "answers-repartition", `.`, `^\x01.*o3.*c4.*Dee`},

	{"a manifest", "-meta", `^manifest/1/`, `"definitions":`},
	{"a horizon", "-meta", `^horizon/`, `"offsets":`},
	{"a checkpoint within an envelope", "-meta", `^task/`, `"rows":`},
	{"a checkpoint with clocks", "-meta", `^task/`, `"clocks":`},
	{"a checkpoint with key headers", "-meta", `^task/`, `"keyHeaders":`},
}

func wantEveryForm(t *testing.T, d *dump) {
	t.Helper()
	for _, f := range forms {
		if !hasForm(d, f.name) {
			t.Errorf("the fixture lacks %s", f.name)
		}
	}
}

func hasForm(d *dump, name string) bool {
	for _, f := range forms {
		for _, topic := range d.topics {
			if f.name != name || !strings.HasSuffix(topic.name, f.topic) {
				continue
			}
			for _, r := range topic.toBeRead() {
				if matches(f.key, r.key) && matches(f.value, r.value) {
					return true
				}
			}
		}
	}
	return false
}

// toBeRead returns the records of an internal topic that still count.
func (t *topic) toBeRead() (all []record) {
	for _, p := range t.partitions {
		records := p.records
		if isRepartition(t.name) {
			records = records[max(0, p.committed-p.start):]
		}
		for _, r := range latest(records) {
			all = append(all, r)
		}
	}
	return all
}

func matches(pattern string, b []byte) bool {
	var text bytes.Buffer
	for _, c := range b {
		text.WriteRune(rune(c))
	}
	return regexp.MustCompile("(?s)" + pattern).Match(text.Bytes())
}
