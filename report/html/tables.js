// The tables of functions and of data objects. Choosing a row of one narrows the other to it.
"use strict";

const FIRST_ROWS = 100;

/** @typedef {Exclude<keyof Figures, "tiers">} FigureName */

/**
 * The columns that follow the name.
 * @param {SampledEvent} event
 * @param {Entry[]} entries
 * @returns {[FigureName, string, (value: Figure) => string][]}
 */
function figureColumns(event, entries) {
  if (event.seconds === null) {
    return [["overhead", "Overhead", percent], ["samples", "Samples", number], ["median", "Median", number], ["p99", "p99", number]];
  }
  /** @type {ReturnType<typeof figureColumns>} */
  const optional = [["stall", "Stall", value => value === null ? UNKNOWN : `${value.toFixed(0)}%`],
    ["kernel", "Kernel", value => value === null ? "" : `${value.toFixed(0)}%`],
    ["footprint", "Footprint", value => value === null ? UNKNOWN : bytes(value)]];
  return [["overhead", "Share", percent], ["seconds", "Seconds", seconds],
    ...optional.filter(([key]) => entries.some(entry => entry[key] !== null))];
}

/** @param {Figures} row */
function tierCounts(row) {
  return row.tiers.split(" ").map(Number);
}

/** @param {Figures} row */
function tierBar(row) {
  const counts = tierCounts(row), known = sum(counts);
  if (!known) return UNKNOWN;
  const title = counts.flatMap((count, tier) => count ? [`${TIERS[tier]} ${percent(100 * count / known)}`] : []).join(", ");
  return el("span", { class: "bar", title, role: "img", "aria-label": title }, ...counts.map((count, tier) =>
    count > 0 && el("span", { style: `width: ${100 * count / known}%; ${tierColour(tier)}` })));
}

class EntryTable {
  /** @param {SampledEvent} event @param {Side} side @param {string} noun */
  constructor(event, side, noun) {
    this.event = event;
    this.side = side;
    this.noun = noun;
    this.entries = sampled(side).filter(entry => entry.event === event.id);
    this.columns = figureColumns(event, this.entries);
    this.showsLevels = event.seconds === null || event.has_levels > 0;
    /** @type {EntryTable} */
    this.other = this;
    /** @type {Entry | null} */
    this.chosen = null;
    /** @type {FigureName | "name"} */
    this.sortBy = "overhead";
    this.descending = true;
    this.limit = FIRST_ROWS;

    this.title = el("h3", {});
    this.reset = button("Show all", () => this.other.choose(null));
    this.search = el("input", { type: "search", placeholder: "Filter", "aria-label": `Filter the ${side}` });
    this.search.addEventListener("input", () => this.draw());
    this.headings = [el("th", { class: "text" }, button("Name", () => this.sort("name"))),
      ...this.columns.map(([key, heading]) => el("th", {}, button(heading, () => this.sort(key))))];
    this.body = el("tbody", {});
    this.footer = el("div", { class: "rest", "aria-live": "polite" });
    this.element = el("div", { class: "card", id: side },
      el("div", { class: "row" }, this.title, this.reset, this.search),
      el("div", { class: "scroll" }, el("table", {},
        el("thead", {}, el("tr", {}, ...this.headings, this.showsLevels && el("th", { class: "text" }, "Levels"))), this.body)),
      this.footer);
  }

  /** @param {FigureName | "name"} key */
  sort(key) {
    this.descending = key === this.sortBy ? !this.descending : key !== "name";
    this.sortBy = key;
    this.draw();
  }

  /** @param {Entry | null} entry */
  choose(entry) {
    this.chosen = entry;
    this.other.chosen = null;
    if (entry) this.other.search.value = "";
    this.draw();
    this.other.draw();
  }

  /** @param {string} name */
  lookUp(name) {
    const entry = this.entries.find(each => each.name === name);
    this.search.value = entry && this.entries.indexOf(entry) < FIRST_ROWS ? "" : name;
    this.choose(entry || null);
    this.focusOn(entry);
  }

  /** @param {Entry | undefined} entry */
  focusOn(entry) {
    const target = entry && this.body.querySelector(`[data-id="${entry.id}"]`);
    (target instanceof HTMLElement ? target : this.search).focus();
  }

  /**
   * All entries, or their parts in what is chosen in the other table.
   * @returns {Entry[]}
   */
  rows() {
    const within = this.other.chosen;
    if (!within) return this.entries;
    const byId = new Map(this.entries.map(entry => [entry.id, entry]));
    return sampled("pairs").filter(pair => pair[this.other.side] === within.id)
      .map(pair => ({ .../** @type {Entry} */ (byId.get(pair[this.side])), ...pair }));
  }

