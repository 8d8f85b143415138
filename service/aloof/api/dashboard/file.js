// The same pictures for a file. It is sent again for each view, since the service keeps nothing of it.

import { call } from "./api.js";
import { failure, fill, h, section } from "./dom.js";
import { explanationView, incidentRow, windowView, zoomingCharts } from "./parts.js";
import { knobs } from "./tuning.js";
import { count, entityName } from "./words.js";

let file;
export const takeFile = (dropped) => (file = dropped);

const choice = (id, text, options, onchange) => {
  const select = h("select", { id, onchange }, options.map(([value, text]) => h("option", { value }, text)));
  return { select, element: h(".knob", h("label", { for: id }, text), select) };
};

function summary({ points, scored, opened, fields }) {
  const having = (role) => Object.keys(fields).filter((name) => fields[name] === role);
  const listed = (names) => names.slice(0, 12).join(", ") + (names.length > 12 ? ` and ${names.length - 12} more` : "");
  const roles = [["Scored", "feature"], ["Time", "time"], ["Labels", "label"], ["Not scored", "carried"]].filter(([, role]) => having(role).length);
  return [
    h(`h2${opened ? ".bad" : ""}`, `${opened ? count(opened, "incident") : "No incident"} in ${count(points, "row")}`),
    h("p.dim", roles.map(([text, role]) => `${text}: ${listed(having(role))}.`).join(" ")),
    !scored && h("p.notice", "No row was judged, because no entity has enough rows to finish its warm-up."),
  ];
}

async function view(element) {
  const [top, picker, pictures, found, detail, members] = Array.from({ length: 6 }, () => h("div"));
  const kind = choice("kind", "Rows are", [["series", "a series in time"], ["records", "independent records"]], () => show());
  const order = choice("order", "03/04/2026 is", [["", "unambiguous here"], ["dmy", "3 April"], ["mdy", "March 4"]], () => show());
  const decimal = choice("decimal", "1,234 is", [["", "unambiguous here"], ["comma", "about one"], ["point", "over a thousand"]], () => show());
  const encoding = choice("encoding", "Encoding", ["utf-8", "windows-1252", "utf-16"].map((it) => [it, it]), () => show());
  const reading = h(".knobs", { hidden: true }, order.element, decimal.element, encoding.element);
  const controls = await knobs(1, "auto", () => show(labels));
  let labels, charts;

  function present(analysis) {
    const { entities, incidents, chart, plane, ranking } = analysis;
    const entity = choice("entity", "Entity", entities.map((it, at) => [at, `${entityName(it.labels) || "no labels"} (${count(it.incidents, "incident")})`]), () => show(entities[entity.select.value].labels));
    entity.select.value = entities.findIndex((it) => entityName(it.labels) === entityName(chart.labels));
    const explain = (incident) => () => {
      charts.zoomTo(incident.first_seq - 150, incident.last_seq + 75);
      fill(detail, incident.explanation && explanationView(incident.explanation));
    };
    const worst = incidents.toSorted((a, b) => b.peak_severity - a.peak_severity).slice(0, 10);
    fill(top, summary(analysis));
    fill(picker, entities.length > 1 && h(".knobs", entity.element));
    fill(found, worst.length > 0 && section("The worst incidents", h(".card.list", worst.map((it) => incidentRow(it, { onclick: explain(it) })))));
    fill(members, plane && windowView(plane, ranking));
  }

  function show(chosen) {
    labels = chosen;
    const parameters = { config: JSON.stringify({ kind: kind.select.value, ...controls.patch() }), labels, date_order: order.select.value, decimal: decimal.select.value };
    const body = file.slice(0, file.size, `text/plain; charset=${encoding.select.value}`);
    let isFirst = true;
    const own = (charts = zoomingCharts(
      async (range) => {
        const analysis = await call("POST", "v1/analyse", { ...parameters, ...range }, body);
        if (isFirst && own === charts) present(analysis);
        isFirst = false;
        return analysis;
      },
      { scattered: kind.select.value === "records" },
    ));
    fill(top, h("h2.dim", "Reading…"));
    fill(detail);
    fill(pictures, own.element);
    own.redraw().catch((error) => {
      if (own !== charts) return;
      reading.hidden = false;
      fill(top, failure(error));
      [picker, pictures, found, members].forEach((part) => fill(part));
    });
  }
  fill(element, h(".card.padded", h(".knobs", kind.element, controls.elements), reading), h("section", { "aria-live": "polite" }, top), picker, pictures, found, detail, members);
  show();
}

export function filePage() {
  const [name, results] = [h("h1"), h("div")];
  const start = () => {
    name.textContent = file?.name ?? "Try a file";
    zone.classList.toggle("slim", Boolean(file));
    if (file) view(results).catch((error) => fill(results, failure(error)));
  };
  const input = h("input", { type: "file", onchange: () => input.files.length && takeFile(input.files[0]) && start() });
  const zone = h("label.drop", input, h("b", "Drop a CSV file here, or choose one"), h("span.dim", "It needs a header and a column of numbers. It is replayed as a stream would take it, and nothing is stored."));
  start();
  return { title: "Try a file", element: h("div", name, zone, results) };
}
