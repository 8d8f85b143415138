// Drawing: a feature over time, a sparkline, and a window in a plane.

import { h } from "./dom.js";
import { moment, number } from "./words.js";

const drawn = new Map();
const resizing = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => repaint(target))));
addEventListener("repaint", () => [...drawn.keys()].forEach(repaint));

// A plot is made once its box has a width, and again when that or the theme changes.
function box(kind, label, make) {
  const element = h(`.plot.${kind}`, { role: "img", "aria-label": label });
  drawn.set(element, { make });
  resizing.observe(element);
  return element;
}

export const dropOldPlots = () => [...drawn.keys()].filter((element) => !element.isConnected).forEach(repaint);

function repaint(element) {
  const entry = drawn.get(element);
  entry?.plot?.destroy();
  if (!entry || !element.isConnected) {
    resizing.unobserve(element);
    drawn.delete(element);
    return;
  }
  const style = getComputedStyle(element);
  const colours = Object.fromEntries(["line", "band", "bad", "shade", "grid", "dim", "card"].map((it) => [it, style.getPropertyValue(`--${it}`)]));
  const [options, data] = entry.make(colours);
  entry.plot = new uPlot({ width: element.clientWidth, height: element.clientHeight, legend: { show: false }, ...options }, data, element);
}

const axis = (colours, more) => ({ stroke: colours.dim, font: "11px system-ui, sans-serif", grid: { stroke: colours.grid, width: 1 }, ticks: { show: false }, ...more });

function tickText(value, step) {
  const size = Math.abs(value);
  const digits = Math.min(12, Math.max(3, Math.ceil(Math.log10(size / step || 1)) + 2));
  return value.toLocaleString("en", { maximumSignificantDigits: digits, notation: size >= 1e15 || (size && size < 1e-4) ? "scientific" : size >= 1e5 ? "compact" : "standard" });
}

const ticks = (_plot, values, _axis, _space, step) => values.map((value) => (value == null ? "" : tickText(value, step)));

// In the reader's own way of writing. A second line has the larger unit, wherever that changes.
function timeTicks(_plot, seconds, _axis, _space, step) {
  const day = { day: "numeric", month: "short" };
  const clock = { hour: "2-digit", minute: "2-digit", ...(step < 60 && { second: "2-digit" }), ...(step < 1 && { fractionalSecondDigits: 3 }) };
  const forms = step < 86400 ? [clock, { ...day, year: "numeric" }] : [day, { year: "numeric" }];
  const [small, large] = forms.map((form) => seconds.map((it) => new Date(1000 * it).toLocaleString(undefined, form)));
  return small.map((text, at) => (large[at] === large[at - 1] ? text : `${text}\n${large[at]}`));
}

function dot({ ctx }, x, y, radius, fill, stroke) {
  ctx.beginPath();
  ctx.arc(x, y, radius * devicePixelRatio, 0, 2 * Math.PI);
  [ctx.fillStyle, ctx.strokeStyle, ctx.lineWidth] = [fill, stroke, devicePixelRatio];
  ctx.fill();
  if (stroke) ctx.stroke();
}

function markOutliers(plot, panel, colours, radius) {
  for (const at of panel.outliers.filter((at) => plot.data[1][at] != null)) {
    dot(plot, plot.valToPos(plot.data[0][at], "x", true), plot.valToPos(plot.data[1][at], "y", true), radius, colours.bad, panel.outliers.length < 40 && colours.card);
  }
}

const placeOf = (panel, seq) => Math.max(0, panel.seqs.findLastIndex((other) => other <= seq));

function shadeIncidents(plot, panel, incidents, colour) {
  plot.ctx.fillStyle = colour;
  // An entity that has expired and come back uses its seqs again.
  const isEarlier = ({ ended, first_seq }) => ended && 1000 * panel.times[placeOf(panel, first_seq)] > Date.parse(ended) + 1;
  for (const { first_seq, last_seq } of incidents.filter((it) => it.last_seq >= panel.seqs[0] && it.first_seq <= panel.seqs.at(-1) && !isEarlier(it))) {
    const [left, right] = [first_seq, last_seq].map((seq) => plot.valToPos(plot.data[0][placeOf(panel, seq)], "x", true));
    plot.ctx.fillRect(left - 3 * devicePixelRatio, plot.bbox.top, right - left + 6 * devicePixelRatio, plot.bbox.height);
  }
}

function drawThreshold(plot, colour) {
  const { ctx, bbox } = plot;
  ctx.save();
  [ctx.strokeStyle, ctx.lineWidth] = [colour, devicePixelRatio];
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, plot.valToPos(1, "y", true));
  ctx.lineTo(bbox.left + bbox.width, plot.valToPos(1, "y", true));
  ctx.stroke();
  ctx.restore();
}

