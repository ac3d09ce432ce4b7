// Heat maps of address by time. heatmap.c says why each has a second, folded one.
"use strict";

/** From few samples to many. Lightness alone tells them apart. */
const RAMPS = {
  light: [[214, 233, 246], [86, 164, 216], [16, 82, 150], [8, 20, 60]],
  dark: [[38, 56, 92], [50, 120, 170], [110, 195, 175], [253, 235, 110]],
};

/** @param {number} heat from 0 to 1 */
function heatColour(heat) {
  const ramp = RAMPS[document.documentElement.dataset.theme === "dark" ? "dark" : "light"];
  const at = heat * (ramp.length - 1), low = Math.min(Math.floor(at), ramp.length - 2);
  return `rgb(${ramp[low].map((from, i) => Math.round(from + (ramp[low + 1][i] - from) * (at - low))).join(",")})`;
}

/**
 * @param {Samples["maps"]} map @param {string} cells @param {number} height in bytes @param {string} caption
 */
function heatMap(map, cells, height, caption) {
  // A few hundred samples would be lost among single cells.
  const fine = cells.split(" ").map(Number), merge = map.samples < 400 ? 2 : 1;
  const columns = map.columns / merge, rows = fine.length / map.columns / merge;
  const counts = new Array(columns * rows).fill(0);
  fine.forEach((count, i) => {
    counts[Math.floor(i / map.columns / merge) * columns + Math.floor(i % map.columns / merge)] += count;
  });
  const most = Math.max(...counts), all = sum(counts);
  const share = (/** @type {number} */ count) => `${Number((100 * count / all).toPrecision(2))}%`;
  const canvas = el("canvas", { width: String(columns), height: String(rows), role: "img", "aria-label": caption });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  counts.forEach((count, i) => {
    if (!count) return;
    context.fillStyle = heatColour(Math.log1p(count) / Math.log1p(most));
    context.fillRect(i % columns, rows - 1 - Math.floor(i / columns), 1, 1);
  });
  canvas.addEventListener("mousemove", move => {
    const part = (/** @type {number} */ share, /** @type {number} */ parts) => Math.max(0, Math.min(Math.floor(share * parts), parts - 1));
    const column = part(move.offsetX / canvas.clientWidth, columns), row = part(1 - move.offsetY / canvas.clientHeight, rows);
    canvas.title = `${share(counts[row * columns + column])} at +${bytes(Math.floor(height * row / rows))}, ` +
      duration(map.duration * column / columns);
  });
  const ramp = [0, 0.33, 0.67, 1].map(heatColour).join(",");
  return el("figure", {}, el("figcaption", {}, caption), plot(canvas, [bytes(height), "0"], ["0", duration(map.duration)]),
    el("figcaption", {}, el("span", { class: "swatch", style: `width: 2.5rem; background: linear-gradient(90deg,${ramp})` }),
      `up to ${share(most)} a cell`));
}

/** @param {Samples["maps"]} map */
function describeStrides(map) {
  const common = sampled("strides").filter(stride => stride.map === map.id && stride.share >= Math.max(5, 150 / map.samples));
  if (!common.length) return "No stride has 5% of the accesses.";
  const parts = common.map(stride => `${stride.bytes > 0 ? "+" : ""}${number(stride.bytes)} B: ${stride.share.toFixed(1)}%`);
  return `Strides: ${parts.join("; ")}; others: ${Math.max(0, 100 - sum(common.map(stride => stride.share))).toFixed(1)}%.`;
}

/** @param {SampledEvent} event @param {Samples["maps"][]} maps one object's: its own, then its functions' */
function heatCard(event, maps) {
  const holder = el("div", {}), ordered = [...maps.slice(1), maps[0]];
  const buttons = choices(`map of ${maps[0].name}`, ordered.map(map => map.func === null ? "All functions" : brief(map.sym)), chosen => {
    const map = ordered[chosen];
    fill(holder,
      el("div", { class: "pair" }, heatMap(map, map.cells, map.bytes, "Address by time"),
        heatMap(map, map.folded, map.fold, `Address modulo ${number(map.fold)} by time`)),
      note(`${many(map.samples, "sample")}${STEP > 1 ? ` (a random one in ${STEP})` : ""} from ${map.start}`,
        map.regions > 1 && `, in ${map.regions} regions with the gaps cut out`,
        map.file && `, of ${map.file} alone`, ". ", event.has_strides > 0 && describeStrides(map)));
  });
  return card(el("div", { class: "row" }, el("h3", {}, nameText(maps[0].name), allocationHint(maps[0].name)), ...buttons), holder);
}

/** @param {SampledEvent} event */
function drawMaps(event) {
  const maps = sampled("maps").filter(map => map.event === event.id), objects = maps.filter(map => map.func === null);
  if (!objects.length) {
    return [note(event.has_addresses
      ? "This event has no map. The events share ten, for their costliest objects that span 4 KiB and have " +
        "20 samples with an address and a time."
      : "These samples have no data addresses: record with 'memrec -d COMMAND' or 'perf record -d'.")];
  }
  return [
    note("A stream is a slope on the left. A large stride is a slope on the right, and a loop over a few fields is flat " +
      "lines there. A chase or a hash table is noise in both. Each map has its own span of time. These are the " +
      "costliest objects of 4 KiB or more; filters choose others. ",
    event.seconds !== null && (event.has_levels ? "They are in the order of their time, and the heat is that of the accesses."
      : "The heat is time, so accesses that nothing waits for hardly show.")),
    el("div", { class: "grid fill" }, ...objects.map(whole => heatCard(event, maps.filter(map => map.object === whole.object)))),
  ];
}
