// Metrics as a tree, the counts behind them, and each of them over time.
"use strict";

/** @param {Reading} reading */
function partialCoverage(reading) {
  const partial = reading.value !== null && reading.coverage !== null && reading.coverage < 99.995;
  return partial && `scaled up from ${Math.floor(10 * Number(reading.coverage)) / 10}% of the time`;
}

/** @param {string} name @param {Reading} reading */
function readingName(name, reading) {
  return reading.pmu && !["cpu", "software"].includes(reading.pmu) && !name.includes("/") ? `${name} [${reading.pmu}]` : name;
}

/** @param {Metric[]} metrics */
function metricTree(metrics) {
  const tree = counted("tree");
  const rows = metrics.map((metric, i) => [
    el("span", { style: `padding-left: ${1.2 * tree[i].depth}rem`, title: tree[i].description || "" },
      tree[i].depth > 0 && el("span", { class: "dim" }, "\u2514 "), readingName(metric.metric, metric)),
    number(metric.value) + (metric.value_max !== metric.value ? ` to ${number(metric.value_max)}` : ""), metric.unit,
    metric.share !== null && percent(metric.share), metric.share !== null && bar(Math.max(0, metric.share)),
    metric.flagged === 1 && badge("flagged", true),
    [metric.status !== "ok" && metric.status, metric.note, partialCoverage(metric)].filter(Boolean).join("; ")]);
  return card(el("h3", {}, "Metrics"), plainTable([["Metric", "text"], ["Value", ""], ["Unit", "text"], ["Share", ""], ["", ""],
    ["Threshold", "text"], ["Note", "text wrap"]], rows));
}

/** @param {Count[]} counts */
function countTable(counts) {
  const rows = counts.map(count => [readingName(count.event, count), count.value !== null ? number(count.value) : count.status,
    count.unit, [count.note && `partial: ${count.note}`, partialCoverage(count),
      count.noise && `\u00b1${percent(count.noise)}`].filter(Boolean).join("; ")]);
  return card(el("h3", {}, "Counts"), plainTable([["Event", "text"], ["Count", ""], ["Unit", "text"], ["Note", "text wrap"]], rows));
}

/**
 * An unknown value leaves a gap, and a bounded one has two lines.
 * @param {string} name
 * @param {Counters["series"][]} points
 */
function timeChart(name, points) {
  const values = points.flatMap(point => [point.value, point.value_max]).flatMap(value => value === null ? [] : [value]);
  if (!values.length) return null;
  const low = Math.min(0, ...values), high = Math.max(0, ...values), end = points[points.length - 1].time;
  const [svg, path] = ["svg", "path"].map(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const line = (/** @type {"value" | "value_max"} */ key) => points.map((point, i) => {
    const value = point[key];
    if (value === null) return "";
    return `${i && points[i - 1][key] !== null ? "L" : "M"}${100 * point.time / (end || 1)} ${98 - 96 * (value - low) / (high - low || 1)}h0`;
  }).join("");
  path.setAttribute("d", line("value") + line("value_max"));
  for (const [key, value] of [["viewBox", "0 0 100 100"], ["preserveAspectRatio", "none"], ["role", "img"], ["aria-label", `${name} over time`]]) {
    svg.setAttribute(key, value);
  }
  return card(el("figcaption", {}, name), plot(fill(svg, path), [high > low ? number(high) : "", number(low)], ["0", `${number(end)} s`]));
}

/** @param {Metric[]} metrics @param {Count[]} counts */
function overTime(metrics, counts) {
  const [timing] = counted("timing"), series = counted("series");
  if (timing.intervals < 2) return [note("There are no intervals: count with -I MS to see these over time.")];
  /** @param {string} kind @param {number} row @param {string} name @param {Reading} reading */
  const chart = (kind, row, name, reading) => timeChart(readingName(name, reading) + (reading.unit ? `, ${reading.unit}` : ""),
    series.filter(point => point.kind === kind && point.row === row));
  return [
    note(`Over time, in ${many(timing.intervals, "interval")}. A count is of one interval.`,
      timing.step > 1 && ` One interval in ${timing.step} is drawn, so a short peak may be missing; 'memrep stat' lists all.`),
    el("div", { class: "grid small" }, ...metrics.map((metric, row) => chart("metric", row, metric.metric, metric)),
      ...counts.map((count, row) => chart("count", row, count.event, count))),
  ];
}

function drawMetrics() {
  const [timing] = counted("timing");
  if (!timing) return [note("There are no counter readings: record them with 'memrec --stat' or 'memrec -d -M METRIC'.")];
  const hasMetrics = "counts" in DATA.counters;
  const metrics = /** @type {Metric[]} */ (hasMetrics ? counted("rows") : []);
  const counts = /** @type {Count[]} */ (counted(hasMetrics ? "counts" : "rows"));
  return [
    sampled("events").length > 0 && note(`Source: ${factNamed(counted("facts"), "source")}.`),
    hasMetrics ? metricTree(metrics) : note("No metric was asked for: name some with -M."),
    el("div", { class: "grid" }, countTable(counts)),
    timing.has_places > 0 && note("These are sums over all CPUs or threads; 'memrep stat' lists each."),
    ...overTime(metrics, counts),
  ];
}
