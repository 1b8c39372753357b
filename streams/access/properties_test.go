package access_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirstreams/weir/streams/access"
)

func TestAFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	text := `# a comment \
! another
bootstrap.servers = SASL_SSL://one:9093, \
    two:9093
security.protocol:SASL_SSL
sasl.mechanism SCRAM-SHA-512  
sasl.jaas.config=` + scramModule + ` required \
    username='sh\u006fp'\
    password="s3cret é \\"${x};#\\\\" /* why */ serviceName=kafka;
ssl.truststore.location=C\:\\kafka\\trust.jks
ssl.keystore.location=
ssl.endpoint.identification.algorithm=https
sasl.login.refresh.window.factor=0.8
producer.security.protocol=SASL_SSL
acks=all
schema.registry.url=https://one:8081,https://two:8081
schema.registry.basic.auth.user.info=key:s3cret:more
`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	latin1, err := charmap.ISO8859_1.NewEncoder().String(text)
	check(t, err)
	for name, content := range map[string]string{
		"as it is": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
		"BOM": "\ufeff" + text, "UTF-16": utf16, "ISO 8859-1": latin1, "a last backslash": strings.TrimSpace(text) + `\`,
	} {
		t.Run(name, func(t *testing.T) {
			wantSettings(t, fromLines(t, content), access.Settings{
				Brokers: []string{"one:9093", "two:9093"}, TLS: &access.TLS{CA: access.File(`C:\kafka\trust.jks`)},
				SASL:     access.SASL{Mechanism: "SCRAM-SHA-512", User: "shop", Password: access.Text(`s3cret é "${x};#\`)},
				Registry: access.Registry{URL: "https://one:8081,https://two:8081", User: "key", Password: access.Text("s3cret:more")},
			})
		})
	}
}

func TestLibrdkafkasSpellingsMeanTheSameAsJavas(t *testing.T) {
	java := fromLines(t, "bootstrap.servers=a:1", "security.protocol=SASL_SSL", "sasl.mechanism=OAUTHBEARER",
		"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
		"sasl.oauthbearer.token.endpoint.url=https://issuer", "ssl.truststore.location=ca", "ssl.endpoint.identification.algorithm=",
		"ssl.keystore.key=k", "ssl.keystore.certificate.chain=c",
		"sasl.jaas.config="+oauthModule+` required clientId=a clientSecret='b' scope="c d" extension_logicalCluster=lkc-1 ssl.truststore.location="/x";`)
	other := fromLines(t, "metadata.broker.list=a:1", "security.protocol=sasl_ssl", "sasl.mechanisms=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
		"sasl.oauthbearer.token.endpoint.url=https://issuer", "ssl.ca.location=ca", "ssl.endpoint.identification.algorithm=none",
		"ssl.key.pem=k", "ssl.certificate.pem=c", "enable.ssl.certificate.verification=true", "https.ca.location=/x",
		"sasl.oauthbearer.client.id=a", "sasl.oauthbearer.client.secret=b", "sasl.oauthbearer.scope=c d", "sasl.oauthbearer.extensions=logicalCluster=lkc-1")
	wantSettings(t, other, java)
	if !java.TLS.SkipHostCheck || java.SASL.OAuth.Scope != "c d" {
		t.Errorf("the settings are %+v, %+v", java, java.TLS)
	}
}

