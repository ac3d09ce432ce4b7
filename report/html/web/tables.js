// The tables of functions and of data objects. Choosing a row of one narrows the other to it.
"use strict";

const FIRST_ROWS = 100, MOST_WRITERS = 12;
/** @type {Record<Side, Side>} */
const OTHER_SIDE = { functions: "objects", objects: "functions" };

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
  const optional = [["stall", "Stall", wholePercent],
    ["kernel", "Kernel", value => value === null ? "" : `${value.toFixed(0)}%`],
    ["footprint", "Footprint", value => value === null ? UNKNOWN : bytes(value)]];
  return [["overhead", "Share", percent], ["seconds", "Seconds", seconds],
    ...optional.filter(([key]) => entries.some(entry => entry[key] !== null))];
}

/** @param {{tiers: string}} row */
function tierCounts(row) {
  return row.tiers.split(" ").map(Number);
}

/** @param {{tiers: string}} row */
function mainTier(row) {
  const counts = tierCounts(row), most = Math.max(...counts);
  return most > 0 && `${TIERS[counts.indexOf(most)]} ${wholePercent(100 * most / sum(counts))}`;
}

/** @param {{tiers: string}} row */
function tierBar(row) {
  const counts = tierCounts(row), known = sum(counts);
  if (!known) return UNKNOWN;
  const title = counts.flatMap((count, tier) => count ? [`${TIERS[tier]} ${percent(100 * count / known)}`] : []).join(", ");
  return el("span", { class: "bar", title, role: "img", "aria-label": title }, ...counts.map((count, tier) =>
    count > 0 && el("span", { style: `width: ${100 * count / known}%; ${tierColour(tier)}` })));
}

class EntryTable {
  /** @param {Explorer} explorer @param {Side} side @param {string} noun */
  constructor(explorer, side, noun) {
    this.explorer = explorer;
    this.side = side;
    this.noun = noun;
    /** @type {Entry[]} */
    this.entries = [];
    /** @type {ReturnType<typeof figureColumns>} */
    this.columns = [];
    /** @type {HTMLElement[]} */
    this.headings = [];
    this.showsLevels = false;
    /** @type {FigureName | "name"} */
    this.sortBy = "overhead";
    this.descending = true;
    this.limit = FIRST_ROWS;

    this.title = el("h3", {});
    this.reset = button("Show all", () => {
      explorer.choose(side, undefined);
      this.focusOn(undefined);
    });
    this.search = el("input", { type: "search", placeholder: "Filter", "aria-label": `Filter the ${side}` });
    this.search.addEventListener("input", () => this.draw());
    this.head = el("tr", {});
    this.body = el("tbody", {});
    this.body.addEventListener("keydown", press => this.move(press));
    this.footer = el("div", { class: "rest", "aria-live": "polite" });
    this.element = el("div", { class: "card", id: side },
      el("div", { class: "row" }, this.title, this.reset, this.search),
      el("div", { class: "scroll" }, el("table", {}, el("thead", {}, this.head), this.body)), this.footer);
  }

  /** Takes the entries of the explorer's event. */
  load() {
    const event = this.explorer.event;
    this.entries = sampled(this.side).filter(entry => entry.event === event.id);
    this.columns = figureColumns(event, this.entries);
    this.showsLevels = event.seconds === null || event.has_levels > 0;
    if (this.sortBy !== "name" && !this.columns.some(([key]) => key === this.sortBy)) this.sortBy = "overhead";
    this.headings = [el("th", { class: "text" }, button("Name", () => this.sort("name"))),
      ...this.columns.map(([key, heading]) => el("th", {}, button(heading, () => this.sort(key))))];
    fill(this.head, ...this.headings, this.showsLevels && el("th", { class: "text" }, "Levels"));
  }

  /** @param {FigureName | "name"} key */
  sort(key) {
    this.descending = key === this.sortBy ? !this.descending : key !== "name";
    this.sortBy = key;
    this.draw();
  }

