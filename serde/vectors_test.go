package serde_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"math/big"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/jsonschema"
	"github.com/weirstreams/weir/serde/protobuf"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

var python = flag.String("python", "", "an interpreter with the packages that testdata/confluent.py names; it makes the vectors anew")

const vectorsPath = "testdata/vectors.json"

// vectors is what weir and Confluent's Python client have written for the same values,
// each with a registry of its own. The script has read weir's, and found those values.
type vectors struct {
	Client    string `json:"client"`
	Weir      side   `json:"weir"`
	Confluent side   `json:"confluent"`
}

type side struct {
	Records  map[string][]byte  `json:"records"` // by topic
	Registry []sr.SubjectSchema `json:"registry"`
}

// A sample is one value with its serde.
type sample struct {
	write func(topic string) []byte
	read  func(record []byte)
}

func sampleOf[T any](t *testing.T, s serde.Serde[T], want T, equal func(a, b T) bool) sample {
	return sample{
		write: func(topic string) []byte { return serdetest.Encode(t, serdetest.Values(s, topic), want) },
		read: func(record []byte) {
			if got := serdetest.Decode(t, s, record); !equal(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		},
	}
}

func equal[T comparable](a, b T) bool { return a == b }

type payment struct {
	Amount  *big.Rat      `avro:"amount"`
	Fee     *big.Rat      `avro:"fee"`
	ID      string        `avro:"id"`
	Day     time.Time     `avro:"day"`
	Opens   time.Duration `avro:"opens"`
	Closes  time.Duration `avro:"closes"`
	Sent    time.Time     `avro:"sent"`
	Settled time.Time     `avro:"settled"`
	Local   time.Time     `avro:"local"`
}

func (p payment) equal(q payment) bool {
	return p.Amount.Cmp(q.Amount) == 0 && p.Fee.Cmp(q.Fee) == 0 && p.ID == q.ID && p.Day.Equal(q.Day) && p.Opens == q.Opens &&
		p.Closes == q.Closes && p.Sent.Equal(q.Sent) && p.Settled.Equal(q.Settled) && p.Local.Equal(q.Local)
}

type price struct {
	Cents int64 `avro:"cents" json:"cents"`
}

type product struct {
	Name  string `avro:"name"  json:"name"`
	Price price  `avro:"price" json:"price"`
}

func shopText(t *testing.T, file string) string {
	text, err := os.ReadFile("testdata/shop/" + file)
	serdetest.NoError(t, err)
	return string(text)
}

// samples has the twins of the script's, by topic.
func samples(t *testing.T, c *schemaregistry.Client) map[string]sample {
	at, tea := time.Date(1969, 7, 20, 20, 17, 40, 123456000, time.UTC), product{"grüner Tee", price{1<<53 + 1}}
	message := func(name protoreflect.FullName, json string, strategy schemaregistry.SubjectStrategy) sample {
		m := serdetest.ShopMessage(t, name, json)
		return sampleOf(t, protobuf.Dynamic(c, m.Descriptor(), protobuf.Subjects(strategy)), m, func(a, b *dynamicpb.Message) bool { return proto.Equal(a, b) })
	}
	all := map[string]sample{
		"avro-string": sampleOf(t, avro.Of[string](c), "key", equal),
		"avro-bytes":  sampleOf(t, avro.Of[[]byte](c), []byte{0, 0xff}, bytes.Equal),
		"avro-logical": sampleOf(t, avro.Of[payment](c, avro.SchemaFile("testdata/shop/payment.avsc")), payment{
			Amount: big.NewRat(-123456789012345678, 100), Fee: big.NewRat(128, 1000), ID: "123e4567-e89b-12d3-a456-426614174000",
			Day: time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC), Opens: 9*time.Hour + time.Millisecond, Closes: 17*time.Hour + time.Microsecond,
			Sent: at.Truncate(time.Millisecond), Settled: at, Local: at,
		}, payment.equal),
		"protobuf-second": message("shop.Refund", `{"orderId": -7}`, nil),
		"protobuf-nested": message("shop.Order.Line", `{"count": 2}`, nil),
	}
	for name, strategy := range map[string]schemaregistry.SubjectStrategy{"topic": nil, "record": schemaregistry.RecordName, "both": schemaregistry.TopicRecordName} {
		all["avro-"+name] = sampleOf(t, avro.Of[product](c, avro.SchemaFile("testdata/shop/product.avsc"), avro.Subjects(strategy),
			avro.References(schemaregistry.Reference{Name: "shop.Price", Subject: "price-avro", Schema: shopText(t, "price.avsc")})), tea, equal)
		all["json-"+name] = sampleOf(t, jsonschema.Of[product](c, jsonschema.SchemaFile("testdata/shop/product.json"), jsonschema.Subjects(strategy),
			jsonschema.References(schemaregistry.Reference{Name: "price.json", Subject: "price-json", Schema: shopText(t, "price.json")})), tea, equal)
		all["protobuf-"+name] = message("shop.Order", `{"id": "9007199254740993", "labels": {"gift": "yes"}, "placed": "1969-07-20T20:17:40.123456Z",
			"lines": [{"product": {"sku": "tea", "price": {"currency": "€", "cents": -250}}, "count": 2}]}`, strategy)
	}
	return all
}

