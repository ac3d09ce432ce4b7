// Contended cache lines, with a row of bytes for each thread.
"use strict";

/** @param {Samples["lines"]} line @param {Samples["line_uses"][]} uses */
function byteGrid(line, uses) {
  const grid = el("div", { class: "bytes", role: "img", "aria-label": "The bytes that each thread uses, as in the table below",
    style: `grid-template-columns: max-content repeat(${line.size}, minmax(0, 1fr))` }, el("span", {}, "Byte"));
  const step = Math.max(1, Math.floor(line.size / 8));
  for (let byte = 0; byte < line.size; byte++) grid.append(el("span", {}, byte % step === 0 && String(byte)));
  for (const tid of new Set(uses.map(use => use.tid))) {
    grid.append(el("span", { style: "padding-right: .4rem" }, `Thread ${tid === null ? UNNAMED : tid}`));
    const own = uses.filter(use => use.tid === tid);
    for (let byte = 0; byte < line.size; byte++) {
      const here = own.filter(use => use.offset <= byte && byte < use.offset + (use.size || 1));
      const kind = here.some(use => use.stores || use.atomics) ? "written" : "read";
      grid.append(el("i", here.length ? { class: kind, title: `Byte ${byte}, ${kind}: ${many(samplesOf(here), "sample")}` } : {}));
    }
  }
  return grid;
}

/** @param {Samples["lines"]} line */
function lineCard(line) {
  const uses = sampled("line_uses").filter(use => use.line === line.id)
    .sort((a, b) => Number(a.tid) - Number(b.tid) || a.offset - b.offset);
  // The code has a row of its own, since names need the card's whole width.
  const table = plainTable([["Thread", ""], ["Offset", ""], ["Contended", ""], ["Loads", ""], ["Stores", ""], ["Atomics", ""], ["Field", "text wrap"]],
    uses.map(use => [use.tid === null ? UNKNOWN : String(use.tid), number(use.offset), number(use.contended),
      number(use.loads), number(use.stores), number(use.atomics), use.field || UNKNOWN]), () => "use");
  table.querySelectorAll("tr.use").forEach((row, i) => row.after(el("tr", { class: "by" }, el("td", { class: "text wrap dim", colspan: "7" },
    "in ", nameText(uses[i].functions), uses[i].srclines && ` at ${uses[i].srclines}`))));
  const whole = sampled("sharing")[0].has_time ? `the ${factNamed(sampled("facts"), "basis")}` : "all contended accesses";
  const rest = line.samples - samplesOf(uses);
  return card(
    el("div", { class: "row" }, el("h3", {}, nameText(line.object), allocationHint(line.object), ` at ${line.address}`),
      badge(line.verdict, line.verdict !== "unclear")),
    note(`${many(line.contended, "contended sample")}, ${percent(line.share)} of ${whole}.`,
      uses.some(use => use.size === null) && " Sizes are not known, so only an access's first byte is marked."),
    byteGrid(line, uses),
    el("details", uses.length <= 6 ? { open: "" } : {}, el("summary", {}, "By thread and offset"), table),
    rest > 0 && note(`These are the ${uses.length} busiest uses. The others have ${many(rest, "sample")}; 'memrep c2c' lists all.`));
}

function drawSharing() {
  const [all] = sampled("sharing"), lines = sampled("lines");
  if (!all.has_evidence) {
    return [note("Contention was not evaluated: no sample has both a data address and a snoop result. Record with " +
      "'memrec -d COMMAND' or 'perf c2c record'.")];
  }
  const gaps = sampled("sharing_gaps").map(gap => note(gap.text));
  if (!lines.length) return gaps.length ? gaps : [note("No sample took its line from another core.")];
  const key = (/** @type {string} */ kind, /** @type {string} */ label) => el("span", {}, el("span", { class: `swatch ${kind}` }), label);
  const rest = all.contended - sum(lines.map(line => line.contended));
  return [
    el("div", { class: "row dim" }, `${many(all.contended, "contended sample")} on ${many(all.lines, "line")}, over all events.`,
      key("read", "read"), key("written", "written, or atomic")),
    el("div", { class: "grid fill" }, ...lines.map(lineCard)),
    rest > 0 && note(`These are the first ${lines.length}. The others have ${many(rest, "contended sample")}; ` +
      "'memrep c2c --format=csv' lists all."),
    ...gaps,
  ];
}
