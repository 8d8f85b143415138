// What happened, how unusual it is, whether it is over, and what to do about it.

import { call, get, streamLink, streamPath } from "./api.js";
import { button, failure, fill, fillIfNew, h, isUnderPointer } from "./dom.js";
import { explanationView, panels, standingTag } from "./parts.js";
import { ago, count, duration, entityName, moment, standing, times } from "./words.js";

const tile = (title, value, detail) => h(".card.tile", h("span.dim", title), h("b", value), h("span.dim", detail));

function tiles(incident) {
  const { began, latest, ended, cause } = incident;
  const lasted = duration(new Date(cause === "silence" ? (ended ?? Date.now()) : latest) - new Date(began));
  return h(
    ".tiles",
    tile("Is it over?", standing(incident), ended ? `Closed ${ago(incident.returned ?? ended)}` : `Last ${cause === "silence" ? "point" : "outlier"} ${ago(latest)}`),
    cause === "silence" ? tile("How unusual?", "Silent", "for longer than is allowed") : tile("How unusual?", times(incident.peak_severity), "the threshold, at its worst"),
    tile("Began", ago(began), moment(began)),
    incident.outliers ? tile("Extent", count(incident.outliers, "outlier"), incident.outliers > 1 ? `over ${lasted}` : `at point ${incident.first_seq}`) : tile("Extent", lasted, "with no point"),
  );
}

export function incidentPage(name, id) {
  const [head, actions, figures, details] = ["div", ".actions", ".card.charts", "div"].map((it) => h(it));
  const outcome = h("p.outcome", { "aria-live": "polite" });

  // The second click of a double click would land on whichever button has taken the first one's place.
  const action = (text, options, done, ...request) =>
    button(text, (event) => event.detail > 1 || call(...request).then(() => fill(outcome, done)).then(refresh).catch((error) => fill(outcome, failure(error))), options);

  function actionsOn(incident, mutes, reach) {
    const { labels, feedback } = incident;
    const judge = (verdict) => ["POST", streamPath(name, "/feedback"), {}, { verdict, incident: id }];
    const mute = (length) => ["POST", streamPath(name, "/mute"), {}, { duration: length, labels }];
    const covering = mutes.filter((it) => new Date(it.from) <= Date.now() + 60_000 && new Date(it.to) > Date.now() && Object.entries(it.labels).every(([key, value]) => labels[key] === value));
    return [
      incident.cause === "outliers" && action("This was a fault", { title: "Takes its points out of the window", disabled: feedback === "fault" }, "Its points have left the window, so the same again is news.", ...judge("fault")),
      action("This was normal", { title: "Ends it, and lets similar points pass", disabled: feedback === "normal" }, "Similar points will pass from now on.", ...judge("normal")),
      covering.map((it) => action(`Lift the mute on ${entityName(it.labels) || "the whole stream"}`, { title: `It ends at ${moment(it.to)}` }, "The mute is lifted.", "DELETE", streamPath(name, "/mute"), { id: it.id })),
      !covering.length && [["an hour", "1h"], ["a day", "24h"]].map(([words, length]) => action(`Mute ${reach > 1 ? `all ${reach} entities with these labels ` : ""}for ${words}`, { title: "Its points are neither outliers nor learnt" }, `Muted for ${words}.`, ...mute(length))),
      feedback && h("span.tag", `Marked as ${feedback}`),
    ];
  }

  async function refresh() {
    const [incident, stream] = await Promise.all([get(streamPath(name, `/incidents/${encodeURIComponent(id)}`)), get(streamPath(name))]);
    const blamed = incident.explanation?.features.filter((it, at) => !at || it.share >= 0.1).slice(0, 4);
    const [chart, { total }] = await Promise.all([get(streamPath(name, "/chart"), { incident: id, feature: blamed?.map((it) => it.name) }), get(streamPath(name, "/entities"), { labels: incident.labels, limit: 1 })]);
    const where = [name, entityName(incident.labels)].filter(Boolean).join(" · ");
    document.title = `${incident.summary} · aloof`;
    fill(head, h("p.crumbs", h("a", { href: "#/" }, "Overview"), h("a", { href: streamLink(name, incident.labels) }, where)), h("h1", incident.summary, standingTag(incident)), tiles(incident));
    fill(actions, actionsOn(incident, stream.mutes, total));
    if (!isUnderPointer(figures) || !figures.children.length) fill(figures, panels(chart, { incidents: [incident], scattered: stream.config.kind === "records" }));
    fillIfNew(details, incident.explanation, () => incident.explanation && explanationView(incident.explanation));
  }
  return { title: "Incident", stream: name, element: h("div", head, actions, outcome, figures, details), refresh };
}
