package released

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A dump is all that a cluster and its registry hold of the app. As text it has a line
// for each thing: a word, and then fields that are Go literals or nil.
type dump struct {
	cluster string
	schemas []schema
	topics  []*topic
}

type schema struct {
	subject     string
	version, id int
	text        string
}

type topic struct {
	name       string
	id         [16]byte
	settings   map[string]string
	partitions []*partition
}

type partition struct {
	start   int64
	records []record // one for each offset from there

	committed int64 // the group's offset, or -1
	metadata  string
}

type record struct {
	kind       kind
	time       int64
	key, value []byte
	headers    []kgo.RecordHeader
}

type kind string

const (
	plain         kind = "plain"
	transactional kind = "txn"
	marker        kind = "commit"
)

func (p *partition) end() int64 { return p.start + int64(len(p.records)) }

// records leaves out the markers, and gives none for a topic that is not there.
func (d *dump) records(name string) (all []record) {
	for _, t := range d.topics {
		for i := 0; t.name == name && i < len(t.partitions); i++ {
			all = append(all, t.partitions[i].records...)
		}
	}
	return slices.DeleteFunc(all, func(r record) bool { return r.kind == marker })
}

// latest returns what compaction would leave of some records, by key.
func latest(records []record) map[string]record {
	rows := map[string]record{}
	for _, r := range records {
		rows[string(r.key)] = r
		if r.value == nil {
			delete(rows, string(r.key))
		}
	}
	return rows
}

func (d *dump) text() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "cluster %q\n", d.cluster)
	for _, s := range d.schemas {
		fmt.Fprintf(&b, "schema %q %d %d %#q\n", s.subject, s.version, s.id, s.text)
	}
	for _, t := range d.topics {
		fmt.Fprintf(&b, "\ntopic %q %x\n", t.name, t.id)
		for _, name := range slices.Sorted(maps.Keys(t.settings)) {
			fmt.Fprintf(&b, "setting %q %q\n", name, t.settings[name])
		}
		for number, p := range t.partitions {
			fmt.Fprintf(&b, "partition %d %d\n", number, p.start)
			if p.committed >= 0 {
				fmt.Fprintf(&b, "group %d %q\n", p.committed, p.metadata)
			}
			for i, r := range p.records {
				fmt.Fprintf(&b, "\t%s %d", r.kind, p.start+int64(i))
				if r.kind != marker {
					fmt.Fprintf(&b, " %d %s %s", r.time, literal(r.key), literal(r.value))
				}
				for _, h := range r.headers {
					fmt.Fprintf(&b, " %q %s", h.Key, literal(h.Value))
				}
				b.WriteByte('\n')
			}
		}
	}
	return b.Bytes()
}

func literal(b []byte) string {
	switch {
	case b == nil:
		return "nil"
	case bytes.HasPrefix(b, []byte("{")):
		return fmt.Sprintf("%#q", b)
	}
	return fmt.Sprintf("%+q", b)
}

func parseDump(t *testing.T, text []byte) *dump {
	t.Helper()
	var (
		d  dump
		in *topic
		p  *partition
	)
	for line := range strings.Lines(string(text)) {
		f := &fields{t, strings.TrimSpace(line)}
		switch word := f.text(); word {
		case "":
		case "cluster":
			d.cluster = f.text()
		case "schema":
			d.schemas = append(d.schemas, schema{f.text(), int(f.number()), int(f.number()), f.text()})
		case "topic":
			in = &topic{name: f.text(), settings: map[string]string{}}
			var id []byte
			_, err := fmt.Sscanf(f.text(), "%x", &id)
			check(t, err)
			in.id, d.topics = [16]byte(id), append(d.topics, in)
		case "setting":
			name := f.text()
			in.settings[name] = f.text()
		case "partition":
			f.expect(int64(len(in.partitions)))
			p = &partition{start: f.number(), committed: -1}
			in.partitions = append(in.partitions, p)
		case "group":
			p.committed, p.metadata = f.number(), f.text()
		case string(marker):
			f.expect(p.end())
			p.records = append(p.records, record{kind: marker})
		case string(plain), string(transactional):
			f.expect(p.end())
			r := record{kind: kind(word), time: f.number(), key: f.bytes(), value: f.bytes()}
			for f.rest != "" {
				r.headers = append(r.headers, kgo.RecordHeader{Key: f.text(), Value: f.bytes()})
			}
			p.records = append(p.records, r)
		default:
			t.Fatalf("a dump has the line %q", line)
		}
	}
	return &d
}

// fields are what is left of a line.
type fields struct {
	t    *testing.T
	rest string
}

func (f *fields) bytes() []byte {
	quoted, err := strconv.QuotedPrefix(f.rest)
	if err != nil {
		var word string
		word, f.rest, _ = strings.Cut(f.rest, " ")
		if word == "nil" {
			return nil
		}
		return []byte(word)
	}
	text, err := strconv.Unquote(quoted)
	check(f.t, err)
	f.rest = strings.TrimSpace(f.rest[len(quoted):])
	return []byte(text)
}

func (f *fields) text() string { return string(f.bytes()) }

func (f *fields) number() int64 {
	n, err := strconv.ParseInt(f.text(), 10, 64)
	check(f.t, err)
	return n
}

func (f *fields) expect(want int64) {
	if got := f.number(); got != want {
		f.t.Fatalf("a dump has the number %d in the place of %d, before %q", got, want, f.rest)
	}
}
