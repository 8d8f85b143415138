// What the scenarios share: settings from the environment, posts with checks of their replies, and the summary.
import { check, fail } from "k6";
import exec from "k6/execution";
import http from "k6/http";
import { Counter, Trend } from "k6/metrics";

const URL = (__ENV.ALOOF_URL || "http://127.0.0.1:8000").replace(/\/$/, "");
const KEY = __ENV.ALOOF_API_KEY ? { Authorization: `Bearer ${__ENV.ALOOF_API_KEY}` } : {};
const WARM_UP = 300;

const latency = new Trend("latency", true);
const answered = new Counter("answered");
const scored = new Counter("scored");
const shed = new Counter("shed");

export function setting(name, usual, most) {
  const value = Number(__ENV[name] || usual);
  if (!Number.isInteger(value) || value < 1 || value > most) {
    throw new Error(`${name} has to be a whole number from 1 to ${most}, not ${__ENV[name]}.`);
  }
  return value;
}

export const rate = (usual) => setting("RATE", usual, 20000);
export const seconds = (usual) => setting("DURATION", usual, 86400);
export const batch = (usual) => setting("BATCH", usual, 10000);

// Phases are {name, rate, seconds, overload}, and follow each other. Requests leave on time whether or not earlier
// ones are answered, so a slow service shows as latency and then as requests not sent.
export function plan(phases, moreThresholds = {}) {
  const scenarios = {};
  const thresholds = { checks: ["rate==1"], ...moreThresholds };
  let start = 0;
  for (const { name, rate, seconds, overload } of phases) {
    scenarios[name] = {
      executor: "constant-arrival-rate",
      rate,
      startTime: `${start}s`,
      duration: `${seconds}s`,
      preAllocatedVUs: setting("CLIENTS", 100, 5000),
    };
    start += seconds;
    // An empty list still makes k6 keep the phase's figures.
    const strict = (...limits) => (overload ? [] : limits);
    Object.assign(thresholds, {
      [`latency{scenario:${name}}`]: strict(`p(99)<${setting("P99_MS", 250, 60000)}`),
      [`dropped_iterations{scenario:${name}}`]: strict(`count<=${Math.floor((rate * seconds) / 1000)}`),
      [`shed{scenario:${name}}`]: strict("count==0"),
      [`answered{scenario:${name}}`]: ["count>0"],
      [`scored{scenario:${name}}`]: [],
    });
  }
  return { scenarios, thresholds, setupTimeout: "10m", summaryTrendStats: ["med", "p(99)"] };
}

export function call(method, path, body = null, headers = {}) {
  const name = path.replace(/k6-[^/]*/, "NAME");
  const all = { "Content-Type": "application/json", ...KEY, ...headers };
  return http.request(method, URL + path, body && JSON.stringify(body), { headers: all, tags: { name, url: name } });
}

// `count` ordinary readings, each from the host that `hostOf` gives for its row.
export function readings(count, hostOf = () => "a") {
  const near = (level) => level + Math.random() + Math.random() + Math.random();
  const rows = Array.from({ length: count }, (_, row) => [hostOf(row), near(30), near(60), near(120)]);
  return { columns: ["host", "cpu", "memory", "latency"], rows };
}

export function store(stream, body) {
  const reply = call("POST", `${stream}/points`, body);
  if (reply.status !== 200) fail(`Cannot post to ${URL}: ${reply.error || reply.status} ${reply.body || ""}`);
}

// Gives the paths of new streams, in which host `a` is past its warm-up.
export function warmStreams(count = setting("STREAMS", 4, 1000)) {
  const run = crypto.randomUUID().slice(0, 8);
  const streams = Array.from({ length: count }, (_, at) => `/v1/streams/k6-${run}-${at}`);
  streams.forEach((stream) => store(stream, readings(WARM_UP)));
  return streams;
}

export const turn = () => exec.scenario.iterationInTest;

export function post(streams, body, checks = { "points are scored": (all) => all.every((it) => it.status === "scored") }) {
  const reply = call("POST", `${streams[turn() % streams.length]}/points`, body, { "Idempotency-Key": crypto.randomUUID() });
  if (reply.status === 429 || reply.status === 503) {
    shed.add(1);
    check(reply, { "a refusal has Retry-After": (it) => Number(it.headers["Retry-After"]) > 0 });
  } else if (check(reply, { "the status is 200": (it) => it.status === 200 })) {
    const { results } = reply.json();
    latency.add(reply.timings.duration);
    answered.add(1);
    scored.add(results.length);
    check(results, {
      "each point has its host's result": (all) => body.rows.every(([host], row) => all[row]?.labels.host === host),
      ...checks,
    });
  }
}

export function teardown(streams) {
  for (const stream of streams) {
    const reply = call("POST", `${stream}/score`, { host: "a", cpu: 9000, memory: 61, latency: 121 });
    check(reply, { "a wild point is an outlier afterwards": (it) => it.status === 200 && it.json().results[0].outlier });
    check(call("DELETE", stream), { "the stream is deleted, which needs the admin scope": (it) => it.status === 204 });
  }
}

export function summary(phases, { metrics, root_group }) {
  const lines = [
    "| Phase | Requests a second asked | Held | Points a second | Median ms | 99th percentile ms | Shed | Not sent |",
    "|---|--:|--:|--:|--:|--:|--:|--:|",
  ];
  for (const { name, rate, seconds } of phases) {
    const of = (metric, figure = "count") => metrics[`${metric}{scenario:${name}}`]?.values[figure] ?? 0;
    const figures = [of("answered") / seconds, of("scored") / seconds, of("latency", "med"), of("latency", "p(99)")];
    const cells = [name, rate, ...figures.map((it) => it.toFixed(1)), of("shed"), of("dropped_iterations")];
    lines.push(`| ${cells.join(" | ")} |`);
  }
  if (metrics.memory_mb) lines.push("", `Memory at the end: ${metrics.memory_mb.values.value.toFixed(0)} MB.`);
  for (const [name, { thresholds = {} }] of Object.entries(metrics)) {
    for (const [limit, { ok }] of Object.entries(thresholds)) if (!ok) lines.push(`Missed: ${name} ${limit}`);
  }
  for (const { name, fails } of [root_group, ...root_group.groups].flatMap((group) => group.checks)) {
    if (fails) lines.push(`Failed ${fails} times: ${name}`);
  }
  return { stdout: `${lines.join("\n")}\n` };
}
