// One entity of a stream: its charts, incidents and window, and the stream's tuning.

import { get, streamPath } from "./api.js";
import { button, debounced, failure, fill, h, latestOnly, section } from "./dom.js";
import { entityRow, worstEntities } from "./overview.js";
import { RANKED, incidentRow, warmUp, windowView, zoomingCharts } from "./parts.js";
import { streamTuning } from "./tuning.js";
import { count, entityName, sameLabels } from "./words.js";

export function streamPage(name, asked) {
  const [head, choices, pictures, past, members, tuning] = ["div", ".card.list", "div", "div", "div", "div"].map((it) => h(it));
  const search = h("input", { type: "search", placeholder: "Search labels", "aria-label": "Search labels", maxlength: 256 });
  const chooser = h("section", { hidden: true }, h(".heading", h("h2", "Entities, worst first"), search), choices);
  let labels = asked;
  let charts, incidents, proposed, tuned, isRanked;

  const listEntities = latestOnly(
    () => worstEntities(name, search.value, 6),
    ({ entities, total }) => {
      labels ??= entities[0]?.labels;
      const rows = entities.map((entity) => entityRow(name, entity, sameLabels(entity.labels, labels)));
      fill(choices, rows, (!total || total > rows.length) && h(".head.dim", total ? `${(total - rows.length).toLocaleString("en")} more` : "Nothing matches."));
    },
  );
  search.addEventListener("input", debounced(200, () => listEntities().catch((error) => fill(choices, failure(error)))));

  async function showWindow() {
    const [plane, ranking] = await Promise.all([get(streamPath(name, "/plane"), { labels }), get(streamPath(name, "/ranking"), { labels, limit: RANKED })]);
    fill(members, windowView(plane, ranking.results.filter((it) => sameLabels(plane.labels, it.labels))), h("p", button("Rank again", () => showWindow().catch((error) => fill(members, failure(error))))));
  }

  // Labels also select the entities that have more of them.
  async function load(range) {
    const chart = await get(streamPath(name, "/chart"), { labels, ...range });
    labels = chart.labels;
    return { chart, incidents: (proposed ?? incidents).filter((it) => sameLabels(it.labels, labels)) };
  }

  function showProposal(others) {
    proposed = others;
    return charts.redraw();
  }

  async function showSlowParts(stream) {
    const config = JSON.stringify(stream.config);
    if (config !== tuned) {
      proposed = null;
      fill(tuning, await streamTuning(stream, labels, showProposal, charts.zoomTo, refresh, Boolean(tuned)));
      [tuned, isRanked] = [config, false];
    }
    if (!isRanked && stream.config.kind === "records") await showWindow();
    isRanked = true;
  }

  async function refresh() {
    const [stream] = await Promise.all([get(streamPath(name)), listEntities()]);
    const { kind, detector, window } = stream.config;
    const facts = [kind, detector.name, `a window of ${window.size.toLocaleString("en")}`, count(stream.seen, "point"), stream.mutes.length && count(stream.mutes.length, "mute")];
    fill(head, h("p.crumbs", h("a", { href: "#/" }, "Overview")), h("h1", name, labels && h("span.entity", entityName(labels))), h("p.dim", facts.filter(Boolean).join(" · "), stream.entities === 1 && stream.status === "warming_up" && warmUp(stream.warmup)));
    chooser.hidden = stream.entities < 2;
    if (!labels) return fill(pictures, h("p.notice", "No point has come yet."));
    const found = await get(streamPath(name, "/incidents"), { labels, limit: 200 });
    incidents = found.incidents.filter((it) => sameLabels(it.labels, labels));
    fill(past, section("Incidents", incidents.length ? h(".card.list", incidents.slice(0, 10).map((it) => incidentRow(it))) : h("p.dim", "None so far.")));
    if (!charts) fill(pictures, (charts = zoomingCharts(load, { scattered: kind === "records" })).element);
    await Promise.all([showSlowParts(stream), charts.refresh()]);
  }
  return { title: name, stream: name, element: h("div", head, members, pictures, tuning, past, chooser), refresh };
}
