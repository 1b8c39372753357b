package access_test

import (
	"crypto/x509"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/access"
)

// idWritten returns the schema id of a string that is written under a file's settings.
func idWritten(t *testing.T, registry *srfake.Registry, lines ...string) (byte, error) {
	t.Helper()
	client, err := fromLines(t, append(lines, "schema.registry.url="+registry.URL())...).RegistryClient(schemaregistry.ReplicaLag(0))
	check(t, err)
	record, err := serde.ToCodec(avro.Of[string](client), "t").Encode("a")
	if err != nil {
		return 0, err
	}
	return record[4], nil
}

func TestUseLatestVersionWritesWithThatOrNotAtAll(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	const off, latest = "auto.register.schemas=false", "use.latest.version=true"
	want := func(id byte, lines ...string) {
		t.Helper()
		if got, err := idWritten(t, registry, lines...); got != id || err != nil {
			t.Errorf("with %q the id is %d (%v), want %d", lines, got, err, id)
		}
	}
	registry.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `"string"`})
	registry.SeedSchema("t-value", 2, 2, sr.Schema{Schema: `{"type":"string","avro.java.string":"String"}`})
	want(2, off, latest)
	want(1, latest) // as in Java, where registering comes first

	registry.SeedSchema("t-value", 3, 3, sr.Schema{Schema: `["null","string"]`})
	_, err := idWritten(t, registry, off, latest)
	wantError(t, err, "use.latest.version", `"t-value"`, "remove the setting")
	want(1, off)
}

func TestNormalizeSchemasAndDisabledRulesAreObeyed(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	var normalized atomic.Int64
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && r.URL.Query().Get("normalize") == "true" {
			normalized.Add(1)
		}
		if r.URL.Path != "/schemas/ids/1" {
			return false
		}
		_, _ = w.Write([]byte(`{"schema":"\"string\"","ruleSet":{"domainRules":[{"name":"short","type":"CEL","mode":"WRITE"}]}}`))
		return true
	})
	const advice = "rule.executors._default_.disabled=true"
	_, err := idWritten(t, registry, "normalize.schemas=true")
	wantError(t, err, `"short"`, advice)
	if n := normalized.Load(); n != 2 {
		t.Errorf("of the lookup and the registration, %d were normalized", n)
	}
	_, err = idWritten(t, registry, advice)
	check(t, err)
}

func TestASerializerSettingThatWeirCannotObeyIsRefusedByName(t *testing.T) {
	const confluent = "io.confluent.kafka.serializers."
	for _, line := range []string{
		"value.subject.name.strategy=" + confluent + "subject.RecordNameStrategy",
		"key.subject.name.strategy=" + confluent + "subject.TopicRecordNameStrategy",
		"subject.name.strategy.type=RECORD",
		"context.name.strategy=com.example.ByTeam",
		"reference.subject.name.strategy=" + confluent + "subject.QualifiedReferenceSubjectNameStrategy",
		"value.schema.id.serializer=" + confluent + "schema.id.HeaderSchemaIdSerializer",
		"use.schema.id=7",
		"use.latest.with.metadata=major=2",
		"rule.executors=encrypt",
		"producer.auto.register.schemas=false",
		"consumer.use.latest.version=true",
	} {
		name, _, _ := strings.Cut(line, "=")
		_, err := access.FromFile(propertiesFile(t, line))
		wantError(t, err, name)
	}
	fromLines(t, "value.subject.name.strategy="+confluent+"subject.TopicNameStrategy", "use.schema.id=-1", "use.latest.version=false",
		"value.schema.id.deserializer="+confluent+"schema.id.DualSchemaIdDeserializer",
		"producer.key.subject.name.strategy="+confluent+"subject.TopicNameStrategy",
		"latest.compatibility.strict=false", "specific.avro.reader=true", "value.serializer="+confluent+"KafkaAvroSerializer")
}

func TestAPasswordlessStoreOpensWithAnyPassword(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	client := root.Issue(t, "client")
	r := newRegistry(t, root.Issue(t, "server").ServerConfig(root))
	trustStore, err := pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{root.Certificate}, "")
	check(t, err)
	keyStore, err := pkcs12.Passwordless.Encode(client.Key, client.Certificate, nil, "")
	check(t, err)

	secret := access.Text(password)
	registry, err := r.with(access.TLS{CA: access.Text(string(trustStore)), CAPassword: secret, Cert: access.Text(string(keyStore)), StorePassword: secret}).RegistryClient()
	check(t, err)
	check(t, avro.Of[string](registry).(serde.Checker).Check(t.Context()))
	r.wantClient(t, "client")
}
