// What happened, how unusual it is, whether it is over, and what to do about it.

import { call, get, streamLink, streamPath } from "./api.js";
import { button, failure, fill, h } from "./dom.js";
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

  const action = (text, title, done, ...request) =>
    button(text, () => call(...request).then(() => fill(outcome, done)).then(refresh).catch((error) => fill(outcome, failure(error))), { title });

  function actionsOn(incident, mutes) {
    const { labels, feedback } = incident;
    const judge = (verdict) => ["POST", streamPath(name, "/feedback"), {}, { verdict, incident: id }];
    const mute = (length) => ["POST", streamPath(name, "/mute"), {}, { duration: length, labels }];
    const covering = mutes.filter((it) => new Date(it.from) <= Date.now() + 60_000 && new Date(it.to) > Date.now() && Object.entries(it.labels).every(([key, value]) => labels[key] === value));
    return [
      incident.cause === "outliers" && feedback !== "fault" && action("This was a fault", "Takes its points out of the window", "Its points have left the window, so the same again is news.", ...judge("fault")),
      feedback !== "normal" && action("This was normal", "Ends it, and lets similar points pass", "Similar points will pass from now on.", ...judge("normal")),
      covering.map((it) => action(`Lift the mute until ${moment(it.to)}`, `It covers ${entityName(it.labels) || "the whole stream"}`, "The mute is lifted.", "DELETE", streamPath(name, "/mute"), { id: it.id })),
      !covering.length && [["an hour", "1h"], ["a day", "24h"]].map(([words, length]) => action(`Mute for ${words}`, "Its points are neither outliers nor learnt", `Muted for ${words}.`, ...mute(length))),
      feedback && h("span.tag", `Marked as ${feedback}`),
    ];
  }

  async function refresh() {
    const [incident, stream] = await Promise.all([get(streamPath(name, `/incidents/${encodeURIComponent(id)}`)), get(streamPath(name))]);
    const blamed = incident.explanation?.features.filter((it, at) => !at || it.share >= 0.1).slice(0, 4);
    const chart = await get(streamPath(name, "/chart"), { incident: id, feature: blamed?.map((it) => it.name) });
    const where = [name, entityName(incident.labels)].filter(Boolean).join(" · ");
    document.title = `${incident.summary} · aloof`;
    fill(head, h("p.crumbs", h("a", { href: "#/" }, "Overview"), h("a", { href: streamLink(name, incident.labels) }, where)), h("h1", incident.summary, standingTag(incident)), tiles(incident));
    fill(actions, actionsOn(incident, stream.mutes));
    if (!figures.matches(":hover") || !figures.children.length) fill(figures, panels(chart, { incidents: [incident], scattered: stream.config.kind === "records" }));
    fill(details, incident.explanation && explanationView(incident.explanation));
  }
  return { title: "Incident", element: h("div", head, actions, outcome, figures, details), refresh };
}
