// The findings, the greatest gain first, what could not be examined, and what is left.
"use strict";

/** @param {(side: Side, name: string) => void} lookUp shows a name in its table */
function drawFindings(lookUp) {
  /** @param {Side} side @param {Name} name @param {string} otherwise */
  const link = (side, name, otherwise) => name === null ? otherwise : button(name, () => lookUp(side, name), { class: "link" });
  const basis = factNamed(sampled("facts"), "basis");
  const findings = sampled("rows").map(finding => el("div", { class: "finding" },
    el("div", {}, el("div", { class: "share" }, `${finding.share.toFixed(1)}%`), bar(finding.share)),
    el("div", {},
      el("p", {}, el("strong", {}, finding.kind), " in ", link("functions", finding.sym, "an unknown function"),
        finding.symline && ` at ${finding.symline}`, ", on ", link("objects", finding.data, "unknown data")),
      finding.speed_up !== null && el("p", {}, "Mended, the run should be ", el("strong", {}, finding.speed_up), "."),
      note("Why: ", finding.evidence),
      el("p", {}, "Try: ", finding.advice))));
  const [{ share }] = sampled("unexplained");
  /** @param {string} label @param {Side} side @param {{name: Name, share: number}[]} parts */
  const remaining = (label, side, parts) => parts.length > 0 && note(label, ...parts.flatMap((part, i) =>
    [i ? ", " : "", link(side, part.name, UNNAMED), ` ${part.share.toFixed(1)}%`]));
  return [
    findings.length ? card(...findings) : note(factNamed(sampled("facts"), "no_findings")),
    findings.length > 0 && note(`Shares are of the ${basis}, over all events.`),
    ...sampled("not_evaluated").map(gap => note(gap.text)),
    share !== null && el("div", { class: "unexplained" },
      el("p", {}, el("strong", {}, "Unexplained: "), `${share.toFixed(1)}% of the ${basis}`),
      remaining("Functions: ", "functions", sampled("unexplained_functions").map(part => ({ ...part, name: part.sym }))),
      remaining("Data: ", "objects", sampled("unexplained_objects").map(part => ({ ...part, name: part.data })))),
  ];
}
