// The findings, costliest first, and the rules that could not be tried.
"use strict";

/** @param {(side: Side, name: string) => void} lookUp shows a name in its table */
function drawFindings(lookUp) {
  /** @param {Side} side @param {Name} name @param {string} otherwise */
  const link = (side, name, otherwise) => name === null ? otherwise : button(name, () => lookUp(side, name), { class: "link" });
  const basis = factNamed(sampled("facts"), "basis");
  const findings = sampled("findings").map(finding => el("div", { class: "finding" },
    el("div", {}, el("div", { class: "share" }, `${finding.share.toFixed(1)}%`), bar(finding.share)),
    el("div", {},
      el("p", {}, el("strong", {}, finding.kind), " in ", link("functions", finding.sym, "an unknown function"),
        finding.symline && ` at ${finding.symline}`, ", on ", link("objects", finding.object, "unknown data")),
      note("Why: ", finding.evidence),
      el("p", {}, "Try: ", finding.advice))));
  return [
    findings.length ? card(...findings) : note(`No rule that could be tried found a fault above 1% of the ${basis}.`),
    findings.length > 0 && note(`Shares are of the ${basis}, over all events.`),
    ...sampled("not_evaluated").map(rule => note(`${rule.kind} was not evaluated: ${rule.reason}.`)),
  ];
}
