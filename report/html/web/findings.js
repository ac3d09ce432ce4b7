// The findings, the greatest gain first, what could not be examined, and what is left.
"use strict";

/**
 * The text of the line that a finding names, if the page holds it.
 * @param {Samples["findings"]} finding
 */
function blamedText(finding) {
  const lines = sampled("source").filter(line => line.func === finding.func && line.blamed && `/${finding.line}`.endsWith(`/${placeOf(line)}`));
  return lines.length > 0 && new Set(lines.map(line => line.path)).size === 1 && lines[0].text;
}

/** @param {Explorer} explorer @param {Samples["findings"]} finding @param {number} index */
function drawFinding(explorer, finding, index) {
  const text = blamedText(finding), code = finding.sym || finding.symoff;
  return el("div", { class: "finding", id: `finding${index}`, tabindex: "-1" },
    el("div", {}, el("div", { class: "share" }, `${finding.share.toFixed(1)}%`), bar(finding.share)),
    el("div", {},
      el("p", {}, el("strong", {}, finding.kind), " in ",
        explorer.link("functions", entryOf("functions", finding.func), code === null ? "an unknown function" : nameText(code)),
        finding.line && ` at ${finding.line}`, ", on ",
        finding.data === null ? "unknown data" : explorer.link("objects", entryOf("objects", finding.object), nameText(finding.data)),
        allocationHint(finding.data)),
      text && el("p", { class: "quote" }, el("code", {}, text)),
      finding.speed_up !== null && el("p", {}, "Mended, the run should be ", el("strong", {}, finding.speed_up), "."),
      note("Why: ", finding.evidence),
      el("p", {}, "Try: ", finding.advice)));
}

/** @param {Explorer} explorer */
function drawFindings(explorer) {
  const basis = factNamed(sampled("facts"), "basis");
  const findings = sampled("findings").map((finding, i) => drawFinding(explorer, finding, i));
  const [{ share }] = sampled("unexplained");
  /** @param {Side} side @param {Name} name */
  const costliest = (side, name) => sampled(side).filter(entry => name !== null && entry.name === name)
    .sort((a, b) => Number(b.seconds) - Number(a.seconds) || Number(b.weight) - Number(a.weight))[0];
  /** @param {string} label @param {Side} side @param {{name: Name, share: number}[]} parts */
  const remaining = (label, side, parts) => parts.length > 0 && note(label, ...parts.filter((each, i) => !i || each.share >= 0.05).flatMap((each, i) =>
    [i ? ", " : "", explorer.link(side, costliest(side, each.name), nameText(each.name)), ` ${each.share.toFixed(1)}%`]));
  return [
    findings.length ? card(...findings) : note(factNamed(sampled("facts"), "no_findings")),
    findings.length > 0 && note(`Shares are of the ${basis}, over all events. A function's name leads to its code.`),
    ...sampled("not_evaluated").map(gap => note(gap.text)),
    share !== null && el("div", { class: "unexplained" },
      el("p", {}, el("strong", {}, "Unexplained: "), `${share.toFixed(1)}% of the ${basis}`),
      remaining("Functions: ", "functions", sampled("unexplained_functions").map(each => ({ ...each, name: each.sym }))),
      remaining("Data: ", "objects", sampled("unexplained_objects").map(each => ({ ...each, name: each.data })))),
  ];
}
