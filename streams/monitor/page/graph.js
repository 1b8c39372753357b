// Draws the topology, with each step's figures.

import { html, show, svg } from "./dom.js";
import * as format from "./format.js";
import { layOut } from "./layout.js";

const box = { width: 200, height: 70, inset: 14, letters: 24 };
const margin = 8;
const colours = 6;

// Below this scale the text is hard to read, so the graph scrolls instead.
const leastScale = 0.8;

// A busy app always has some lag. It stands out once it would take longer than this to read.
const usualLagSeconds = 5;

const rightwards = { along: box.width, across: box.height, layerGap: 48, gap: 18, xy: (along, across) => [along, across] };
const downwards = { along: box.height, across: box.width, layerGap: 36, gap: 20, xy: (along, across) => [across, along] };

// edgesOf lists the steps' own edges first, so that a cycle is cut where it goes through Kafka.
function edgesOf(steps) {
  const direct = steps.flatMap((step, to) => step.from.map((from) => ({ from, to, kafka: Boolean(step.reads) })));
  const readBack = steps.flatMap((step, to) =>
    steps.flatMap(({ writes }, from) => {
      const linked = writes && (writes === step.reads || writes === step.global) && !step.from.includes(from);
      return linked ? [{ from, to, kafka: true }] : [];
    }));
  return [...direct, ...readBack];
}

function arrange(steps, flow) {
  const layout = layOut(steps.length, edgesOf(steps), flow.across, flow.gap);
  const start = (point) => point.layer * (flow.along + flow.layerGap);
  const [width, height] = flow.xy(start({ layer: layout.layers }) - flow.layerGap, layout.breadth);
  return { ...layout, flow, start, width: width + 2 * margin, height: height + 2 * margin };
}

function drawEdge(route, { flow, start }) {
  const at = (along, point) => flow.xy(along, point.across).join(" ");
  let path = `M${at(start(route.points[0]) + flow.along, route.points[0])}`;
  route.points.slice(1).forEach((point, i) => {
    const middle = start(point) - flow.layerGap / 2;
    // An arrow takes its direction from the last stretch, which is therefore straight.
    path += `C${at(middle, route.points[i])} ${at(middle - 8, point)} ${at(start(point) - 8, point)}L${at(start(point), point)}`;
    if (point !== route.points.at(-1)) path += `L${at(start(point) + flow.along, point)}`;
  });
  return svg("path", { class: route.kafka ? "edge kafka" : "edge", d: path, [route.reversed ? "marker-start" : "marker-end"]: "url(#arrow)" });
}

// notesOf gives the figures that fit in a step's box, the most telling first.
function notesOf(step, figures) {
  const notes = [];
  if (step.reads) {
    const [rate, lag] = [figures.topicRate(step.reads, "read"), figures.lag(step.reads)];
    notes.push([`in ${format.rate(rate)}`], [`lag ${format.brief(lag)}`, lag > rate * usualLagSeconds ? "warn" : ""]);
  } else if (step.writes) {
    notes.push([`out ${format.rate(figures.topicRate(step.writes, "written"))}`]);
  }
  const store = figures.status.stores.find(({ name }) => name === step.store);
  if (store) notes.push([`holds ${format.bytes(store.bytes)}`]);
  return notes.slice(0, 2);
}

function describe(step) {
  const facts = { "sub-topology": step.sub, reads: step.reads, writes: step.writes, store: step.store, "looks up": step.global };
  const lines = Object.entries(facts).filter(([, value]) => value).map((fact) => fact.join(" "));
  return [`${step.op} ${step.name ?? ""}`.trim(), ...lines].join("\n");
}

function drawStep(step, point, { flow, start }, colour, figures) {
  const [x, y] = flow.xy(start(point), point.across - flow.across / 2);
  const name = step.name || step.reads || step.writes || step.store || step.global;
  const notes = notesOf(step, figures);
  const lines = [
    ["op", format.elide(step.op, box.letters)],
    name && ["name", format.elide(name, box.letters)],
    notes.length > 0 && ["notes", notes.map(([text, tone = ""], i) => svg("tspan", { class: tone, dx: i > 0 ? 12 : 0 }, text))],
  ].filter(Boolean);
  const baseline = (i) => box.height / 2 + 4 + 18 * (i - (lines.length - 1) / 2);
  return svg("g", { class: `step ${colour}`, transform: `translate(${x} ${y})` },
    svg("title", {}, describe(step)),
    svg("rect", { width: box.width, height: box.height, rx: 8 }),
    lines.map(([kind, content], i) => svg("text", { class: kind, x: box.inset, y: baseline(i) }, content)));
}

export function showGraph(figures) {
  const { steps } = figures.status;
  if (steps.length === 0) {
    show("graph", html("p", { class: "none" }, "No steps."));
    show("legend");
    return;
  }
  const room = document.getElementById("graph").clientWidth;
  const [wide, tall] = [arrange(steps, rightwards), arrange(steps, downwards)];
  const drawing = wide.width * leastScale <= room || wide.width <= tall.width ? wide : tall;
  const scale = Math.max(leastScale, Math.min(1, room / drawing.width));
  const subs = [...new Set(steps.map((step) => step.sub))];
  const colour = (sub) => `sub${subs.indexOf(sub) % colours}`;

  const size = { width: Math.floor(drawing.width * scale), height: Math.ceil(drawing.height * scale) };
  show("graph", svg("svg", { ...size, viewBox: `${-margin} ${-margin} ${drawing.width} ${drawing.height}`, "aria-label": "The steps of the topology" },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto-start-reverse" },
      svg("path", { d: "M0 0L8 4L0 8z" })),
    drawing.routes.map((route) => drawEdge(route, drawing)),
    steps.map((step, i) => drawStep(step, drawing.nodes[i], drawing, colour(step.sub), figures))));
  show("legend",
    html("li", {}, "Sub-topologies:"),
    subs.map((sub) => html("li", { class: `swatch name ${colour(sub)}` }, sub)),
    html("li", { class: "dashes" }, "through Kafka"));
}
