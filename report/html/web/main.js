// Puts the sections together, under a header that always says where the numbers came from.
"use strict";

/** @type {Record<string, string>} */
const SOURCES = {
  simulated: "Simulated, not measured", hardware: "Hardware samples", software: "Software events", timer: "Measured time",
};

/** @param {boolean} countsOnly */
function showProvenance(countsOnly) {
  const facts = countsOnly ? [...sampled("facts").filter(fact => fact.name === "trace"), ...counted("facts")] : sampled("facts");
  const source = factNamed(facts, "source") || "unknown", lost = Number(factNamed(facts, "lost"));
  /** @type {string[]} */
  const warnings = DATA.warnings;
  document.title = `memrep: ${factNamed(facts, "trace")} (${source})`;
  fill(query("#source"),
    ...countsOnly ? [badge(source, false)] : source.split("+").map(kind => badge(
      kind === "simulated" && source.includes("timer") ? "Simulated levels" : SOURCES[kind] || "Unknown source",
      kind !== "hardware" && kind !== "timer")),
    facts.some(fact => fact.heading === "Outcome") && badge(factNamed(facts, "incomplete") ? "Incomplete" : "Ended abnormally", true),
    factNamed(facts, "window") && badge("Part of the run", false),
    factNamed(facts, "filter") && badge("Filtered", true), lost > 0 && badge(`${number(lost)} lost`, true),
    warnings.length > 0 && el("a", { href: "#provenance", class: "badge warn" }, many(warnings.length, "warning")));
  const lines = warnings.map(warning => el("p", { class: "warning" }, warning));
  fill(query("#provenance"),
    factList(facts),
    ...lines.slice(0, 3),
    lines.length > 3 && el("details", {}, el("summary", {}, many(lines.length - 3, "more warning")), ...lines.slice(3)));
}

/**
 * Follows the system until the switch is used.
 * @param {() => void} redraw
 */
function themeSwitch(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement.dataset;
  const toggle = button("Dark", () => set(root.theme !== "dark"), { id: "theme" });
  /** @param {boolean} dark */
  function set(dark) {
    root.theme = dark ? "dark" : "light";
    toggle.setAttribute("aria-pressed", String(dark));
    redraw();
  }
  system.addEventListener("change", () => set(system.matches));
  set(system.matches);
  return toggle;
}

/** @param {SampledEvent[]} events the costliest first */
function showSamples(events) {
  const explorer = new Explorer(events);
  if (events[0].seconds !== null) query("#levels").dataset.short = "Time";
  explorer.showEvent(events[0]);
  showSection("findings", drawFindings(explorer));
  showSection("sharing", drawSharing());
  fill(query("#controls"), events.length > 1 && el("label", { for: "event", class: "dim" }, "Event"), events.length > 1 && explorer.menu,
    themeSwitch(() => showSection("maps", drawMaps(explorer.event))));
}

function showNoSamples() {
  for (const id of ["levels", "tables", "code", "flame", "maps", "sharing"]) query(`#${id}`).remove();
  showSection("findings", [note(factNamed(sampled("facts"), "filter") ? "No sample passes the filters."
    : "There are no samples, so there are no findings, levels, functions, objects or lines. Record them with 'memrec -d COMMAND'.")]);
  fill(query("#controls"), themeSwitch(() => undefined));
}

/** The header and the tables' headings stay in view, so what has the focus must be scrolled clear of them. */
function keepFocusInView() {
  const header = query("header");
  const measure = () => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`);
  measure();
  addEventListener("resize", measure);
  query("main").addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

function main() {
  const events = sampled("events")
    .sort((a, b) => b.costliest - a.costliest || Number(b.cost) - Number(a.cost) || b.samples - a.samples);
  showProvenance(!events.length && counted("timing").length > 0 && !factNamed(sampled("facts"), "filter"));
  if (events.length) showSamples(events);
  else showNoSamples();
  showSection("metrics", drawMetrics());
  for (const [id, children] of Object.entries({ diff: drawDiff(), phases: drawPhases() })) {
    if (children.length) showSection(id, children);
    else query(`#${id}`).remove();
  }
  fill(query("nav"), ...Array.from(document.querySelectorAll("section"),
    section => el("a", { href: `#${section.id}` }, section.dataset.short || "")));
  query("main").append(note(`Written by memrep ${DATA.version}.`));
  keepFocusInView();
}

main();
