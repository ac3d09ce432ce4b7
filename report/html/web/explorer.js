// What the reader has chosen: an event, and a function or an object, which outlasts a change of event.
"use strict";

/** @param {Side} side @param {Figure} id @returns {Entry | undefined} */
function entryOf(side, id) {
  return sampled(side).find(entry => entry.id === id);
}

class Explorer {
  /** @param {SampledEvent[]} events the costliest first */
  constructor(events) {
    this.events = events;
    this.event = events[0];
    /** @type {{side: Side, entry: Entry} | null} */
    this.choice = null;
    this.menu = el("select", { id: "event" }, ...events.map(event => el("option", {}, `${event.name} (${number(event.samples)})`)));
    this.menu.addEventListener("change", () => this.showEvent(events[this.menu.selectedIndex]));
    this.detail = el("div", { class: "card", id: "detail" });
    /** @type {Record<Side, EntryTable>} */
    this.tables = { functions: new EntryTable(this, "functions", "Functions"), objects: new EntryTable(this, "objects", "Data objects") };
  }

  /** The choice as the current event has it, if it does. */
  chosen() {
    const choice = this.choice;
    return choice ? this.tables[choice.side].entries.find(entry => entry.key === choice.entry.key) : undefined;
  }

  /** @param {SampledEvent} event */
  showEvent(event) {
    this.event = event;
    this.menu.selectedIndex = this.events.indexOf(event);
    fill(query("#levels h2"), event.seconds === null ? "Levels and latency" : event.has_levels ? "Time, levels and latency" : "Time");
    showSection("levels", drawLevels(event));
    const { functions, objects } = this.tables;
    functions.load();
    objects.load();
    const tiers = new Set(sampled("levels").filter(level => level.event === event.id).map(level => level.tier));
    const isWide = [functions, objects].some(table => table.columns.length > 4 || table.entries.slice(0, 10).some(entry => brief(entry.name).length > 40));
    showSection("tables", [
      note("Choose a function to see its objects and, below, its code; or an object to see its functions. ", explainFigures(event)),
      !event.has_addresses && note("These samples have no data addresses: record with 'memrec -d COMMAND' to name the data."),
      el("div", { class: isWide ? "stack" : "grid" }, functions.element, objects.element),
      el("div", { class: "row dim" }, ...TIERS.map((name, tier) => tiers.has(tier) && swatch(tier, name))),
    ]);
    showSection("code", [this.detail]);
    this.draw();
    showSection("flame", drawFlame(this));
    showSection("maps", drawMaps(event));
  }

  /** Without a choice, the costliest function is in detail. */
  draw() {
    this.tables.functions.draw();
    this.tables.objects.draw();
    const side = this.choice ? this.choice.side : "functions", entry = this.choice ? this.chosen() : this.tables.functions.entries[0];
    fill(query("#code h2"), !this.choice ? "The costliest function" : side === "functions" ? "The chosen function" : "The chosen object");
    fill(this.detail, ...entry ? drawDetail(this, side, entry)
      : [note(`The page holds no sample of ${this.event.name} for `, nameText(this.choice && this.choice.entry.name), ".")]);
  }

  /** @param {Side} side @param {Entry | undefined} entry */
  choose(side, entry) {
    this.choice = entry ? { side, entry } : null;
    if (entry) this.tables[OTHER_SIDE[side]].search.value = "";
    const event = entry && this.events.find(each => each.id === entry.event);
    if (event && event !== this.event) this.showEvent(event);
    else this.draw();
  }

  /**
   * A button that chooses an entry from afar, and goes to a function's code or an object's row. Without an entry it is only the label.
   * @param {Side} side @param {Entry | undefined} entry @param {Child} label
   */
  link(side, entry, label) {
    if (!entry) return label instanceof Element ? fill(document.createDocumentFragment(), label) : label;
    return button(label, () => {
      this.tables[side].search.value = "";
      this.choose(side, entry);
      this.tables[side].focusOn(entry);
      if (side === "functions") query("#detail h3").focus({ preventScroll: true });
      query(side === "functions" ? "#code" : "#objects").scrollIntoView();
    }, { class: "link" });
  }
}
