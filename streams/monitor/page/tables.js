// The tables: a change, restores, replays, watermarks, tasks, instances, drops, stores and topics.

import { html, show } from "./dom.js";
import { sum } from "./figures.js";
import * as format from "./format.js";

// The share of a topic's limit from which a record counts as near it.
const nearLimit = 0.8;

const roles = ["input", "global", "output", "repartition", "changelog", "meta"];

const name = (text) => html("span", { class: "name" }, text);
const aside = (text) => html("span", { class: "aside" }, text);
const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);
const flagged = (text, flag) => html("span", { class: flag ? "warn" : "" }, text);
const bar = (share) => html("progress", { max: 1, value: share });

const text = (title, cell) => ({ title, cell, kind: "text" });
const number = (title, cell) => ({ title, cell, kind: "number" });

function table(rows, columns, ifEmpty) {
  if (rows.length === 0) return html("p", { class: "none" }, ifEmpty);
  return html("table", {},
    html("thead", {}, html("tr", {}, columns.map(({ title, kind }) => html("th", { class: kind, scope: "col" }, title)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, columns.map(({ cell, kind }) => html("td", { class: kind }, cell(row)))))));
}

function showChange({ change, generation }) {
  document.getElementById("change").parentElement.hidden = !change;
  if (!change) return;
  const sentences = [
    change.building && `Generation ${generation} is building, and has yet to take over.`,
    change.stages > 0 && `Stage ${change.stage} of ${change.stages}.`,
    change.waiting && `Waiting for ${change.waiting}.`,
  ];
  const share = ({ done, total }) => Math.min(done / total, 1);
  show("change", html("p", {}, sentences.filter(Boolean).join(" ")), change.work.length > 0 && table(change.work, [
    text("Work on this instance", (row) => row.what),
    number("Done", (row) => format.count(row.done) + (row.total ? ` of ${format.count(row.total)}` : "")),
    number("Progress", (row) => (row.total ? [format.percent(share(row)), bar(share(row))] : "–")),
  ], ""));
}

function showRestores({ tasks }) {
  const rows = tasks.flatMap((task) => task.restores.map((restore) => ({ ...restore, task })));
  const share = ({ done, total }) => (total > 0 ? done / total : 0);
  document.getElementById("restores").parentElement.hidden = rows.length === 0;
  show("restores", table(rows, [
    text("Store", (row) => name(row.store)),
    number("Partition", (row) => row.task.partition),
    text("For", (row) => (row.task.active ? "an active task" : "a standby")),
    number("Offsets", (row) => `${format.count(row.done)} of ${format.count(row.total)}`),
    number("Progress", (row) => [format.percent(share(row)), bar(share(row))]),
  ], ""));
}

function replayState({ done, error }) {
  if (error) return flagged(error, true);
  return done ? badge("done", "good") : badge("replaying", "warn");
}

function showReplays({ tasks }) {
  const rows = tasks.flatMap((task) => task.replays.map((replay) => ({ ...replay, task })));
  document.getElementById("replays").parentElement.hidden = rows.length === 0;
  show("replays", table(rows, [
    text("Input", (row) => name(row.topic)),
    number("Partition", (row) => row.task.partition),
    text("State", replayState),
    number("Left", (row) => format.count(row.left)),
    number("Replayed", (row) => format.count(row.replayed)),
    number("Superseded", (row) => format.count(row.superseded)),
    number("Failed again", (row) => flagged(format.count(row.failed), row.failed > 0)),
    number("Undecided", (row) => flagged(format.count(row.undecided), row.undecided > 0)),
  ], ""));
}

function showWatermarks({ tasks, time: now }) {
  const all = tasks.flatMap((task) => task.watermarks.map((watermark) => ({ ...watermark, task })));
  const rows = [...Map.groupBy(all, (row) => row.step).values()].flat();
  document.getElementById("watermarks").parentElement.hidden = rows.length === 0;
  show("watermarks", table(rows, [
    text("Step", (row) => name(row.step)),
    number("Partition", (row) => row.task.partition),
    text("Watermark", ({ time }) => (time ? format.instant(Date.parse(time)) : flagged("none yet", true))),
    number("Behind the clock", ({ time }) => format.duration(Math.max(Date.parse(now) - Date.parse(time), 0) / 1000)),
    text("Held back by", ({ topic, partition }) => (topic ? [name(topic), " ", aside(`partition ${partition}`)] : "–")),
  ], ""));
}

