// The layouts of the structs that a function uses or an object holds.
"use strict";

const MOST_STRUCTS = 4;

/** @typedef {{offset: number, size: number, line: number, field: string, samples: Figure, overhead: Figure}} Field */

/**
 * The bytes in a row for each cache line.
 * @param {Samples["structs"]} struct
 * @param {Field[]} fields
 */
function structPicture(struct, fields) {
  const width = Math.min(struct.line_size, struct.size), most = Math.max(...fields.map(field => Number(field.overhead)));
  if (!width || struct.size > 8 * width) return null;
  const lines = Array.from({ length: Math.ceil(struct.size / width) }, (_, line) => el("div", {}, ...fields.map(field => {
    const from = Math.max(field.offset, line * width), to = Math.min(field.offset + field.size, (line + 1) * width);
    const heat = !field.samples ? "" : Number(field.overhead) >= most / 5 ? "hot" : "warm";
    return to > from && el("span", { class: field.field.endsWith("(padding)") ? "padding" : heat,
      style: `width: ${100 * (to - from) / width}%`, title: `${field.field}: ${percent(field.overhead)}` }, field.field);
  })));
  return el("div", { class: "struct", role: "img", "aria-label": "The fields in their cache lines, as in the table below" }, ...lines);
}

/** @param {Samples["structs"]} struct @param {number[]} offsets at which the chosen function was sampled */
function structCard(struct, offsets) {
  const [sheet, proposal] = sheetsOf("structs").slice(struct.first, struct.end);
  /** @type {Field[]} */
  const fields = records(sheet.table);
  const isUsed = (/** @type {Field} */ field) => offsets.some(at => at >= field.offset && at < field.offset + Math.max(field.size, 1));
  return el("details", { class: "layout" },
    el("summary", {}, el("strong", {}, nameText(struct.name)), el("span", { class: "dim" }, String(sheet.title).slice(struct.name.length))),
    structPicture(struct, fields),
    sheetTable(sheet, row => `${isUsed(fields[row]) ? "marked" : ""} ${row && fields[row].line > fields[row - 1].line ? "apart" : ""}`),
    ...sheetNotes(sheet),
    !!proposal && el("details", {}, el("summary", {}, String(proposal.title).replace(struct.name, () => brief(struct.name))),
      ...sheetNotes(proposal)));
}

/** @param {Side} side @param {Entry} entry @returns {Child[]} */
function drawStructs(side, entry) {
  const structs = sampled("structs");
  const cards = side === "functions"
    ? [...groupBy(sampled("struct_functions").filter(use => use.key === entry.key), use => use.struct).values()]
      .sort((a, b) => sum(b.map(use => use.share)) - sum(a.map(use => use.share))).slice(0, MOST_STRUCTS)
      .map(uses => structCard(structs[uses[0].struct], uses.map(use => use.offset)))
    : sampled("struct_objects").filter(use => use.object === (entry.site || entry.name)).slice(0, MOST_STRUCTS)
      .map(use => structCard(structs[use.struct], []));
  if (!cards.length) return [note("No sample of it is known to be in one of the costliest structs. Types need debug information.")];
  cards[0].open = true;
  return [...cards,
    note("A struct's figures are of all functions and events, and the field below a heavy rule begins in a later cache line. ",
      STEP > 1 && `They count a random one in ${STEP} of the samples, so shares and seconds are estimates; 'memrep layout' counts all. `,
      side === "functions" && "The marked fields are those in which this function was sampled.")];
}
