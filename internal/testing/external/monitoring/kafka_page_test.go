//go:build integration

package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/monitor"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// These share one browser. Only the first needs the broker.
func TestKafkaPageInChromium(t *testing.T) {
	browser := startChromium(t)
	for _, c := range []struct {
		name string
		test func(context.Context, *testing.T)
	}{
		{"FollowsARunningApp", pageFollowsARunningApp},
		{"ShowsFiguresAndRates", pageShowsFiguresAndRates},
		{"KeepsNamesAsText", pageKeepsNamesAsText},
		{"SaysWhenTheAppDoesNotAnswer", pageSaysWhenTheAppDoesNotAnswer},
		{"DrawsCyclesAndLongEdges", pageDrawsCyclesAndLongEdges},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(browser, t) })
	}
}

// busyStatus has something for every part of the page, and no two figures alike.
func busyStatus() (s streams.Status) {
	must(0, json.Unmarshal(must(os.ReadFile(testdata+"busy.json")), &s))
	return s
}

// handlerOf serves the real page, with a made-up status in place of an app's.
func handlerOf(status func() streams.Status) http.Handler {
	page := must(monitor.Handler(must(streams.New(must(families("").Build()), streams.Config{AppID: "idle", Brokers: []string{"127.0.0.1:1"}}))))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/status" {
			page.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(status()) // it fails only if the browser has left
	})
}

func fixedHandler(s streams.Status) http.Handler {
	return handlerOf(func() streams.Status { return s })
}

func textTopic(name string) topology.Topic[string, string] {
	return topology.NewTopic(name, serde.String(), serde.String())
}

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

// families has the shape of apps/parentchild.
func families(prefix string) *topology.Builder {
	b := topology.New()
	byParent := ktable.GroupBy(ktable.From(b, textTopic(prefix+"children")), "by-parent", serde.String(),
		func(_, parent string) (string, bool) { return parent, true })
	lists := ktable.Collect(byParent, "children-of")
	for _, kind := range []string{"a", "b", "c"} {
		joined := ktable.LeftJoin(ktable.From(b, textTopic(prefix+"parents-"+kind)), lists,
			func(_, _ string, children []string, _ bool) (string, error) { return strings.Join(children, ","), nil })
		ktable.To(joined, textTopic(prefix+"families-"+kind))
	}
	return b
}

// wantReadableGraph checks the drawing as the browser has laid it out.
func (p *tab) wantReadableGraph(steps, edges int) {
	p.t.Helper()
	faults := evaluate[[]string](p, fmt.Sprintf(`(() => {
		const all = (selector, within = document) => [...within.querySelectorAll(selector)];
		const steps = all(".step").map((g) => ({ g, name: g.textContent, box: g.querySelector("rect").getBoundingClientRect() }));
		const inside = (x, y, box) => x > box.left + 2 && x < box.right - 2 && y > box.top + 2 && y < box.bottom - 2;
		const frame = document.querySelector("#graph svg").getBoundingClientRect();
		const faults = [];
		if (steps.length !== %d || all(".edge").length !== %d) faults.push(steps.length + " steps and " + all(".edge").length + " edges");
		if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is wider than the window");
		steps.forEach(({ g, name, box }, i) => {
			if (box.width < 150) faults.push("too small: " + name);
			if (!inside(box.left, box.top, frame) || !inside(box.right, box.bottom, frame)) faults.push("cut off: " + name);
			if (all("text", g).some((text) => text.getBoundingClientRect().right > box.right)) faults.push("overflows: " + name);
			if (steps.slice(i + 1).some(({ box: b }) => b.left < box.right && box.left < b.right && b.top < box.bottom && box.top < b.bottom)) {
				faults.push("overlaps another: " + name);
			}
			for (const edge of all(".edge")) {
				const points = Array.from({ length: 41 }, (_, n) => edge.getPointAtLength(edge.getTotalLength() * n / 40).matrixTransform(edge.getScreenCTM()));
				if (points.some(({ x, y }) => inside(x, y, box))) faults.push("an edge runs through: " + name);
			}
		});
		return faults;
	})()`, steps, edges))
	for _, fault := range faults {
		p.t.Error(fault)
	}
}

func (p *tab) narrow() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(390, 800))
	p.await(`document.querySelector("#graph svg").clientWidth < 800`)
}

