// Reads the status every second, and says so when it cannot.

import { show } from "./dom.js";
import { Figures } from "./figures.js";
import { showGraph } from "./graph.js";
import { showSummary } from "./summary.js";
import { showTables } from "./tables.js";

const pauseMs = 1000;
const timeoutMs = 4000;

const stateNames = { ready: "Ready", waiting: "Not ready", unhealthy: "Unhealthy", silent: "No answer" };

const figures = new Figures();
let lastAnswer;

function showState(state, reason = "") {
  document.body.dataset.state = state;
  document.title = `${figures.status?.appId ?? "weir"}: ${stateNames[state]}`;
  show("state", stateNames[state]);
  show("reason", reason && `${stateNames[state]}: ${reason}`);
}

function showStatus() {
  const { appId, generation, instance, unhealthy, notReady } = figures.status;
  show("app", appId);
  show("instance", (generation > 1 ? `generation ${generation}, ` : "") + (instance ? `instance ${instance}` : "not started"));
  showState(unhealthy ? "unhealthy" : notReady ? "waiting" : "ready", unhealthy || notReady);
  showSummary(figures);
  showGraph(figures);
  showTables(figures);
}

function showSilence(error) {
  const cause = { TimeoutError: "the request timed out", TypeError: "the app cannot be reached", SyntaxError: "the reply is not JSON" };
  const age = lastAnswer ? ` The figures below are from ${lastAnswer.toLocaleString()}.` : "";
  showState("silent", `${cause[error.name] ?? error.message}. Trying again.${age}`);
}

async function readStatus() {
  // The origin has no user name or password, with which fetch would refuse the URL.
  const url = new URL("status", location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(`the reply is HTTP ${response.status}`);
  figures.add(await response.json());
  lastAnswer = new Date();
}

function refresh() {
  readStatus().then(showStatus, showSilence).finally(() => setTimeout(refresh, pauseMs));
}

addEventListener("resize", () => figures.status && showGraph(figures));
refresh();