  /**
   * The rows are one stop for the Tab key, and the arrow keys move among them.
   * @param {KeyboardEvent} press
   */
  move(press) {
    const picks = Array.from(this.body.querySelectorAll("button")), at = picks.findIndex(pick => pick === press.target);
    /** @type {Record<string, number>} */
    const moves = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: picks.length };
    if (!(press.key in moves)) return;
    press.preventDefault();
    this.stopAt(picks[Math.max(0, Math.min(moves[press.key], picks.length - 1))]).focus();
  }

  /** @param {HTMLElement} pick */
  stopAt(pick) {
    this.body.querySelectorAll("button").forEach(other => { other.tabIndex = other === pick ? 0 : -1; });
    return pick;
  }

  /**
   * Or else on the first row.
   * @param {Entry | undefined} entry
   */
  focusOn(entry) {
    const pick = (entry && this.body.querySelector(`[data-id="${entry.id}"]`)) || this.body.querySelector("button");
    (pick instanceof HTMLElement ? this.stopAt(pick) : this.search).focus();
  }

  /** What is chosen in the other table, as any event has it. */
  within() {
    const choice = this.explorer.choice;
    return choice && choice.side !== this.side ? choice.entry : null;
  }

  /**
   * All entries, or their parts in that.
   * @returns {Entry[]}
   */
  rows() {
    if (!this.within()) return this.entries;
    const within = this.explorer.chosen(), byId = new Map(this.entries.map(entry => [entry.id, entry]));
    return sampled("pairs").filter(pair => within && pair[OTHER_SIDE[this.side]] === within.id)
      .map(pair => ({ .../** @type {Entry} */ (byId.get(pair[this.side])), ...pair }));
  }

  /**
   * Who writes an object, in all events: hardware samples its stores apart.
   * @param {Entry} object
   */
  describeWriters(object) {
    const ids = sampled("objects").filter(each => each.key === object.key).map(each => each.id);
    const writers = sampled("pairs").filter(pair => pair.stores && ids.includes(pair.objects)).sort((a, b) => b.stores - a.stores);
    return writers.length > 0 && el("p", { class: "writers" }, "Written by ", ...writers.slice(0, MOST_WRITERS).flatMap((pair, i) => {
      const entry = /** @type {Entry} */ (entryOf("functions", pair.functions));
      return [i > 0 && ", ", this.explorer.link("functions", entry, nameText(entry.name || (entry.dso ? `[${entry.dso}]` : null))),
        ` (${many(pair.stores, "sample")})`];
    }), writers.length > MOST_WRITERS && ` and ${writers.length - MOST_WRITERS} more`, ".");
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

  /** @param {Entry} row @param {boolean} chosen */
  drawRow(row, chosen) {
    const pick = button(nameText(row.name), () => {
      this.explorer.choose(this.side, chosen ? undefined : this.entries.find(each => each.id === row.id));
      this.focusOn(row);
    }, { class: "link", "data-id": String(row.id), "aria-pressed": String(chosen) });
    return el("tr", { class: chosen ? "chosen" : "" },
      el("td", { class: "text name" }, pick,
        this.side === "objects" ? allocationHint(row.name) : !!row.dso && el("span", { class: "dim hint" }, " ", el("span", {}, row.dso))),
      ...this.columns.map(([key, , spell]) => el("td", {}, spell(row[key]))),
      this.showsLevels && el("td", {}, tierBar(row)));
  }

  /**
   * Accounts for the rows that the page does not hold.
   * @param {Entry[]} rows
   */
  describeRest(rows) {
    const event = this.explorer.event, timed = event.seconds !== null;
    const unsampled = timed ? Number(event.unsampled) / Number(event.seconds) : 0;
    const whole = this.within() ? this.explorer.chosen() : { samples: event.samples, overhead: 100 * (1 - unsampled) };
    if (!whole) return note(`The page holds no sample of ${event.name} for it.`);
    const rest = whole.samples - samplesOf(rows);
    if (!rest) return null;
    const all = sampled("sizes").filter(size => size.event === event.id)[0][this.side];
    const others = this.within() ? "Others" : `The other ${number(all - rows.length)}`;
    const overhead = Math.max(0, whole.overhead - sum(rows.map(row => row.overhead)));
    return note(`The page holds the costliest ${number(rows.length)}. ${others} have ${many(rest, "sample")} and ` +
      `${percent(overhead)} of the ${timed ? "time" : "overhead"}; 'memrep --sort=sym,object' lists all.`);
  }

  draw() {
    const within = this.within(), chosen = within ? undefined : this.explorer.chosen(), rows = this.rows();
    const words = this.search.value.toLowerCase().split(/\s+/);
    const matches = rows.filter(row => words.every(word => `${row.name || UNNAMED} ${row.dso || ""}`.toLowerCase().includes(word)));
    const shown = matches.sort((a, b) => this.compare(a, b)).filter((row, i) => i < this.limit || row === chosen);
    fill(this.title, this.noun, within && (this.side === "objects" ? " used by " : " that use "), within && nameText(within.name),
      within && !within.name && !!within.dso && ` in ${within.dso}`);
    this.reset.hidden = !within;
    this.headings.forEach((heading, i) => heading.setAttribute("aria-sort",
      (i ? this.columns[i - 1][0] : "name") !== this.sortBy ? "none" : this.descending ? "descending" : "ascending"));
    fill(this.body, ...shown.map(row => this.drawRow(row, row === chosen)));
    if (shown.length) this.stopAt(this.body.querySelectorAll("button")[Math.max(0, shown.findIndex(row => row === chosen))]);
    const more = shown.length < matches.length && button("Show more", () => {
      const first = matches[this.limit];
      this.limit *= 4;
      this.draw();
      this.focusOn(first);
    });
    fill(this.footer,
      within && this.side === "functions" && this.describeWriters(within),
      !!chosen && el("p", {}, el("a", { href: "#code" }, this.side === "functions" ? "Its code, callers and structs" : "Its structs", " \u2193")),
      shown.length < rows.length &&
        note(`Showing ${number(shown.length)} of ${many(rows.length, "row")}, with ${many(samplesOf(shown), "sample")}. `, more),
      this.describeRest(rows));
  }
}

/** @param {SampledEvent} event */
function explainFigures(event) {
  if (event.seconds === null) {
    return "Overhead is the share of " +
      (event.cost === null ? `the events of ${event.name}.` : `the latency of ${event.name}, in ${event.unit}.`) +
      (event.cost !== null && STEP > 1 ? " In so large a trace, the percentiles here are rounded, by up to 3%." : "");
  }
  const caches = factNamed(sampled("facts"), "caches");
  return `Shares are of the ${event.measured ? "" : "modelled "}CPU time${event.has_levels ? ", and so are the levels'" : ""}.` +
    (sampled("levels").some(level => level.stall !== null) ? " Stall is the part that the model has waiting for memory." : "") + (event.has_addresses
    ? ` A footprint is an estimate of the bytes over which the addresses range${caches && `; the machine has ${caches}`}. ` +
      `The time of instructions without a data address is under ${UNNAMED}.` : "");
}
