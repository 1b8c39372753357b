package access_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/access"
)

func TestSettingsShowNoSecretHoweverTheyArePrinted(t *testing.T) {
	s := fromLines(t, "security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=shop", "sasl.password="+password,
		"ssl.key.password="+password, "schema.registry.url=https://shop:"+mark+"@registry", "bearer.auth.token="+password)
	s.SASL.OAuth.Token = access.File(password)
	private := struct{ settings access.Settings }{s} // fmt calls no method on this field

	var shown strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&shown, strings.Repeat(verb, 5), s, &s, s.TLS, private, s.SASL.Password)
	}
	slog.New(slog.NewTextHandler(&shown, nil)).Info("settings", "public", s, "private", private)
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("settings", "public", s, "password", s.SASL.Password)
	check(t, json.NewEncoder(&shown).Encode(s))

	wantNoSecret(t, shown.String())
	if !strings.Contains(shown.String(), "User:shop") {
		t.Errorf("what is no secret does not show either:\n%s", &shown)
	}
}

func TestIncompleteLoginIsRefused(t *testing.T) {
	secret := access.Text(password)
	for want, login := range map[string]access.SASL{
		"credentials and no mechanism":           {User: "shop", Password: secret},
		"GSSAPI (Kerberos)":                      {Mechanism: "gssapi"},
		"PLAIN needs a user and a password":      {Mechanism: "plain", Password: secret},
		"cannot read the file with the password": {Mechanism: "PLAIN", User: "shop", Password: access.File(password)},
		"the file with the password is empty":    {Mechanism: "PLAIN", User: "shop", Password: access.File(kafkatest.WriteFile(t, "empty", "\n"))},
		"OAuth needs a token":                    {Mechanism: "OAUTHBEARER"},
		"both a token and a token endpoint":      {Mechanism: "OAUTHBEARER", OAuth: access.OAuth{Token: secret, URL: "https://127.0.0.1"}},
		"with no credentials in it":              {Mechanism: "OAUTHBEARER", OAuth: access.OAuth{URL: "https://a:s3cret@127.0.0.1", ClientID: "a", ClientSecret: secret}},
	} {
		_, err := access.Settings{SASL: login}.ClientOptions()
		wantError(t, err, "Kafka's SASL", want)
	}
}
