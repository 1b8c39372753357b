package access_test

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weirstreams/weir/streams/access"
)

// setEnv leaves only some of the variables set.
func setEnv(t *testing.T, pairs ...string) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "WEIR_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func fromFlags(t *testing.T, args ...string) (access.Settings, error) {
	t.Helper()
	set := flag.NewFlagSet("test", flag.ContinueOnError)
	load := access.Flags(set)
	check(t, set.Parse(args))
	return load()
}

func wantSettings(t *testing.T, got, want access.Settings) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %+v\nwant %+v, %+v", got, got.TLS, want, want.TLS)
	}
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	file := propertiesFile(t, "bootstrap.servers=file:1", "security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=file", "ssl.ca.location=file.pem")
	setEnv(t, "WEIR_CLIENT_PROPERTIES="+file, "WEIR_BROKERS=env:1", "WEIR_SASL_USER=env", "WEIR_SASL_PASSWORD="+password+"\n", "WEIR_TLS_CERT_FILE=env.pem")
	want := access.Settings{
		Brokers: []string{"env:1"}, TLS: &access.TLS{CA: access.File("file.pem"), Cert: access.File("env.pem")},
		SASL: access.SASL{Mechanism: "PLAIN", User: "env", Password: access.Text(password)},
	}
	got, err := access.FromEnv()
	check(t, err)
	wantSettings(t, got, want)

	want.Brokers, want.TLS, want.SASL.Password = []string{"flag:1", "[::1]:2"}, nil, access.File("flag.txt")
	got, err = fromFlags(t, "--brokers", "flag:1, [::1]:2", "--tls=false", "--sasl-password-file", "flag.txt")
	check(t, err)
	wantSettings(t, got, want)
}

func TestEachFlagReachesItsSettingAndIsDocumented(t *testing.T) {
	setEnv(t)
	page, err := os.ReadFile("../../docs/security.md")
	check(t, err)
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	load := access.Flags(set)
	args := []string{"--tls", "--oauth-url=https://issuer", "--client-properties", propertiesFile(t)}
	set.VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(string(page), "`--"+f.Name+"`") {
			t.Errorf("docs/security.md lacks --%s", f.Name)
		}
		if f.Name != "tls" && f.Name != "oauth-url" && f.Name != "client-properties" {
			args = append(args, "--"+f.Name, strings.TrimSuffix(f.Name, "-file"))
		}
	})
	check(t, set.Parse(args))
	got, err := load()
	check(t, err)

	f := access.File
	tls := func(of string) *access.TLS {
		return &access.TLS{CA: f(of + "-ca"), CAPassword: f(of + "-ca-password"), Cert: f(of + "-cert"), Key: f(of + "-key"), KeyPassword: f(of + "-key-password")}
	}
	wantSettings(t, got, access.Settings{
		Brokers: []string{"brokers"}, TLS: tls("tls"),
		SASL: access.SASL{Mechanism: "sasl-mechanism", User: "sasl-user", Password: f("sasl-password"), OAuth: access.OAuth{
			Token: f("oauth-token"), URL: "https://issuer", ClientID: "oauth-client-id", ClientSecret: f("oauth-client-secret"), Scope: "oauth-scope",
		}},
		Registry: access.Registry{URL: "registry", User: "registry-user", Password: f("registry-password"), OAuth: access.OAuth{Token: f("registry-token")}, TLS: tls("registry")},
	})
}

func TestHelpShowsNoSecret(t *testing.T) {
	setEnv(t, "WEIR_SASL_PASSWORD="+password, "WEIR_REGISTRY=http://shop:s3cret@registry")
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	load := access.Flags(set)
	check(t, set.Parse([]string{"--registry=http://shop:s3cret@registry"}))
	_, err := load()
	check(t, err)
	wantNoSecret(t, set.FlagUsages())
}

func TestBadFlagOrVariableIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ flags, env, want string }{
		{flags: "--brokers=", want: "--brokers is empty"},
		{flags: "--brokers=a:1,,b:2", want: "--brokers: address 2 is not host:port"},
		{flags: "--registry=http://shop:s3cret/x@registry", want: "--registry: the schema registry URL is malformed"},
		{flags: "--registry=http://a:s3cret@one,http://b:s3cret@two", want: "different credentials"},
		{flags: "--client-properties=missing.properties", want: `"missing.properties": no such file`},
		{flags: "--client-properties=sasl.password=s3cret", want: "cannot read the properties file"},
		{env: "WEIR_TLS=yes", want: `WEIR_TLS: "yes" is neither true nor false`},
		{env: "WEIR_OAUTH_URL=issuer/token", want: "WEIR_OAUTH_URL: the token endpoint's URL is malformed"},
		{env: "WEIR_SASL_PASSWORD=s3cret WEIR_SASL_PASSWORD_FILE=a", want: "WEIR_SASL_PASSWORD and WEIR_SASL_PASSWORD_FILE are both set"},
	} {
		setEnv(t, strings.Fields(c.env)...)
		_, err := fromFlags(t, strings.Fields(c.flags)...)
		wantError(t, err, c.want)
	}
}
