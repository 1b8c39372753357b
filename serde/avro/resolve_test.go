package avro

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde/internal/serdetest"
)

var (
	userV1 = recordSchema("User",
		`{"name":"name","type":"string"}`,
		`{"name":"visits","type":"int"}`,
		`{"name":"fax","type":"string","default":"none"}`)
	userV2 = recordSchema("User",
		`{"name":"email","type":["null","string"],"default":null}`,
		`{"name":"visits","type":["null","long"]}`,
		`{"name":"fullName","type":"string","aliases":["name"]}`,
		`{"name":"plan","type":"string","default":"free"}`)
)

func TestOlderWriterIsResolved(t *testing.T) {
	type User struct {
		Email    *string `avro:"email"`
		Visits   *int64  `avro:"visits"`
		FullName string  `avro:"fullName"`
		Plan     string  `avro:"plan"`
	}
	f := serdetest.NewRegistry(t)
	src := f.Produce(userV1, record{"name": "Ada", "visits": 3, "fax": "1"})

	serdetest.Equal(t, serdetest.Decode(t, Of[User](f.Client, Schema(userV2)), src), User{nil, new(int64(3)), "Ada", "free"})
	serdetest.Equal(t, serdetest.Decode(t, Generic(f.Client, Schema(userV2)), src),
		record{"email": nil, "visits": record{"long": int64(3)}, "fullName": "Ada", "plan": "free"})
}

func TestNewerWriterIsResolved(t *testing.T) {
	type User struct {
		Name   string `avro:"name"`
		Visits int32  `avro:"visits"`
		Fax    string `avro:"fax,default=none"`
	}
	f := serdetest.NewRegistry(t)
	src := f.Produce(recordSchema("com.example.User",
		`{"name":"tags","type":{"type":"map","values":{"type":"array","items":"string"}}}`,
		`{"name":"visits","type":"int"}`,
		`{"name":"name","type":"string"}`),
		record{"tags": record{"a": []any{"b"}}, "visits": 3, "name": "Ada"})

	serdetest.Equal(t, serdetest.Decode(t, Of[User](f.Client), src), User{"Ada", 3, "none"})
	serdetest.Equal(t, serdetest.Decode(t, Generic(f.Client, Schema(userV1)), src), record{"name": "Ada", "visits": int32(3), "fax": "none"})
}

func TestIncompatibleWriterIsNamedAndFetchedOnce(t *testing.T) {
	f := serdetest.NewRegistry(t)
	src := f.Produce(recordSchema("User", `{"name":"name","type":"string"}`), record{"name": "Ada"})
	s := Generic(f.Client, Schema(userV1))
	for range 2 {
		serdetest.Permanent(t, serdetest.ErrOf(s.Decode(src)), "schema id 1 is incompatible", "visits", "default")
	}
	serdetest.Equal(t, f.Requests.Load(), 1)
}

func TestTimeInAnotherUnitIsRefusedNotMisread(t *testing.T) {
	const micros = `{"type":"long","logicalType":"timestamp-micros"}`
	f := serdetest.NewRegistry(t)
	at := time.UnixMicro(1_700_000_000_000_001).UTC()
	src := f.Produce(recordSchema("Event", fmt.Sprintf(`{"name":"at","type":%s}`, micros)), record{"at": at})
	{
		type Event struct {
			At *time.Time `avro:"at"`
		}
		serdetest.Permanent(t, serdetest.ErrOf(Of[Event](f.Client).Decode(src)), `field "at"`, `avro:",timestamp-micros"`)
	}
	{
		type Event struct {
			At time.Time `avro:"at"`
		}
		serdetest.Permanent(t, serdetest.ErrOf(Of[Event](f.Client).Decode(src)), "misread as timestamp-millis")
	}
	{
		type Event struct {
			At time.Time `avro:"at,timestamp-micros"`
		}
		serdetest.Equal(t, serdetest.Decode(t, Of[Event](f.Client), src).At, at)
	}
}