function taskState({ active, current }) {
  if (active) return current ? badge("running", "good") : badge("restoring", "warn");
  return current ? badge("standby", "plain") : badge("standby, restoring", "warn");
}

function taskLag({ inputs }) {
  if (inputs.length === 0) return "–";
  const lag = sum(inputs, (input) => input.lag);
  const title = inputs.map((input) => `${input.topic}: ${format.count(input.lag)}, from offset ${format.count(input.committed)}`).join("\n");
  return html("span", { title }, format.count(lag));
}

function taskKeys({ inputs, pending, heldBack }) {
  if (inputs.length === 0) return "–";
  return [format.count(pending), heldBack > 0 && html("div", {}, flagged(`${format.count(heldBack)} held back`, true))];
}

function showTasks({ tasks }) {
  show("tasks", table(tasks, [
    text("Sub-topology", (task) => name(task.sub)),
    number("Partition", (task) => task.partition),
    text("State", taskState),
    number("Lag", taskLag),
    number("Keys to flush", taskKeys),
  ], "None is assigned."));
}

function taskList(tasks) {
  if (tasks.length === 0) return "–";
  return [...Map.groupBy(tasks, (task) => task.sub)].map(([sub, same]) =>
    html("div", {}, name(sub), " ", aside(format.ranges(same.map((task) => task.partition)))));
}

function showInstances({ instances, instance: self }) {
  show("instances", table(instances, [
    text("Instance", ({ id, address }) => [name(id), id === self && [" ", badge("this one", "plain")], address && html("div", {}, aside(address))].flat()),
    text("Active", ({ active }) => taskList(active)),
    text("Standby", ({ standby }) => taskList(standby)),
  ], "The instance has not joined its group."));
}

function showDrops({ drops }) {
  show("drops", table(drops, [
    text("Step", (drop) => name(drop.step)),
    text("Reason", (drop) => drop.reason),
    number("Records", (drop) => format.count(drop.count)),
  ], "None since the start."));
}

function showStores({ stores, diskBytes }) {
  show("stores",
    table(stores, [
      text("Store", (store) => name(store.name)),
      number("Size", (store) => format.bytes(store.bytes)),
      number("Cache hits", (store) => format.percent(store.hits / (store.hits + store.misses))),
    ], "None on this instance."),
    stores.length > 0 && html("p", { class: "none" }, `Their files take ${format.bytes(diskBytes)} on disk.`));
}

function largestRecord({ largest = 0, limit }) {
  if (!limit || !largest) return "–";
  return [flagged(`${format.bytes(largest)} of ${format.bytes(limit)}`, largest >= nearLimit * limit), bar(largest / limit)];
}

function showTopics(figures) {
  const traffic = (title, direction) => [
    number(title, (topic) => (topic[direction] ? format.count(topic[direction]) : "–")),
    number("Rate", (topic) => (topic[direction] ? format.rate(figures.topicRate(topic.name, direction)) : "–")),
  ];
  const topics = figures.status.topics.toSorted((a, b) => roles.indexOf(a.role) - roles.indexOf(b.role));
  show("topics", table(topics, [
    text("Topic", (topic) => name(topic.name)),
    text("Role", (topic) => aside(topic.role)),
    ...traffic("Read", "read"),
    ...traffic("Written", "written"),
    number("Largest record", largestRecord),
    number("Repairs", ({ repairs }) => flagged(repairs ? format.count(repairs) : "–", repairs)),
  ], "None yet."));
}

export function showTables(figures) {
  for (const showTable of [showChange, showRestores, showReplays, showWatermarks, showTasks, showInstances, showDrops, showStores]) showTable(figures.status);
  showTopics(figures);
}
