package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

var servedAt = regexp.MustCompile(`url=http://(\S+)/`)

// httpAddress returns the host and port that the process says it serves.
func (p *process) httpAddress(t *testing.T) string {
	t.Helper()
	kafkatest.Eventually(t, "the process serves", func() bool { return servedAt.MatchString(p.log.String()) })
	return servedAt.FindStringSubmatch(p.log.String())[1]
}

// ask sends a request as it is written, so that it may be malformed.
func ask(t *testing.T, address, request string) (code int, body string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func get(t *testing.T, address, path string) (code int, body string) {
	t.Helper()
	return ask(t, address, "GET "+path+" HTTP/1.1\r\nHost: app\r\n\r\n")
}

func startServing(t *testing.T, style string, flags ...string) (*workload.Job, string) {
	t.Helper()
	c := kafkatest.Fake(t)
	job := newJob(t, c, workload.Config{Spec: workload.Typical(500)})
	load(t, job, job.Len())
	p := startProcess(t, append(append(flagsFor(c, style, t.TempDir()), "--http", "127.0.0.1:0"), flags...)...)
	p.awaitFamilies(t, job)
	address := p.httpAddress(t)
	kafkatest.Eventually(t, "it is ready", func() bool {
		code, _ := get(t, address, "/readyz")
		return code == http.StatusOK
	})
	return job, address
}

func TestHTTPServesMonitoringAndNoData(t *testing.T) {
	_, address := startServing(t, "collect")

	for path, want := range map[string]string{"/": "<html", "/healthz": "ok", "/status": "children-of", "/metrics": "weir_kafka_fetch_compressed_bytes_total{"} {
		if code, body := get(t, address, path); code != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s gives %d, want 200 with %q:\n%s", path, code, want, body)
		}
	}
	for request, want := range map[string]int{
		"GET /tables/children-of HTTP/1.1\r\nHost: app\r\n\r\n":                              http.StatusNotFound,
		"GET / HTTP/1.1\r\nHost: app\r\nCookie: " + strings.Repeat("x", 40<<10) + "\r\n\r\n": http.StatusRequestHeaderFieldsTooLarge,
		"GET /status HTTP/1.1\r\nHost: app\r\nContent-Length: 9000000000\r\n\r\n":            http.StatusRequestEntityTooLarge,
		"GET /%zz HTTP/1.1\r\nHost: app\r\n\r\n":                                             http.StatusBadRequest,
		"hello\r\n\r\n":                                                                      http.StatusBadRequest,
	} {
		if code, _ := ask(t, address, request); code != want {
			t.Errorf("%.50q gives %d, want %d", request, code, want)
		}
	}
}

func TestServedTableHasAParentsChildren(t *testing.T) {
	for style, table := range map[string]string{"collect": "children-of", "table": "child-maps"} {
		t.Run(style, func(t *testing.T) {
			job, address := startServing(t, style, "--serve-tables")
			family, err := job.Sample(t.Context())
			if err != nil {
				t.Fatal(err)
			}

			_, body := get(t, address, "/tables/"+table+"?key="+url.QueryEscape(family.ParentID))

			if got := strings.Count(body, `"childId"`); !json.Valid([]byte(body)) || got == 0 || got != len(family.Children) {
				t.Errorf("the answer has %d children, and the output %d:\n%s", got, len(family.Children), body)
			}
		})
	}
}

func TestBusyPortIsNamed(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()

	p := startProcess(t, "--http", busy.Addr().String())

	if code := p.exitCode(t); code != 1 || !strings.Contains(p.log.String(), "cannot serve --http "+busy.Addr().String()) {
		t.Errorf("exit code %d, want 1 and the address", code)
	}
}

func TestDemoGoesOnServingUntilItIsInterrupted(t *testing.T) {
	p := startProcess(t, "--demo-children", "500", "--http", "127.0.0.1:0")
	stillServing := regexp.MustCompile(`The status page is at http://(\S+)/`)
	kafkatest.Eventually(t, "the demo is through", func() bool { return stillServing.MatchString(p.stdout.String()) })

	if code, body := get(t, stillServing.FindStringSubmatch(p.stdout.String())[1], "/healthz"); code != http.StatusOK {
		t.Errorf("/healthz gives %d: %s", code, body)
	}
	p.signal(t, syscall.SIGINT)
	if code := p.exitCode(t); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
}
