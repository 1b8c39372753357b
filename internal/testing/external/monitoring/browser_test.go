//go:build integration

package monitoring

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// findChromium fails the test if there is no browser: a skip would pass for a success.
func findChromium(t *testing.T) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	if name := os.Getenv("WEIR_CHROMIUM"); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("this test needs a browser, and found none of %q; install Chromium, or set WEIR_CHROMIUM to its path", names)
	return ""
}

// startChromium's browser can reach only loopback. Run as root, it has no sandbox.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.StartTimeout(2*time.Minute), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, free := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(free)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatalf("starting the browser: %v", err)
	}
	return browser
}

// A tab shows a handler's page.
type tab struct {
	t      *testing.T
	ctx    context.Context
	server *httptest.Server
	outage atomic.Bool // set for good before the server fails on purpose, since the console reports late
}

// openTab mounts the handler under a prefix. An exception, anything that the page's
// policy refuses, or a request that fails before an outage, fails the test.
func openTab(browser context.Context, t *testing.T, handler http.Handler) *tab {
	t.Helper()
	server := httptest.NewServer(http.StripPrefix("/ops/weir", handler))
	t.Cleanup(server.Close)
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{t: t, ctx: ctx, server: server}
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Source != "network" || !p.outage.Load() {
				t.Errorf("the console has %v, from %s", m, m.URL)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	p.do(chromedp.EmulateViewport(1360, 900), chromedp.Navigate(server.URL+"/ops/weir"))
	p.await(`!["loading", "silent"].includes(document.body.dataset.state)`)
	return p
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p *tab, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
	return value
}

func (p *tab) await(condition string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, condition, func() bool { return evaluate[bool](p, condition) })
}

// text returns the pieces of text that a person can see in the elements, joined by "|".
func (p *tab) text(selector string) string {
	p.t.Helper()
	return evaluate[string](p, fmt.Sprintf(`[...document.querySelectorAll(%q)].flatMap((element) => {
		const [pieces, walker] = [[], document.createTreeWalker(element, NodeFilter.SHOW_TEXT)];
		while (walker.nextNode()) {
			const { data, parentElement } = walker.currentNode;
			if (data.trim() && parentElement.checkVisibility({ visibilityProperty: true })) pieces.push(data);
		}
		return pieces;
	}).join("|")`, selector))
}

func (p *tab) awaitText(selector, part string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, selector+" shows "+part, func() bool { return strings.Contains(p.text(selector), part) })
}

// refetchIcon does now what a browser does at a time of its own choosing.
func (p *tab) refetchIcon() {
	p.t.Helper()
	evaluate[string](p, `document.querySelector("link[rel=icon]").href += "?again"`)
}

func (p *tab) prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	must(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
}

// screenshot's files are kept by go test -artifacts.
func (p *tab) screenshot(name string) {
	p.t.Helper()
	image := must(chromedp.Run(p.ctx, chromedp.FullScreenshot(100)))
	if err := os.WriteFile(filepath.Join(p.t.ArtifactDir(), name+".png"), image, 0o600); err != nil {
		p.t.Fatal(err)
	}
}