// `onZoom` gets the first and last seq of a stretch that was dragged over.
export function panelPlot(panel, { timed, scattered, incidents, isSeverity, onZoom }) {
  const x = timed ? panel.times : panel.seqs;
  const reading = h("span.dim.reading");
  const title = isSeverity ? "Severity" : panel.name + (panel.is_rate ? ", a second" : "");
  const spelt = (value) => panel.categories?.[value] ?? number(value);
  const readAt = (at) => {
    const usual = panel.low?.[at] == null ? "" : `, usually ${number(panel.low[at])} to ${number(panel.high[at])}`;
    return `${timed ? moment(1000 * x[at]) : `Point ${x[at]}`}: ${spelt(panel.values[at])}${usual}`;
  };
  const plot = box(isSeverity ? "short" : "tall", `${title}: ${panel.outliers.length} outliers shown`, (colours) => {
    const edge = { stroke: "transparent", spanGaps: true, points: { show: false } };
    const line = scattered && !isSeverity ? { paths: () => null, points: { show: true, size: 3, width: 0, fill: colours.line } } : { points: { show: x.length < 2 } };
    const options = {
      padding: [8, 26, 0, 0],
      scales: { x: { time: timed }, y: isSeverity ? { distr: 4, asinh: 0.5, range: (_plot, _low, high) => [0, Math.max(1.5, 1.3 * high)] } : {} },
      series: [{}, { stroke: colours.line, width: 1.25, spanGaps: true, ...line }, edge, edge],
      bands: [{ series: [3, 2], fill: colours.band }],
      axes: [
        axis(colours, { grid: { show: false }, size: timed ? 38 : 24, space: 80, ...(timed ? { values: timeTicks } : { incrs: [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((it) => it * 10 ** power)) }) }),
        axis(colours, {
          size: 62,
          values: panel.categories ? (_plot, values) => values.map((it) => panel.categories[it]?.slice(0, 9) ?? "") : ticks,
          ...(isSeverity && { splits: (_plot, _axis, _low, high) => [0, 1, ...(high > 4 ? [10 ** Math.floor(Math.log10(high)) * (high < 10 ? 4 : 1)] : [])], filter: (_plot, splits) => splits }),
        }),
      ],
      cursor: { y: false, sync: { key: "panels" }, drag: { x: Boolean(onZoom), setScale: false }, points: { show: false } },
      hooks: {
        drawClear: [(plot) => shadeIncidents(plot, panel, incidents, colours.shade)],
        draw: [(plot) => isSeverity && drawThreshold(plot, colours.bad), (plot) => markOutliers(plot, panel, colours, 3)],
        setCursor: [(plot) => (reading.textContent = plot.cursor.idx == null ? "" : readAt(plot.cursor.idx))],
        setSelect: [(plot) => plot.cursor.event && plot.select.width > 4 && onZoom(...[0, plot.select.width].map((it) => panel.seqs[plot.posToIdx(plot.select.left + it)]))],
      },
    };
    const none = x.map(() => null);
    return [options, [x, panel.values, ...(scattered || !panel.low ? [none, none] : [panel.low, panel.high])]];
  });
  return h("figure", h("figcaption", h("b", title), isSeverity && h("span.dim", "1 is the threshold"), reading), plot);
}

export function sparkline(chart) {
  const [panel] = chart?.panels ?? [];
  if (!panel) return h(".plot.spark");
  return box("spark", `The latest values of ${panel.name}`, (colours) => [
    {
      padding: [4, 4, 4, 4],
      scales: { x: { time: false }, y: { range: (_plot, low, high) => (low < high ? [low, high] : [low - 1, high + 1]) } },
      axes: [{ show: false }, { show: false }],
      cursor: { show: false },
      series: [{}, { stroke: colours.line, width: 1, spanGaps: true, points: { show: false } }],
      hooks: { draw: [(plot) => markOutliers(plot, panel, colours, 2)] },
    },
    [panel.seqs, panel.values],
  ]);
}

export function planePlot(plane, numbered) {
  const reading = h("span.dim.reading");
  const padded = (values) => () => uPlot.rangeNum(Math.min(...values), Math.max(...values), 0.08, true);
  const placed = (plot, at, onCanvas) => [plot.valToPos(plane.x[at], "x", onCanvas), plot.valToPos(plane.y[at], "y", onCanvas)];
  const middle = plane.scores[plane.scores.length >> 1];
  const plot = box("square", `The window's members by ${plane.axes.join(" and ")}`, (colours) => {
    const draw = (plot) => {
      for (let at = plane.x.length - 1; at >= 0; at--) {
        const strength = Math.sqrt(Math.max(0, (plane.scores[at] - middle) / (plane.scores[0] - middle || 1)));
        plot.ctx.globalAlpha = at < numbered ? 1 : 0.3 + 0.6 * strength;
        dot(plot, ...placed(plot, at, true), 1.8 + 3.5 * strength, at < numbered ? colours.bad : colours.line);
      }
      Object.assign(plot.ctx, { font: `bold ${11 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left", fillStyle: colours.bad });
      for (let at = 0; at < Math.min(5, numbered, plane.x.length); at++) {
        const [x, y] = placed(plot, at, true);
        plot.ctx.fillText(at + 1, x + 7 * devicePixelRatio, y - 6 * devicePixelRatio);
      }
    };
    const readNearest = (plot) => {
      const gaps = plane.x.map((_, at) => placed(plot, at)).map(([x, y]) => Math.hypot(x - plot.cursor.left, y - plot.cursor.top));
      const at = gaps.indexOf(Math.min(...gaps));
      reading.textContent = plot.cursor.left >= 0 && gaps[at] < 12 ? `Point ${plane.seqs[at]}: score ${number(plane.scores[at])}` : "";
    };
    const named = (label) => ({ label, labelFont: "11px system-ui, sans-serif", labelSize: 16, values: ticks });
    const options = {
      padding: [12, 16, 0, 0],
      scales: { x: { time: false, range: padded(plane.x) }, y: { range: padded(plane.y) } },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [axis(colours, { size: 26, ...named(plane.axes[0]) }), axis(colours, { size: 46, ...named(plane.axes[1]) })],
      cursor: { x: false, y: false, drag: { x: false }, points: { show: false } },
      hooks: { draw: [draw], setCursor: [readNearest] },
    };
    return [options, [[0, 1], [0, 1]]];
  });
  return h("figure.card", h("figcaption", h("span.dim", `Larger is stranger. The top ${numbered} are red.`), reading), plot);
}