func (s side) serve(t *testing.T, opts ...schemaregistry.Option) *schemaregistry.Client {
	f := serdetest.NewRegistry(t, opts...)
	// By id, so that a schema comes after those that it refers to.
	for _, entry := range slices.SortedFunc(slices.Values(s.Registry), func(a, b sr.SubjectSchema) int { return a.ID - b.ID }) {
		f.Server.SeedSchema(entry.Subject, entry.Version, entry.ID, entry.Schema)
	}
	return f.Client
}

func (s side) subjects() (names []string) {
	for _, entry := range s.Registry {
		names = append(names, entry.Subject)
	}
	return names
}

func TestRecordsAndSubjectsAgreeWithConfluentsClient(t *testing.T) {
	if *python != "" {
		makeVectors(t)
	}
	var v vectors
	text, err := os.ReadFile(vectorsPath)
	serdetest.NoError(t, err)
	serdetest.NoError(t, json.Unmarshal(text, &v))
	serdetest.Equal(t, v.Weir.subjects(), v.Confluent.subjects())

	for topic, s := range samples(t, v.Confluent.serve(t)) {
		s.read(v.Confluent.Records[topic])
	}
	// With no leave to register, a serde finds its id only if its schema is as it was.
	for topic, s := range samples(t, v.Weir.serve(t, schemaregistry.NoAutoRegister())) {
		serdetest.Equal(t, s.write(topic), v.Weir.Records[topic])
		if !strings.HasPrefix(topic, "json") { // whose spaces and escapes are free
			serdetest.Equal(t, v.Weir.Records[topic][5:], v.Confluent.Records[topic][5:])
		}
	}
}

func makeVectors(t *testing.T) {
	ours, theirs := serdetest.NewRegistry(t), serdetest.NewRegistry(t)
	v := vectors{Weir: side{Records: map[string][]byte{}}}
	all := samples(t, ours.Client)
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		v.Weir.Records[topic] = all[topic].write(topic)
	}
	written, err := json.Marshal(v.Weir.Records)
	serdetest.NoError(t, err)
	script := exec.CommandContext(t.Context(), *python, "testdata/confluent.py", ours.Server.URL(), theirs.Server.URL())
	script.Stdin, script.Stderr = bytes.NewReader(written), t.Output()
	answer, err := script.Output()
	serdetest.NoError(t, err)
	serdetest.NoError(t, json.Unmarshal(answer, &v))

	v.Weir.Registry, v.Confluent.Registry = contents(t, ours), contents(t, theirs)
	text, err := json.MarshalIndent(v, "", " ")
	serdetest.NoError(t, err)
	serdetest.NoError(t, os.WriteFile(vectorsPath, append(text, '\n'), 0o600))
}

func contents(t *testing.T, f *serdetest.Registry) (all []sr.SubjectSchema) {
	client, err := sr.NewClient(sr.URLs(f.Server.URL()))
	serdetest.NoError(t, err)
	subjects, err := client.Subjects(t.Context())
	serdetest.NoError(t, err)
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		versions, err := client.Schemas(t.Context(), subject)
		serdetest.NoError(t, err)
		all = append(all, versions...)
	}
	return all
}
