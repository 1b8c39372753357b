// The headline figures, each with its course since the page was opened.

import { html, show, svg } from "./dom.js";
import { sum } from "./figures.js";
import * as format from "./format.js";

const samplesKept = 60;

const total = (direction, ...roles) => (status) => sum(status.topics.filter(({ role }) => roles.includes(role)), (topic) => topic[direction]);
const [read, written] = [total("read", "input"), total("written", "output")];
const dropped = (status) => sum(status.drops, (drop) => drop.count);

function lagNote({ caughtUp, tasks }) {
  const pending = sum(tasks, (task) => task.pending);
  if (pending > 0) return `offsets, and ${format.plural(pending, "key")} to flush`;
  return caughtUp ? "this instance has caught up" : "offsets, on this instance";
}

const tiles = [
  { title: "Records in", value: (f) => f.rate(read), text: format.rate, note: (s) => `${format.count(read(s))} in all` },
  { title: "Records out", value: (f) => f.rate(written), text: format.rate, note: (s) => `${format.count(written(s))} in all` },
  { title: "Lag", value: (f) => f.lag(), text: format.brief, note: lagNote },
  {
    title: "Latency", value: (f) => f.mean((s) => s.topics.map((topic) => topic.latency)), text: format.duration,
    note: () => "mean, timestamp to commit",
  },
  {
    title: "Commit time", value: (f) => f.mean((s) => [s.commitTime]), text: format.duration,
    note: (s) => `${format.plural(s.commitTime.count, "commit")}, ${format.plural(s.aborts, "abort")}`,
  },
  { title: "Dropped", value: (f) => dropped(f.status), text: format.brief, note: (s) => format.plural(s.deadLetters, "dead letter") },
].map((tile) => ({ ...tile, samples: [] }));

// sparkline starts from zero, and breaks where a value is unknown.
function sparkline(samples) {
  const top = Math.max(0, ...samples.filter(Number.isFinite)) || 1;
  const path = samples.map((value, i) => {
    if (!Number.isFinite(value)) return "";
    return `${Number.isFinite(samples[i - 1]) ? "L" : "M"}${samplesKept - samples.length + i} ${(21 - (20 * value) / top).toFixed(1)}`;
  });
  return svg("svg", { viewBox: `0 0 ${samplesKept - 1} 22`, preserveAspectRatio: "none", "aria-hidden": true }, svg("path", { d: path.join("") }));
}

// showSummary takes a sample, so it is called once for each status.
export function showSummary(figures) {
  show("summary", tiles.map((tile) => {
    tile.samples = [...tile.samples, tile.value(figures)].slice(-samplesKept);
    return html("section", {},
      html("h2", {}, tile.title),
      html("strong", {}, tile.text(tile.samples.at(-1))),
      html("p", {}, tile.note(figures.status)),
      sparkline(tile.samples));
  }));
}
