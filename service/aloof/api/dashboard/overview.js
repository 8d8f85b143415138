// Open incidents first, and then streams and their entities by severity.

import { get, streamLink, streamPath } from "./api.js";
import { debounced, fill, fillIfNew, h, latestOnly, section } from "./dom.js";
import { incidentRow, severityBadge, warmUp } from "./parts.js";
import { sparkline } from "./plots.js";
import { ago, count, entityName, number } from "./words.js";

const MOST_INCIDENTS = 12;
const MOST_STREAMS = 24;

// A stream may be deleted between two requests.
const unlessGone = (request) => request.catch((error) => (error.status === 404 ? null : Promise.reject(error)));
const smallChart = (stream, parameters) => unlessGone(get(streamPath(stream, "/chart"), { buckets: 60, ...parameters }));

const MOST_SPARKLINES = 500;
const sparklines = new Map();

// It is asked for again only when the entity has had another point.
async function entityChart(stream, { id, labels, seen, latest }) {
  const key = JSON.stringify([stream, id, seen, latest?.time]);
  if (sparklines.size > MOST_SPARKLINES) sparklines.clear();
  if (!sparklines.has(key)) sparklines.set(key, await smallChart(stream, { labels, limit: 240 }));
  return sparklines.get(key);
}

const verdictOn = (latest) => (!latest ? "No history" : latest.outlier ? "Outlier" : latest.rule === "muted" ? "Muted" : latest.rule ? "Held back" : "Normal");

export async function worstEntities(stream, search, limit) {
  const { entities = [], total = 0 } = (await unlessGone(get(streamPath(stream, "/entities"), { search, limit }))) ?? {};
  const charts = await Promise.all(entities.map((entity) => entityChart(stream, entity)));
  return { total, entities: entities.map((entity, at) => ({ ...entity, chart: charts[at] })) };
}

export function entityRow(stream, { labels, status, warmup, latest, incident, chart }, isCurrent) {
  const values = Object.entries({ ...latest?.values, ...latest?.rates }).slice(0, 4).map(([name, value]) => `${name} ${number(value)}${name in (latest.rates ?? {}) ? "/s" : ""}`);
  return h(
    "a.row",
    { href: streamLink(stream, labels), "aria-current": isCurrent && "true" },
    severityBadge(status === "scored" ? latest?.severity : null, latest?.outlier),
    h(".what", h("b", entityName(labels) || stream), h("span.dim", [...values, latest && ago(latest.time)].filter(Boolean).join(" · "))),
    sparkline(chart),
    status === "warming_up" ? warmUp(warmup) : incident ? h("span.tag.bad", "Incident") : h("span.tag", verdictOn(latest)),
  );
}

function streamCard({ stream, entities, total }) {
  const facts = [stream.config.detector.name, count(stream.seen, "point"), stream.entities > 1 && count(stream.entities, "entity", "entities"), stream.mutes.length && count(stream.mutes.length, "mute")];
  const link = { href: streamLink(stream.name) };
  return h(
    ".card.list",
    h(".head", h("h3", h("a", link, stream.name)), h("span.dim", facts.filter(Boolean).join(" · ")), total > entities.length && h("a.more", link, `${(total - entities.length).toLocaleString("en")} more`)),
    entities.map((entity) => entityRow(stream.name, entity)),
  );
}

function firstSteps() {
  const command = `curl ${new URL("v1/streams/web/points", location).href} \\\n  -H 'Content-Type: application/json' -d '{"cpu": 0.42}'`;
  return h(
    ".card.welcome",
    h("h2", "Send a first point"),
    h("p", "The reply has its verdict. The stream is created at once, and is warm after 100 points."),
    h("pre", { tabindex: 0 }, command),
    h("p", "Or ", h("a", { href: "#/file" }, "drop a CSV file"), " on this page, or run ", h("code", "aloof demo"), "."),
  );
}

async function load(search) {
  const [{ streams }, open, resolved] = await Promise.all([get("v1/streams"), get("v1/incidents", { status: "open", limit: 1000 }), get("v1/incidents", { status: "resolved", limit: 5 })]);
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const otherWords = (name) => words.filter((word) => !name.toLowerCase().includes(word)).join(" ");
  const chosen = streams
    .filter(({ name, fields }) => !otherWords(name) || Object.values(fields).includes("label"))
    .sort((a, b) => Boolean(otherWords(a.name)) - Boolean(otherWords(b.name)) || b.open_incidents - a.open_incidents || (b.last_incident ?? "").localeCompare(a.last_incident ?? ""));
  const incidents = open.incidents.sort((a, b) => (b.peak_severity ?? 1) - (a.peak_severity ?? 1)).slice(0, MOST_INCIDENTS);
  const [charts, groups] = await Promise.all([
    Promise.all(incidents.map((it) => smallChart(it.stream, { incident: it.id }))),
    Promise.all(chosen.slice(0, MOST_STREAMS).map(async (stream) => ({ stream, ...(await worstEntities(stream.name, otherWords(stream.name), search ? 10 : 4)) }))),
  ]);
  const worst = ({ entities: [first] }) => (first?.status === "scored" && first.latest?.severity) || 0;
  const found = groups.filter((it) => it.total || !otherWords(it.stream.name)).sort((a, b) => b.stream.open_incidents - a.stream.open_incidents || worst(b) - worst(a));
  return { streams, incidents, charts, resolved: resolved.incidents, found, unseen: chosen.length - groups.length };
}

export function overviewPage() {
  const [top, list, past] = [h("div"), h(".stack"), h("div")];
  const search = h("input", { type: "search", placeholder: "Search streams and labels", "aria-label": "Search streams and labels", maxlength: 256 });
  const below = h("section", { hidden: true }, h(".heading", h("h2", "Streams"), search), list);
  const refresh = latestOnly(
    () => load(search.value),
    ({ streams, incidents, charts, resolved, found, unseen }) => {
      const sum = (name) => streams.reduce((total, stream) => total + stream[name], 0);
      const open = sum("open_incidents");
      document.title = `${open ? `(${open}) ` : ""}Overview · aloof`;
      fillIfNew(top, streams.length && Date.now(), () => [
        h(`h1${open ? ".bad" : ""}`, !streams.length ? "No streams yet" : open ? count(open, "open incident") : "All quiet"),
        streams.length ? h("p.dim", `Watching ${count(sum("entities"), "entity", "entities")} in ${count(streams.length, "stream")}.`, open > incidents.length && ` ${incidents.length} are shown.`) : firstSteps(),
        incidents.length > 0 && h(".card.list.urgent", incidents.map((it, at) => incidentRow(it, { picture: sparkline(charts[at]), withStream: true }))),
      ]);
      below.hidden = !streams.length;
      fill(list, found.map(streamCard), !found.length && h("p.dim", "Nothing matches."), unseen > 0 && h("p.dim", `${count(unseen, "more stream")}. Search for one by name.`));
      fill(past, resolved.length > 0 && section("Lately ended", h(".card.list", resolved.map((it) => incidentRow(it, { withStream: true })))));
    },
  );
  // A failure shows at the next refresh.
  search.addEventListener("input", debounced(200, () => refresh().catch(() => {})));
  return { title: "Overview", element: h("div", top, below, past), refresh };
}