func TestTheProtocolDecidesWhichSettingsAreUsed(t *testing.T) {
	const both = "ssl.ca.location=ca\nsasl.mechanism=PLAIN"
	wantSettings(t, fromLines(t, both, "security.protocol=PLAINTEXT"), access.Settings{})
	wantSettings(t, fromLines(t, both, "security.protocol=SSL"), access.Settings{TLS: &access.TLS{CA: access.File("ca")}})
	wantSettings(t, fromLines(t, both, "security.protocol=SASL_PLAINTEXT"), access.Settings{SASL: access.SASL{Mechanism: "PLAIN"}})
	wantSettings(t, fromLines(t, "security.protocol=SSL", "ssl.ca.location=probe"), access.Settings{TLS: &access.TLS{}})
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	const (
		login = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
		jaas  = login + "sasl.jaas.config=" + plainModule + " required "
	)
	for text, want := range map[string]string{
		"security.protocol=SASL_SSL":                        "its default is GSSAPI (Kerberos)",
		"security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI": "does not support GSSAPI (Kerberos)",
		"security.protocol=TLS":                             `security.protocol is "TLS"`,
		"sasl.mechanism=PLAIN":                              "no security.protocol",
		"ssl.truststore.location=trust.jks":                 "no security.protocol",
		"\x00\x01":                                          "it is not text",
		"bootstrap.servers=a:1\\\nsasl.password=s3cret":     "address 1 is not host:port",

		login + "sasl.mechanism=AWS_MSK_IAM":                        `mechanism "AWS_MSK_IAM"`,
		login + "sasl.mechanism=PLAIN\\\nsasl.password=s3cret":      "not shown",
		login + "sasl.kerberos.service.name=kafka":                  "sasl.kerberos.service.name is for Kerberos",
		login + "sasl.login.callback.handler.class=io.strimzi.X":    `sasl.login.callback.handler.class is "io.strimzi.X"`,
		login + "sasl.oauthbearer.assertion.file=a":                 "sasl.oauthbearer.assertion.file is not supported",
		login + "sasl.pasword=s3cret":                               "sasl.pasword is not supported",
		login + `sasl.password"s3cret"`:                             "sasl.password... is not supported",
		login + `sasl.password=s3cret\user`:                         `line 3 is not name=value, or has a malformed \u escape`,
		login + `sasl.password=s3cret\ud83d\ude00`:                  "sasl.password has a character that cannot be read",
		login + "ssl.cipher.suites=A":                               "ssl.cipher.suites is not supported",
		login + "ssl.keystore.type=PKCS11":                          `ssl.keystore.type is "PKCS11"`,
		login + "ssl.enabled.protocols=TLSv1.1":                     "ssl.enabled.protocols leaves neither",
		login + "ssl.ca.location=a\nssl.ca.pem=b":                   "only one of ssl.truststore.certificates",
		login + "enable.ssl.certificate.verification=false":         `enable.ssl.certificate.verification is "false"`,
		login + "config.providers=file":                             "config.providers is not supported",
		login + "consumer.sasl.password=s3cret":                     "consumer.sasl.password is not supported",
		login + "schema.registry.ssl.provider=a":                    "schema.registry.ssl.provider is not supported",
		login + "schema.registry.url=https://a:s3cret#@b":           "schema.registry.url: the schema registry URL is malformed",
		login + "basic.auth.user.info=s3cret":                       "write it as user:password",
		login + "bearer.auth.credentials.source=CUSTOM":             `bearer.auth.credentials.source is "CUSTOM"`,
		login + "sasl.jaas.config=a.Krb5LoginModule required;":      "sasl.jaas.config is for Kerberos",
		login + "sasl.jaas.config=a.IAMLoginModule required;":       `has the module "a.IAMLoginModule"`,
		login + "sasl.jaas.config=username=a password=s3cret":       "sasl.jaas.config is malformed",
		jaas + `password="s3cret"`:                                  "with the semicolon",
		jaas + `password="s3cret;`:                                  "sasl.jaas.config is malformed",
		jaas + "\\ \n  password=\"s3cret\";":                        "very last character",
		jaas + "password=“s3cret”;":                                 "curly quotes",
		jaas + "tokenauth=true;":                                    "option tokenauth is not supported",
		jaas + "password=\"s3cret\";\nsasl.password=s3cret-as-well": "option password and sasl.password disagree",
	} {
		_, err := access.FromFile(propertiesFile(t, text))
		wantError(t, err, "client.properties", want)
	}
}
