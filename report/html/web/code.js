// The chosen function or object in detail: its findings, hot lines and instructions, callers and structs.
"use strict";

/**
 * A table of code: each row's share, then the columns given, then its other figures.
 * @template {Heat} R
 * @param {SampledEvent} event @param {R[]} rows @param {[string, string][]} columns
 * @param {(row: R) => Child[]} cells @param {(row: R, i: number) => string} classOf
 */
function codeTable(event, rows, columns, cells, classOf = () => "") {
  const timed = event.seconds !== null;
  /** @type {[string, boolean, (row: Heat) => Child][]} */
  const all = [
    ["Seconds", timed, row => seconds(row.seconds)],
    ["Samples", !timed, row => number(row.samples)],
    ["Stall", rows.some(row => row.stall !== null), row => wholePercent(row.stall)],
    ["Latency", rows.some(row => row.mean !== null), row => number(row.mean)],
    ["Levels", rows.some(row => sum(tierCounts(row)) > 0), row => el("span", { class: "levels" }, tierBar(row), mainTier(row))],
  ];
  const most = Math.max(...rows.map(row => row.overhead));
  const figures = all.filter(figure => figure[1]);
  return plainTable([[timed ? "Share" : "Overhead", ""], ...columns,
    ...figures.map(([heading]) => /** @type {[string, string]} */ ([heading, heading === "Levels" ? "text" : ""]))],
  rows.map(row => [row.overhead > 0 && percent(row.overhead), ...cells(row), ...figures.map(figure => (timed ? row.overhead : row.samples) > 0 && figure[2](row))]),
  i => `${rows[i].blamed ? "marked" : ""} ${!rows[i].overhead ? "dim" : rows[i].overhead > most / 3 ? "hottest" : ""} ${classOf(rows[i], i)}`);
}

/** @param {Samples["source"]} line */
function placeOf(line) {
  return `${line.path.slice(line.path.lastIndexOf("/") + 1)}:${line.line}`;
}

/** @param {SampledEvent} event @param {Samples["code"]} code @returns {Child[]} */
function drawSource(event, code) {
  const lines = sampled("source").filter(line => line.func === code.func);
  if (!lines.length) {
    return [note(code.has_dwarf ? "No line is known that has 1% of this function."
      : code.problem ? `There are no source lines: ${code.problem}` : "There are no source lines: build with -g, or install the debug information.")];
  }
  return [
    codeTable(event, lines, [["Line", "text"], ["Source", "text code"]], line => [
      el("span", { title: line.path, style: `padding-left: ${0.7 * Math.max(line.depth - 1, 0)}rem` }, line.depth > 0 && "\u2514 ", placeOf(line)),
      el("span", {}, el("code", {}, line.text), line.inlined !== null && el("span", { class: "dim hint" }, " in ", nameText(line.inlined)))]),
    note(factNamed(sampled("facts"), "source_lines") ? "The page holds only the hot lines. " : "The source text was left out with --no-source. ",
      lines.some(line => line.depth) && "A line's figures include the lines below it, which were inlined there."),
    ...sampled("code_remarks").filter(remark => remark.func === code.func).map(remark => el("p", { class: "warning" }, remark.text)),
  ];
}

/** @param {SampledEvent} event @param {Samples["code"]} code @returns {Child[]} */
function drawInstructions(event, code) {
  const rows = sampled("instructions").filter(row => row.func === code.func), placed = rows.some(row => row.place);
  /** @type {[string, string][]} */
  const columns = [["Address", "text"], ["Instruction", "text code"], ["Line", "text dim"]];
  return [
    codeTable(event, rows, columns.slice(0, placed ? 3 : 2), row => [el("code", {}, row.address || UNNAMED),
      el("span", {}, el("code", {}, row.text || UNKNOWN), row.origin && el("span", { class: "dim hint" }, ` ${row.origin} address`)),
      ...placed ? [row.place] : []], (row, i) => i && !row.follows ? "apart" : ""),
    note("These are the hottest instructions and their neighbours; a rule marks a gap. ",
      rows.some(row => row.mean !== null) && `Latency is the mean, in ${event.unit}. `,
      rows.some(row => row.blamed) && "A marked instruction has a finding. ",
      code.skid > 0 && `${many(code.skid, "sample")} do not tell the exact instruction: an earlier one may have caused them.`),
  ];
}

/** @param {string} title @param {string} kind @param {Child[]} children */
function part(title, kind, ...children) {
  return el("div", { class: `part ${kind}` }, el("h4", {}, title), ...children);
}

/** @param {Explorer} explorer @param {Entry} entry @returns {Child[]} */
function functionParts(explorer, entry) {
  const code = sampled("code").find(each => each.func === entry.id);
  if (!code) {
    return [note("The page holds code and callers for the hundred costliest functions that have 0.1% or more. 'memrep annotate' shows any.")];
  }
  return [part("Source lines", "source", ...drawSource(explorer.event, code)),
    part("Instructions", "instructions", ...drawInstructions(explorer.event, code)),
    part("Callers", "", drawCallers(explorer, entry)), part("Structs", "", ...drawStructs("functions", entry))];
}

/** @param {Explorer} explorer @param {Side} side @param {Entry} entry @returns {Child[]} */
function drawDetail(explorer, side, entry) {
  const isFunction = side === "functions", timed = explorer.event.seconds !== null;
  const findings = sampled("findings").flatMap((finding, i) => {
    const its = entryOf(side, isFunction ? finding.func : finding.object);
    return its && its.key === entry.key
      ? [el("p", { class: "advice" }, el("a", { href: `#finding${i}` }, finding.kind),
        ` at ${finding.line || finding.symoff || UNNAMED} (${finding.share.toFixed(1)}%). `, finding.advice)] : [];
  });
  return [
    el("h3", { tabindex: "-1" }, nameText(entry.name), !!entry.dso && el("span", { class: "dim" }, ` in ${entry.dso}`)),
    entry.name !== null && brief(entry.name) !== entry.name && note(el("code", {}, entry.name)),
    note(!!entry.site && `This is memory allocated in ${brief(entry.site)}. `,
      `${percent(entry.overhead)} of the ${timed ? `time, or ${seconds(entry.seconds)} s` : `overhead of ${explorer.event.name}`}, ` +
      `in ${many(entry.samples, "sample")}.`),
    ...findings,
    ...isFunction ? functionParts(explorer, entry) : [part("Structs", "", ...drawStructs(side, entry))],
  ];
}
