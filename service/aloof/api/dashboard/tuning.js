// Another sensitivity or detector: what it would have found, and applying it.

import { call, detectorNames, streamPath } from "./api.js";
import { button, debounced, failure, fill, h, latestOnly, section } from "./dom.js";
import { incidentRow } from "./parts.js";
import { count, sameLabels } from "./words.js";

export async function knobs(sensitivity, detector, onchange) {
  const reading = h("output", String(sensitivity));
  // In doublings of the present value.
  const slider = h("input", { type: "range", min: -4, max: 4, step: 0.25, value: 0, id: "sensitivity" });
  const names = h("select", { id: "detector" }, (await detectorNames()).map((name) => h("option", { selected: name === detector }, name)));
  const chosen = () => (Number(slider.value) ? Math.min(100, Math.max(0.01, Number((sensitivity * 2 ** slider.value).toPrecision(2)))) : sensitivity);
  const changed = debounced(250, onchange);
  slider.addEventListener("input", () => {
    reading.textContent = slider.ariaValueText = chosen();
    changed();
  });
  names.addEventListener("change", changed);
  return {
    elements: [h(".knob", h("label", { for: "sensitivity" }, "Sensitivity"), slider, reading), h(".knob", h("label", { for: "detector" }, "Detector"), names)],
    patch: () => ({ ...(chosen() !== sensitivity && { alerting: { sensitivity: chosen() } }), ...(names.value !== detector && { detector: { name: names.value } }) }),
  };
}

const overlaps = (one) => (other) => sameLabels(one.labels, other.labels) && one.first_seq <= other.last_seq && other.first_seq <= one.last_seq;

function comparison({ points, present, proposed }, zoomTo) {
  const row = (incident, note) => incidentRow(incident, { note, onclick: () => zoomTo(incident.first_seq - 100, incident.last_seq + 100) });
  const added = proposed.incidents.filter((it) => !present.incidents.some(overlaps(it)));
  const lost = present.incidents.filter((it) => !proposed.incidents.some(overlaps(it)));
  const rows = [...added.slice(0, 5).map((it) => row(it, h("span.tag.warn", "Would open"))), ...lost.slice(0, 5).map((it) => row(it, h("span.tag.good", "Would not open")))];
  return [
    h("p", `In the last ${count(points, "point")} there would have been `, h("b", count(proposed.opened, "incident")), `, against ${present.opened} as it is set now. The chart shades them.`),
    rows.length > 0 && h(".list", rows),
  ];
}

// `showProposal` gets the incidents that there would have been, or null.
export async function streamTuning(stream, labels, showProposal, zoomTo, onApplied, hasChanged) {
  const message = hasChanged ? "Applied. The windows are kept." : "Move one to see which incidents there would have been. Nothing changes until you apply it.";
  const outcome = h(".outcome", { "aria-live": "polite" }, h("p.dim", message));
  const report = (error) => fill(outcome, failure(error));
  const preview = latestOnly(
    async () => {
      const patch = controls.patch();
      return Object.keys(patch).length ? call("POST", streamPath(stream.name, "/preview"), { labels }, patch) : null;
    },
    (result) => {
      apply.disabled = !result;
      fill(outcome, result ? comparison(result, zoomTo) : h("p.dim", "That is how it is set now."));
      showProposal(result?.proposed.incidents).catch(report);
    },
  );
  const controls = await knobs(stream.config.alerting.sensitivity, stream.config.detector.name, () => preview().catch((error) => showProposal(null).finally(() => report(error))));
  const applyPatch = () => call("PATCH", streamPath(stream.name), {}, controls.patch()).then(onApplied).catch(report);
  const apply = button(stream.entities > 1 ? "Apply to the whole stream" : "Apply", applyPatch, { disabled: true, class: "primary" });
  const element = section("Tuning", h(".card.padded", h(".knobs", controls.elements, apply), outcome));
  element.addEventListener("input", () => (apply.disabled = true)); // Until this setting has been shown.
  return element;
}
