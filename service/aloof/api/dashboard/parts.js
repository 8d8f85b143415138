// What several pages show alike.

import { incidentLink } from "./api.js";
import { button, failure, fill, h, isUnderPointer, latestOnly, section, table } from "./dom.js";
import { panelPlot, planePlot } from "./plots.js";
import { ago, count, entityName, isOver, number, standing, times } from "./words.js";

export const RANKED = 10;

export function severityBadge(severity, isOutlier = severity >= 1) {
  return h(`span.badge${isOutlier ? ".bad" : severity >= 0.7 ? ".warn" : ""}`, { title: "Severity: 1× is the threshold" }, times(severity));
}

export const standingTag = (incident) => h(`span.tag.${incident.status === "open" ? "bad" : isOver(incident) ? "good" : "warn"}`, standing(incident));

export const warmUp = ({ seen, needed }) => h("span.warming", h("progress", { value: seen, max: needed || 1, "aria-label": "Warm-up" }), `Warming up, ${seen} of ${needed}`);

// A link to the incident's page, or with `onclick` a button.
export function incidentRow(incident, { picture, withStream, onclick, note } = {}) {
  const where = [withStream && incident.stream, entityName(incident.labels)].filter(Boolean).join(" · ");
  const facts = [where, `began ${ago(incident.began)}`, incident.outliers && count(incident.outliers, "outlier"), incident.feedback && `marked as ${incident.feedback}`];
  return h(
    onclick ? "button.row" : "a.row",
    onclick ? { type: "button", onclick } : { href: incidentLink(incident) },
    incident.cause === "silence" ? h("span.badge.bad", "silent") : severityBadge(incident.peak_severity, incident.status === "open"),
    h(".what", h("b", incident.summary), h("span.dim", facts.filter(Boolean).join(" · "))),
    picture,
    note ?? standingTag(incident),
  );
}

export function panels(chart, options) {
  if (!chart.points) return h("p.dim", "No point of this stretch is kept in the history.");
  const settings = { timed: chart.timed, ...options };
  const hidden = chart.features.length - chart.panels.length;
  return [
    !chart.severity && h("p.dim", "Its points have left the history. These were kept: some before it, and its last."),
    chart.panels.map((panel) => panelPlot(panel, settings)),
    chart.severity && panelPlot(chart.severity, { ...settings, isSeverity: true }),
    h("p.key", !options.scattered && h("span.swatch.band", "usual range"), h("span.swatch.outlier", "outlier"), h("span.swatch.shade", "incident"), hidden > 0 && h("span", `${count(hidden, "feature")} with less blame not shown`)),
  ];
}

// Charts that load the stretch that is zoomed to, so that zooming in shows more. `load` gives {chart, incidents}.
export function zoomingCharts(load, { scattered }) {
  const [figures, extent] = [h(".figures"), h("span.dim")];
  let range = {};
  let shown;
  const redraw = latestOnly(
    () => load({ ...range, buckets: Math.min(1500, Math.round(element.clientWidth / 2) || 600) }),
    ({ chart, incidents }) => {
      shown = chart.severity?.seqs;
      extent.textContent = count(chart.points, "point");
      fill(figures, panels(chart, { incidents, scattered, onZoom: zoomTo }));
    },
  );
  function zoomTo(first, last) {
    range = first === undefined ? {} : { from_seq: Math.max(0, Math.floor(first)), to_seq: Math.ceil(Math.max(last, first + 4, 0)) };
    everything.disabled = first === undefined;
    redraw().catch((error) => fill(figures, failure(error)));
  }
  // In shares of the stretch that is shown.
  const move = (start, end) => () => shown && zoomTo(...[start, end].map((share) => shown[0] + share * (shown.at(-1) - shown[0])));
  const everything = button("Show all", () => zoomTo(), { disabled: true });
  const controls = [["Earlier", -0.5, 0.5], ["Later", 0.5, 1.5], ["Zoom in", 0.25, 0.75], ["Zoom out", -0.5, 1.5]];
  const element = h(".card.charts", h(".tools", extent, h("span.dim.hint", "· drag to zoom"), controls.map(([text, ...ends]) => button(text, move(...ends))), everything), figures);
  // It holds still for someone who is looking closely.
  return { element, zoomTo, redraw, refresh: () => (shown && (!everything.disabled || isUnderPointer(figures)) ? null : redraw()) };
}

export function windowView(plane, ranking) {
  if (!plane.members) return section("The window", h("p.dim", "There are too few points to compare."));
  const names = Object.keys(ranking[0]?.values ?? {}).slice(0, 6);
  const rows = ranking.slice(0, RANKED).map((point, at) => [at + 1, point.id ?? point.seq, number(point.score, 3), ...names.map((name) => number(point.values[name]))].map(String));
  return section(`The window's ${count(plane.members, "point")}, strangest first`, h(".pair", planePlot(plane, RANKED), table(["#", "Point", "Score", ...names], rows)));
}

function gauge({ value, low, high }) {
  if ([value, low, high].some((it) => typeof it !== "number")) return "";
  const [least, most] = [Math.min(value, low), Math.max(value, high)];
  const share = (it) => 100 * ((it - least) / (most - least || 1));
  const band = h("span.band", { style: { left: `${share(low)}%`, width: `${share(high) - share(low)}%` } });
  return h(".gauge", band, h(`span.mark${value < low || value > high ? ".bad" : ""}`, { style: { left: `${share(value)}%` } }));
}

export function explanationView({ features, neighbours, votes, p_value }) {
  const shown = features.slice(0, 8);
  const blame = shown.map((it) => [it.name, h("b", number(it.value)), number(it.expected), it.low == null ? "–" : `${number(it.low)} to ${number(it.high)}`, gauge(it), `${Math.round(100 * it.share)}%`]);
  const nearest = neighbours.map((it) => [`Point ${it.seq}`, ...shown.map(({ name }) => number(it.values[name]))]);
  return [
    section("The features to blame", table(["Feature", "Seen", "Expected", "Usual range", "Seen against usual", "Blame"], blame), p_value != null && h("p.dim", `p-value: ${number(p_value)}`)),
    nearest.length > 0 && section("The nearest normal points", table(["", ...shown.map((it) => it.name)], [[h("b", "This one"), ...shown.map((it) => h("b", number(it.value)))], ...nearest])),
    votes && section("The ensemble's votes", table(["Detector", "Score", "Severity", "Counted"], votes.map((it) => [it.detector, number(it.score), times(it.severity), it.counted ? "yes" : "no"]))),
  ];
}
