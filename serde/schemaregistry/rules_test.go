package schemaregistry_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// The schema is one that the serde registers, and so has inherited the subject's rules.
func TestASchemaWithRulesIsRefusedWhereTheyWouldRun(t *testing.T) {
	for rules, refused := range map[string]struct{ read, write bool }{
		`"domainRules":[{"name":"pii","type":"ENCRYPT","mode":"WRITEREAD"}]`:                 {true, true},
		`"encodingRules":[{"name":"pii","type":"ENCRYPT_PAYLOAD","mode":"WRITEREAD"}]`:       {true, true},
		`"domainRules":[{"name":"pii","type":"CEL","mode":"WRITE"}]`:                         {false, true},
		`"migrationRules":[{"name":"pii","type":"JSONATA","mode":"DOWNGRADE"}]`:              {true, false},
		`"domainRules":[{"name":"pii","type":"ENCRYPT","mode":"WRITEREAD","disabled":true}]`: {false, false},
	} {
		f := serdetest.NewRegistry(t)
		answerFirst(f, 1000, "/schemas/ids/1/versions", http.StatusOK, `[{"subject":"t-value","version":1}]`)
		answerFirst(f, 1000, "/schemas/ids/1", http.StatusOK, fmt.Sprintf(`{"schema":%q,"ruleSet":{%s}}`, fromThenTo, rules))
		expect := func(refused bool, err error) {
			t.Helper()
			if refused {
				serdetest.Misconfigured(t, err, `rule "pii"`, "schemaregistry.IgnoreRules")
			} else {
				serdetest.NoError(t, err)
			}
		}
		expect(refused.read, serdetest.ErrOf(serdetest.Values(avro.Of[Transfer](f.Client), "t").Decode(aThenB)))
		expect(refused.write, serdetest.ErrOf(serdetest.Values(avro.Of[Transfer](f.Client), "t").Append(nil, Transfer{})))

		s := serdetest.Values(avro.Of[Transfer](serdetest.Connect(t, f.Server.URL(), schemaregistry.IgnoreRules())), "t")
		serdetest.Equal(t, serdetest.Encode(t, s, serdetest.Decode(t, s, aThenB)), aThenB)
	}
}