  /**
   * What is unknown comes last either way.
   * @param {Entry} a
   * @param {Entry} b
   */
  compare(a, b) {
    const left = a[this.sortBy], right = b[this.sortBy];
    if (left === null || right === null) return Number(left === null) - Number(right === null);
    return (Number(left > right) - Number(left < right)) * (this.descending ? -1 : 1);
  }

  /** @param {Entry} row */
  drawRow(row) {
    const chosen = this.chosen !== null && this.chosen.id === row.id, name = row.name || UNNAMED;
    const entry = this.entries.find(each => each.id === row.id);
    const pick = button(name, () => {
      this.choose(chosen || !entry ? null : entry);
      this.focusOn(entry);
    }, { class: "link", "data-id": String(row.id), "aria-pressed": String(chosen) });
    return el("tr", { class: chosen ? "chosen" : "" },
      el("td", { class: "text name", title: row.dso ? `${name} in ${row.dso}` : name }, pick,
        !!row.dso && el("span", { class: "dim" }, ` ${row.dso}`)),
      ...this.columns.map(([key, , spell]) => el("td", {}, spell(row[key]))),
      this.showsLevels && el("td", {}, tierBar(row)));
  }

  /**
   * Accounts for the rows that the page does not hold.
   * @param {Entry[]} rows
   */
  describeRest(rows) {
    const timed = this.event.seconds !== null, unsampled = timed ? Number(this.event.unsampled) / Number(this.event.seconds) : 0;
    const whole = this.other.chosen || { samples: this.event.samples, overhead: 100 * (1 - unsampled) };
    const rest = whole.samples - samplesOf(rows);
    if (!rest) return null;
    const all = sampled("sizes").filter(size => size.event === this.event.id)[0][this.side];
    const others = this.other.chosen ? "Others" : `The other ${number(all - rows.length)}`;
    const overhead = Math.max(0, whole.overhead - sum(rows.map(row => row.overhead)));
    return note(`The page holds the costliest ${number(rows.length)}. ${others} have ${many(rest, "sample")} and ` +
      `${percent(overhead)} of the ${timed ? "time" : "overhead"}; 'memrep --sort=sym,object' lists all.`);
  }

  draw() {
    const within = this.other.chosen, rows = this.rows(), wanted = this.search.value.toLowerCase();
    const matches = rows.filter(row => `${row.name || UNNAMED} ${row.dso || ""}`.toLowerCase().includes(wanted));
    const shown = matches.sort((a, b) => this.compare(a, b)).slice(0, this.limit);
    const relation = this.side === "objects" ? "used by" : "that use";
    fill(this.title, this.noun, within && ` ${relation} ${within.name || UNNAMED}`,
      within && !within.name && !!within.dso && ` in ${within.dso}`);
    this.reset.hidden = !within;
    this.headings.forEach((heading, i) => heading.setAttribute("aria-sort",
      (i ? this.columns[i - 1][0] : "name") !== this.sortBy ? "none" : this.descending ? "descending" : "ascending"));
    fill(this.body, ...shown.map(row => this.drawRow(row)));
    const more = shown.length < matches.length && button("Show more", () => {
      this.limit *= 4;
      this.draw();
    });
    fill(this.footer,
      shown.length < rows.length &&
        note(`Showing ${number(shown.length)} of ${many(rows.length, "row")}, with ${many(samplesOf(shown), "sample")}. `, more),
      this.describeRest(rows));
  }
}

/** @param {SampledEvent} event */
function explainFigures(event) {
  if (event.seconds === null) {
    return "Overhead is the share of " +
      (event.cost === null ? `the events of ${event.name}.` : `the latency of ${event.name}, in ${event.unit}.`);
  }
  const caches = factNamed(sampled("facts"), "caches");
  return `Shares are of the ${event.measured ? "" : "modelled "}CPU time${event.has_levels ? ", and so are the levels'" : ""}.` +
    (sampled("levels").some(level => level.stall !== null) ? " Stall is the part that the model has waiting for memory." : "") + (event.has_addresses
    ? ` A footprint is an estimate of the bytes over which the addresses range${caches && `; the machine has ${caches}`}. ` +
      `The time of instructions without a data address is under ${UNNAMED}.` : "");
}

/** @param {SampledEvent} event */
function createTables(event) {
  const functions = new EntryTable(event, "functions", "Functions"), objects = new EntryTable(event, "objects", "Data objects");
  functions.other = objects;
  objects.other = functions;
  functions.choose(null);
  const tiers = new Set(sampled("levels").filter(level => level.event === event.id).map(level => level.tier));
  const children = [
    note("Choose a function to see its objects, or an object to see its functions. ", explainFigures(event)),
    !event.has_addresses && note("These samples have no data addresses: record with 'memrec -d COMMAND' to name the data."),
    el("div", { class: "grid" }, functions.element, objects.element),
    el("div", { class: "row dim" }, ...TIERS.map((name, tier) => tiers.has(tier) && swatch(tier, name))),
  ];
  return { functions, objects, children };
}
