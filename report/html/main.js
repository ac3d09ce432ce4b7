// Puts the sections together, under a header that always says where the numbers came from.
"use strict";

/** @type {Record<string, string>} */
const SOURCES = {
  simulated: "Simulated, not measured", hardware: "Hardware samples", software: "Software events", timer: "Measured time",
};

/** @param {string} id @param {Child[]} children */
function showSection(id, children) {
  fill(query(`#${id} > div`), ...children);
}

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
    factNamed(facts, "filter") && badge("Filtered", true), lost > 0 && badge(`${number(lost)} lost`, true),
    warnings.length > 0 && el("a", { href: "#provenance", class: "badge warn" }, many(warnings.length, "warning")));
  const lines = warnings.map(warning => el("p", { class: "warning" }, warning));
  fill(query("#provenance"),
    el("dl", {}, ...facts.flatMap(fact => fact.heading && fact.value !== null
      ? [el("dt", {}, fact.heading), el("dd", {}, String(fact.value))] : [])),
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
  const menu = el("select", { id: "event" },
    ...events.map(event => el("option", {}, `${event.name} (${number(event.samples)})`)));
  /** @type {ReturnType<typeof createTables>} */
  let tables;
  const showMaps = () => showSection("maps", drawMaps(events[menu.selectedIndex]));
  function showEvent() {
    tables = createTables(events[menu.selectedIndex]);
    const { seconds: time, has_levels: levels } = events[menu.selectedIndex];
    fill(query("#levels h2"), time === null ? "Levels and latency" : levels ? "Time, levels and latency" : "Time");
    showSection("levels", drawLevels(events[menu.selectedIndex]));
    showSection("tables", tables.children);
  }
  menu.addEventListener("change", showEvent);
  menu.addEventListener("change", showMaps);
  if (events[0].seconds !== null) query("#levels").dataset.short = "Time";
  showEvent();
  showSection("findings", drawFindings((side, name) => {
    const named = sampled(side).filter(entry => entry.name === name);
    if (named.length && !named.some(entry => entry.event === events[menu.selectedIndex].id)) {
      menu.selectedIndex = events.findIndex(event => event.id === named[0].event);
      menu.dispatchEvent(new Event("change"));
    }
    tables[side].lookUp(name);
  }));
  showSection("sharing", drawSharing());
  fill(query("#controls"), events.length > 1 && el("label", { for: "event", class: "dim" }, "Event"), events.length > 1 && menu, themeSwitch(showMaps));
}

function showNoSamples() {
  for (const id of ["levels", "tables", "maps", "sharing"]) query(`#${id}`).remove();
  showSection("findings", [note(factNamed(sampled("facts"), "filter") ? "No sample passes the filters."
    : "There are no samples, so there are no findings, levels, functions, objects or lines. Record them with 'memrec -d COMMAND'.")]);
  fill(query("#controls"), themeSwitch(() => undefined));
}

function main() {
  const events = sampled("events")
    .sort((a, b) => b.costliest - a.costliest || Number(b.cost) - Number(a.cost) || b.samples - a.samples);
  showProvenance(!events.length && counted("timing").length > 0 && !factNamed(sampled("facts"), "filter"));
  if (events.length) showSamples(events);
  else showNoSamples();
  showSection("metrics", drawMetrics());
  fill(query("nav"), ...Array.from(document.querySelectorAll("section"),
    section => el("a", { href: `#${section.id}` }, section.dataset.short || "")));
  query("main").append(note(`Written by memrep ${DATA.version}.`));
}

main();
