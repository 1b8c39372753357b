package access

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

func FuzzPropertiesAreTakenOrRefused(f *testing.F) {
	f.Add([]byte("bootstrap.servers=one:9092\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n" +
		"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n username=\"u\" password='p\\\\n';\n"))
	f.Add([]byte("\xff\xfes\x00s\x00l\x00.\x00x\x00=\x001\x00"))
	f.Add([]byte("schema.registry.url: http://registry\r\nbasic.auth.user.info u:\\u00e9\r\nssl.key.password=\\u12"))
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := parseProperties(content)
		if err != nil {
			return
		}
		p.values["ssl.unheard.of"] = "1" // which nothing else in a file may excuse
		p.refuseOverrides()
		p.settings()
		p.refuseLeftovers()
		if len(p.errs) == 0 {
			t.Fatal("ssl.unheard.of is passed over")
		}
	})
}

func FuzzJAASKeepsAPasswordAsItIs(f *testing.F) {
	f.Add(`p"a\ss;`, ` /* note */ `)
	f.Add("é\n", "// user=x\n")
	f.Add("", ` a='`)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, password, before string) {
		option := ` password="` + escape.Replace(password) + `";`
		if options, err := parseJAAS(loginModules[0] + " required" + option); utf8.ValidString(password) && (err != nil || options["password"] != password) {
			t.Fatalf("%q is read as %q, %v", password, options, err)
		}
		if options, err := parseJAAS(loginModules[0] + " required " + before + option); (err == nil) == (options == nil) {
			t.Fatalf("it gives %q and %v", options, err)
		}
	})
}

func FuzzUnpackTakesLittleMemory(f *testing.F) {
	const password = "s3cret+Pa55/w0rd"
	for _, name := range []string{"client.pem", "client.p12", "key-3des.pem", "key-aes.pem", "key-legacy.pem"} {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
		if name == "client.pem" {
			block, _ := pem.Decode(content)
			f.Add(block.Bytes)
			f.Add(jksOf(f, block.Bytes, password))
		}
	}
	const oneEntry = "\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x01"
	const aliasAndTime = "\x00\x01a\x00\x00\x00\x00\x00\x00\x00\x00"
	f.Add([]byte(oneEntry + "\x00\x00\x00\x02" + aliasAndTime + "\x00\x05X.509\x7f\xff\xff\xff"))    // a certificate of 2 GiB
	f.Add([]byte(oneEntry + "\x00\x00\x00\x01" + aliasAndTime + "\x00\x00\x00\x00\x00\xff\xff\xff")) // a chain of millions
	f.Fuzz(func(t *testing.T, content []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := unpack(content, passwords{password, password}, true)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > uint64(16<<20+1000*len(content)) {
			t.Fatalf("%d bytes take %d", len(content), taken)
		}
		if err != nil && strings.Contains(err.Error(), password) {
			t.Fatalf("the password shows in: %v", err)
		}
	})
}

func jksOf(f *testing.F, der []byte, password string) []byte {
	store, certificate := keystore.New(), keystore.Certificate{Type: "X.509", Content: der}
	var content bytes.Buffer
	for _, err := range []error{
		store.SetTrustedCertificateEntry("authority", keystore.TrustedCertificateEntry{Certificate: certificate}),
		store.SetPrivateKeyEntry("client", keystore.PrivateKeyEntry{PrivateKey: []byte("key"), CertificateChain: []keystore.Certificate{certificate}}, []byte(password)),
		store.Store(&content, []byte(password)),
	} {
		if err != nil {
			f.Fatal(err)
		}
	}
	return content.Bytes()
}
