// The flame graph, and a function's callers. Both are trees of the table "nodes".
"use strict";

/** @typedef {Samples["nodes"] & {name: string, key: Figure, children: Call[], above: Call | null}} Call */

/**
 * The outermost calls of an event's flame graph, or the first callers of a function.
 * @param {number} event @param {Figure} func
 */
function callTree(event, func) {
  const frames = sampled("frames");
  /** @type {Map<Figure, Call>} */
  const calls = new Map();
  sampled("nodes").forEach((node, id) => {
    if (node.event !== event || node.func !== func) return;
    /** @type {Call} */
    const call = { ...node, ...frames[node.frame], children: [], above: calls.get(node.parent) || null };
    calls.set(id, call);
    if (call.above) call.above.children.push(call);
  });
  return [...calls.values()].filter(call => !call.above);
}

/** @param {Explorer} explorer @param {Call} call @param {Child} label */
function callLink(explorer, call, label) {
  return explorer.link("functions", sampled("functions").find(entry => entry.key === call.key && entry.event === call.event), label);
}

/** @param {Explorer} explorer @param {Entry} entry */
function drawCallers(explorer, entry) {
  if (!sampled("flames").some(flame => flame.event === entry.event)) return note("There are no call chains: record with 'memrec -g'.");
  /**
   * A chain stays in one item until it forks.
   * @param {Call[]} calls
   * @returns {HTMLElement}
   */
  const list = calls => el("ul", {}, ...calls.map(first => {
    const chain = [first];
    for (let call = first; call.children.length === 1 && call.children[0].share >= 0.99 * first.share;) chain.push(call = call.children[0]);
    const rest = chain[chain.length - 1].children;
    return el("li", {}, el("strong", {}, `${first.share.toFixed(1)}% `), ...chain.flatMap((call, i) =>
      [i > 0 && el("span", { class: "dim" }, " \u2190 "), callLink(explorer, call, nameText(call.name)),
        call.repeated > 0 && el("span", { class: "dim" }, " (recursive)")]), rest.length > 0 && list(rest));
  }));
  const callers = callTree(entry.event, entry.id);
  return callers.length ? el("div", { class: "callers" }, list(callers), note("Shares are of this function's own cost. Small branches are left out."))
    : note("Its samples have no callers but those that start the process or thread.");
}

class Flame {
  /** @param {Explorer} explorer @param {Samples["flames"]} flame */
  constructor(explorer, flame) {
    this.explorer = explorer;
    /** @type {Call} */
    this.root = { event: flame.event, func: null, parent: null, frame: 0, repeated: 0, share: flame.share, name: "All samples",
      key: null, children: callTree(flame.event, null), above: null };
    for (const call of this.root.children) call.above = this.root;
    /** @type {Map<Call, HTMLElement>} */
    this.boxes = new Map();
    this.graph = el("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
    this.status = el("p", { class: "status", "aria-live": "polite" });
    this.zoom(this.root);
  }

  /** @param {Call} call */
  describe(call) {
    const own = call.share - sum(call.children.map(child => child.share));
    const link = callLink(this.explorer, call, "Show its code");
    fill(this.status, el("strong", {}, nameText(call.name)), call.repeated > 0 && " (recursive)", `: ${percent(call.share)}`,
      call.above && `, with ${percent(Math.max(own, 0))} in itself and in callees too small to draw`, ". ", link instanceof Element && link);
  }

  /**
   * Only one box is a stop for the Tab key.
   * @param {Call | null | undefined} call
   */
  moveTo(call) {
    const box = call && this.boxes.get(call);
    if (!box) return;
    for (const other of this.boxes.values()) other.tabIndex = other === box ? 0 : -1;
    box.focus();
  }

  /** @param {Call} call @param {number} depth @param {number} left @param {number} width in percent */
  addBox(call, depth, left, width) {
    const hue = [...call.name].reduce((hash, letter) => (31 * hash + letter.charCodeAt(0)) % 997, 0) % 36;
    const box = button(brief(call.name), () => {
      this.zoom(call);
      this.moveTo(call);
    }, { style: `top: ${1.3 * depth}rem; left: ${left}%; width: ${width}%; --hue: ${14 + hue}`, tabindex: "-1",
      class: width < 2 ? "thin" : "", title: `${call.name}: ${percent(call.share)}` });
    box.addEventListener("focus", () => this.describe(call));
    box.addEventListener("keydown", press => {
      const row = call.above ? call.above.children : [], place = row.indexOf(call);
      /** @type {Record<string, Call | null>} */
      const moves = { ArrowUp: call.above, ArrowDown: call.children.find(child => this.boxes.has(child)) || null,
        ArrowLeft: row[place - 1], ArrowRight: row[place + 1], Escape: this.root };
      if (!(press.key in moves)) return;
      press.preventDefault();
      if (press.key === "Escape") this.zoom(this.root);
      this.moveTo(moves[press.key]);
    });
    this.boxes.set(call, box);
    return box;
  }

  /** @param {Call} chosen gets the whole width */
  zoom(chosen) {
    const path = [];
    for (let call = chosen.above; call; call = call.above) path.unshift(call);
    this.boxes.clear();
    path.forEach((call, depth) => this.addBox(call, depth, 0, 100).classList.add("outer"));
    let deepest = 0;
    /** @param {Call} call @param {number} depth @param {number} left */
    const add = (call, depth, left) => {
      this.addBox(call, depth, left, 100 * call.share / chosen.share);
      deepest = Math.max(deepest, depth);
      for (const child of call.children.filter(each => each.share >= chosen.share / 500)) {
        add(child, depth + 1, left);
        left += 100 * child.share / chosen.share;
      }
    };
    add(chosen, path.length, 0);
    /** @type {HTMLElement} */ (this.boxes.get(chosen)).tabIndex = 0;
    fill(this.graph, ...this.boxes.values()).style.height = `${1.3 * (deepest + 1)}rem`;
    this.describe(chosen);
  }
}

/** @param {Explorer} explorer */
function drawFlame(explorer) {
  const event = explorer.event, flame = sampled("flames").find(each => each.event === event.id);
  if (!flame) return [note("A flame graph needs call chains: record with 'memrec -g'.")];
  const { graph, status } = new Flame(explorer, flame);
  return [
    note(`Each function stands above those that it calls, and is as wide as its share of the ${event.seconds === null ? "overhead" : "time"}. ` +
      "Choose one to zoom in. The arrow keys move, and Escape zooms out. ",
    flame.broken >= 1 && `Of the whole, ${flame.broken.toFixed(0)}% has chains that stop short of main or a thread's start.`),
    card(el("div", { class: "scroll tall" }, graph), status),
  ];
}
