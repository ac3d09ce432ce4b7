// Tables that other views made: the phases of the run, and what changed between two runs.
"use strict";

/** @type {Record<string, (value: number) => Child>} */
const SPELLINGS = {
  integer: value => number(Math.round(value)), real: number, percent, share: wholePercent, bar: value => bar(value), seconds, bytes,
};

/** @param {Sheet} sheet @param {number} column @param {string | Figure} value @returns {Child} */
function sheetCell(sheet, column, value) {
  const type = sheet.types[column];
  if (typeof value === "string") return nameText(value);
  return value !== null ? SPELLINGS[type](value) : type !== "bar" && UNKNOWN;
}

/**
 * The columns that people see.
 * @param {Sheet} sheet
 * @param {(row: number) => string} classOf
 */
function sheetTable(sheet, classOf = () => "", cellOf = sheetCell) {
  const shown = sheet.headings.flatMap((heading, i) => heading === null ? [] : [i]), rows = sheet.table.slice(1);
  const isLong = (/** @type {number} */ i) => rows.some(row => String(row[i]).length > 24);
  return rows.length > 0 && plainTable(
    shown.map(i => [String(sheet.headings[i]), sheet.types[i] !== "text" ? "" : isLong(i) ? "text wrap" : "text"]),
    rows.map(row => shown.map(i => cellOf(sheet, i, row[i]))), classOf);
}

/** @param {Sheet} sheet */
function sheetNotes(sheet) {
  return [...sheet.remarks.map(remark => note(remark)), sheet.code !== null && el("pre", { tabindex: "0" }, sheet.code)];
}

function drawPhases() {
  const [sheet] = sheetsOf("phases"), phases = sheet ? records(sheet.table) : [];
  if (!phases.length) return sheet ? sheet.remarks.map(remark => note(remark)) : [];
  const strip = el("div", { class: "phases", role: "img", "aria-label": "The phases in order, as in the table below" },
    ...phases.map(phase => el("span", { style: `flex: ${1000 * (phase.stop - phase.start)} 0 0`, title: `${phase.time}: ${brief(phase.function)}` },
      brief(phase.function))));
  return [card(el("h3", {}, sheet.title), plot(strip, [], [`${phases[0].start} s`, `${phases[phases.length - 1].stop} s`]),
    sheetTable(sheet), note("For a page of one phase, give its --time to 'memrep html'."), ...sheetNotes(sheet))];
}

/** @type {typeof sheetCell} */
function diffCell(sheet, column, value) {
  if (sheet.headings[column] === "Verdict" && value !== null) return el("span", { class: `verdict ${value}` }, String(value));
  if (sheet.types[column] === "percent" && typeof value === "number") return `${value > 0 ? "+" : ""}${value.toFixed(1)}%`;
  return sheetCell(sheet, column, value === null && column === 1 ? UNNAMED : value);
}

function oldFindings() {
  const rows = sampled("old_findings").map(old => {
    const alike = sampled("findings").filter(now => now.kind === old.kind);
    const same = alike.find(now => (now.sym !== null && now.sym === old.sym) || (now.data !== null && now.data === old.data));
    return [old.kind, nameText(old.sym || old.symoff), nameText(old.data), `${old.share.toFixed(1)}%`,
      same ? `still found: ${same.share.toFixed(1)}%` : alike.length ? "found in other code" : "not among the findings"];
  });
  return rows.length > 0 && card(el("h3", {}, "The old run's findings"),
    plainTable([["Finding", "text"], ["Function", "text wrap"], ["Data", "text wrap"], ["Old share", ""], ["New run", "text"]], rows));
}

function drawDiff() {
  const sheets = sheetsOf("diff");
  if (!sheets.length) return [];
  /** @type {Record<string, string>} */
  const nouns = { sym: "Functions", data: "Data", mem: "Levels" };
  const byKey = groupBy(sheets, sheet => nouns[String(sheet.table[0][1])]), holder = el("div", {});
  const buttons = choices("diff", [...byKey.keys()], chosen => fill(holder, ...[...byKey.values()][chosen].flatMap(sheet =>
    [sheetTable(sheet, row => row ? "" : "total", diffCell), ...sheetNotes(sheet)])));
  return [
    sheets[0].title !== null && el("p", { class: "headline" }, sheets[0].title),
    factList(records(DATA.diff.facts)),
    el("div", { class: "stack" },
      card(el("div", { class: "row" }, ...buttons), holder, note("Rows with less than 0.5% of both runs are left out.")),
      oldFindings()),
    note("All that follows is of the new run."),
  ];
}
