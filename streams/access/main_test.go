package access_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/streams/access"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// Every secret in these tests starts with mark, so that one look finds any that leaks.
const (
	mark     = "s3cret"
	password = kafkatest.Password

	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError also checks that the error holds no secret.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
	wantNoSecret(t, err.Error())
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	const startOfAKey, startOfAJWT = "MIGHAgEA", "eyJ"
	for _, secret := range []string{mark, strings.ToUpper(mark), startOfAKey, startOfAJWT} {
		if strings.Contains(text, secret) {
			t.Errorf("a secret (%s) shows in:\n%s", secret, text)
		}
	}
}

func propertiesFile(t *testing.T, lines ...string) string {
	t.Helper()
	return kafkatest.WriteFile(t, "client.properties", strings.Join(lines, "\n"))
}

func fromLines(t *testing.T, lines ...string) access.Settings {
	t.Helper()
	s, err := access.FromFile(propertiesFile(t, lines...))
	check(t, err)
	return s
}

// inline writes PEM as a property's value, as Kafka's documentation does.
func inline(pem string) string { return strings.ReplaceAll(strings.TrimSpace(pem), "\n", " \\\n  ") }