func pageFollowsARunningApp(browser context.Context, t *testing.T) {
	cluster := kafkatest.Real(t)
	for topic, records := range map[string]int{"children": 1234, "parents-a": 10, "parents-b": 5, "parents-c": 0} {
		name := cluster.CreateTopic(t, topic, 2)
		var batch []*kgo.Record
		for i := range records {
			batch = append(batch, &kgo.Record{Topic: name, Key: fmt.Append(nil, i), Value: fmt.Append(nil, i%10)})
		}
		if err := cluster.Client.ProduceSync(t.Context(), batch...).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	app := must(streams.New(must(families(cluster.Prefix).Build()), streams.Config{
		AppID: cluster.Prefix + "app", InstanceID: "first", Brokers: cluster.Brokers, StateDir: t.TempDir(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	}))
	p := openTab(browser, t, must(monitor.Handler(app)))
	wantText(t, "the reason", p.text("#reason"), "Not ready: Run has not been called")

	stop := kafkatest.Run(t, app.Run)
	p.awaitText("#state", "Ready")
	p.awaitText("#summary", "1,249 in all")
	wantText(t, "the topics", p.text("#topics"), cluster.Prefix+"children|input|1,234|")
	wantText(t, "the instances", p.text("#instances"), "first|this one|", cluster.Prefix+"children|0–1")
	p.awaitText("#tasks", cluster.Prefix+"children|1|running|0")
	wantText(t, "the graph", p.text("#graph"), "GroupBy|by-parent|", "Collect|children-of|", "LeftJoin")
	if reason := p.text("#reason"); reason != "" {
		t.Errorf("a ready app shows %q", reason)
	}
	if shown := p.text("section:has(#watermarks)"); shown != "" {
		t.Errorf("an app that does not go by time shows %q", shown)
	}
	steps, edges := app.Status().Steps, 0
	for _, step := range steps {
		edges += len(step.From)
	}
	p.wantReadableGraph(len(steps), edges)

	const background = "getComputedStyle(document.body).backgroundColor"
	p.prefer("light")
	light := evaluate[string](p, background)
	p.screenshot("light")
	p.prefer("dark")
	if evaluate[string](p, background) == light {
		t.Errorf("the background is %s in the dark too", light)
	}
	p.narrow()
	p.wantReadableGraph(len(steps), edges)
	p.screenshot("dark-narrow")

	stop()
	p.awaitText("#reason", "Unhealthy: stopped")
}

func pageShowsFiguresAndRates(browser context.Context, t *testing.T) {
	var reads atomic.Int64
	var restarted atomic.Bool
	p := openTab(browser, t, handlerOf(func() streams.Status {
		s, n := busyStatus(), reads.Add(1)
		s.Time = s.Time.Add(time.Duration(n) * 2 * time.Second)
		if !restarted.Load() {
			s.Topics[0].Read += 5000 * n
			s.Topics[2].Written += 60 * n
			s.CommitTime.Count += 4 * n
			s.CommitTime.Seconds += 0.1 * float64(n)
		} else {
			s.Change = nil
		}
		return s
	}))
	p.awaitText("#graph", "Stream|orders|in 2.5K/s|lag 17")
	wantText(t, "the graph", p.text("#graph"), "Count|counts|holds 2 KiB", "To|totals|out 30/s")
	wantText(t, "the summary", p.text("#summary"), "Records in|2.5K/s", "Lag|17|offsets, and 23 keys to flush", "Commit time|25 ms", "3 aborts", "Dropped|7|4 dead letters")
	wantText(t, "the instance", p.text("#instance"), "generation 14, instance shop-0")
	wantText(t, "the change", p.text("#change"), "Generation 14 is building, and has yet to take over. Stage 15 of 16. Waiting for generation 13 to stop.",
		"reading orders again|600 of 800|75%", "scanning counts|77|–")
	wantText(t, "the restores", p.text("#restores"), "counts|2|a standby|250 of 1,000|25%")
	wantText(t, "the watermarks", p.text("#watermarks"),
		"counts|0|2023-11-13 22:13:20.250 UTC|1 d|orders|partition 4", "counts|1|none yet|–|orders|partition 3")
	wantText(t, "the tasks", p.text("#tasks"), "orders|1|running|12|23|13 held back", "orders|2|standby, restoring")
	wantText(t, "the instances", p.text("#instances"), "shop-0|this one|orders|0–1|orders|2", "shop-1|http://shop-1:8080|orders|2")
	wantText(t, "the drops", p.text("#drops"), `Count "counts"|no key|7`)
	wantText(t, "the stores", p.text("#stores"), "counts|2 KiB|89%")
	wantText(t, "the topics", p.text("#topics"), "900 B of 1.17 KiB")
	p.screenshot("figures")

	restarted.Store(true)
	p.awaitText("#summary", "|101 in all")
	p.await(`document.querySelector("#change").parentElement.hidden`)
	if rate := p.text("#summary section:first-child strong"); rate != "–" && rate != "0/s" {
		t.Errorf("after a restart the rate is %s", rate)
	}
}

func pageKeepsNamesAsText(browser context.Context, t *testing.T) {
	const markup = `"><img src=x onerror="document.title='run'">`
	task := streams.TaskName{Sub: markup}
	p := openTab(browser, t, fixedHandler(streams.Status{
		AppID: markup, Instance: markup, NotReady: markup + "\xff",
		Change: &streams.ChangeStatus{Waiting: markup, Work: []streams.WorkStatus{{What: markup}}},
		Steps:  []streams.StepStatus{{Op: "<b>op</b>", Name: markup, Sub: markup, Reads: markup, Store: markup, Global: markup}},
		Tasks: []streams.TaskStatus{{
			TaskName: task, Inputs: []streams.InputStatus{{Topic: markup}}, Restores: []streams.RestoreStatus{{Store: markup}},
			Watermarks: []streams.WatermarkStatus{{Step: markup, Topic: markup}}, Replays: []streams.ReplayStatus{{Topic: markup, Error: markup}},
		}},
		Instances: []streams.InstanceStatus{{ID: markup, Address: "javascript:" + markup, Active: []streams.TaskName{task}}},
		Topics:    []streams.TopicStatus{{Name: markup, Role: markup}},
		Stores:    []streams.StoreStatus{{Name: markup}},
		Drops:     []streams.DropStatus{{Step: markup, Reason: markup}},
	}))
	for _, id := range []string{"#app", "#instance", "#reason", "#legend", "#change", "#restores", "#replays", "#watermarks", "#tasks", "#instances", "#topics", "#stores", "#drops"} {
		wantText(t, id, p.text(id), markup)
	}
	wantText(t, "the graph", p.text("#graph"), `<b>op</b>|"><img `)
	wantText(t, "the title", evaluate[string](p, "document.title"), markup)
	if made := evaluate[int](p, `document.querySelectorAll("[onerror], b, main img, main a").length`); made != 0 {
		t.Errorf("names made %d elements", made)
	}
	p.wantReadableGraph(1, 0)
	p.screenshot("markup")
}

func pageSaysWhenTheAppDoesNotAnswer(browser context.Context, t *testing.T) {
	handler := fixedHandler(streams.Status{AppID: "shop"}) // whose lists are all null
	var answer atomic.Pointer[http.HandlerFunc]
	answerWith := func(f http.HandlerFunc) { answer.Store(&f) }
	answerWith(handler.ServeHTTP)
	p := openTab(browser, t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*answer.Load())(w, r) }))
	p.awaitText("#state", "Ready")

	p.outage.Store(true)
	answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	p.refetchIcon()
	p.awaitText("#reason", "No answer: the reply is HTTP 502")
	answerWith(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status" { // nothing would end a request for the icon
			<-r.Context().Done()
		}
	})
	p.awaitText("#reason", "No answer: the request timed out")
	answerWith(handler.ServeHTTP)
	p.awaitText("#state", "Ready")

	p.server.Close()
	p.refetchIcon()
	p.awaitText("#reason", "No answer: the app cannot be reached. Trying again. The figures below are from")
	wantText(t, "the title", evaluate[string](p, "document.title"), "shop: No answer")
	p.screenshot("no-answer")
}

func pageDrawsCyclesAndLongEdges(browser context.Context, t *testing.T) {
	b := topology.New()
	same := func(_, v string) (string, error) { return v, nil }
	jobs := kstream.Merge(kstream.From(b, textTopic("jobs")), kstream.From(b, textTopic("retries")))
	tried := kstream.WithValueSerde(kstream.MapValues(kstream.Filter(jobs, func(_, v string) bool { return v != "" }), same), serde.String())
	kstream.To(tried, textTopic("retries"))
	kstream.To(kstream.Merge(jobs, tried), textTopic("history"))
	app := must(streams.New(must(b.Build()), streams.Config{AppID: "loop", Brokers: []string{"127.0.0.1:1"}}))
	steps, edges := app.Status().Steps, 1 // the one from the output "retries" back to its input
	for _, step := range steps {
		edges += len(step.From)
	}

	p := openTab(browser, t, must(monitor.Handler(app)))
	p.wantReadableGraph(len(steps), edges)
	if back := evaluate[int](p, `document.querySelectorAll(".edge.kafka[marker-start]").length`); back != 1 {
		t.Errorf("%d edges point back", back)
	}
	p.screenshot("cycle")
	p.narrow()
	p.wantReadableGraph(len(steps), edges)
}
