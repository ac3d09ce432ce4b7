// Elements and numbers. Text enters the page only as text nodes and attributes, never as markup.
"use strict";

/** @typedef {Node | string | null | false} Child */

const UNKNOWN = "\u2013", UNNAMED = "[unknown]";

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Record<string, string>} attributes @param {Child[]} children
 */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

/**
 * Replaces the children.
 * @template {Element | DocumentFragment} E
 * @param {E} element
 * @param {Child[]} children
 */
function fill(element, ...children) {
  element.textContent = "";
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} selector */
function query(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {Child} label @param {() => void} action @param {Record<string, string>} attributes */
function button(label, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/** @type {Map<string, string>} */
const LAST_CHOSEN = new Map();

/**
 * Buttons of which one is pressed: the first, or the one that the reader last pressed on that subject.
 * @param {string} subject
 * @param {string[]} labels
 * @param {(i: number) => void} choose
 */
function choices(subject, labels, choose) {
  /** @param {number} chosen */
  function press(chosen) {
    buttons.forEach((each, i) => each.setAttribute("aria-pressed", String(i === chosen)));
    choose(chosen);
  }
  const buttons = labels.map((label, i) => button(label, () => {
    LAST_CHOSEN.set(subject, label);
    press(i);
  }));
  press(Math.max(0, labels.findIndex(label => label === LAST_CHOSEN.get(subject))));
  return buttons;
}

/** @param {string} id @param {Child[]} children */
function showSection(id, children) {
  fill(query(`#${id} > div`), ...children);
}

/** @param {Fact[]} facts */
function factList(facts) {
  return el("dl", {}, ...facts.flatMap(fact => fact.heading !== null && fact.value !== null
    ? [el("dt", {}, fact.heading), el("dd", {}, String(fact.value))] : []));
}

/** @param {Child[]} children */
function card(...children) {
  return el("div", { class: "card" }, ...children);
}

/** @param {Child[]} children */
function note(...children) {
  return el("p", { class: "dim" }, ...children);
}

/** @param {string} text @param {boolean} warn */
function badge(text, warn) {
  return el("span", { class: warn ? "badge warn" : "badge" }, text);
}

/** @param {number} tier */
function tierColour(tier) {
  return `background: var(--tier${tier})`;
}

/** @param {number} tier @param {string} label */
function swatch(tier, label) {
  return el("span", {}, el("span", { class: "swatch", style: tierColour(tier) }), label);
}

/** @param {number} share in percent @param {string} colour */
function bar(share, colour = "background: var(--accent)") {
  return el("span", { class: "bar" }, el("span", { style: `width: ${share}%; ${colour}` }));
}

/**
 * A picture with labels along its axes.
 * @param {Element} picture
 * @param {string[]} y top first
 * @param {string[]} x
 */
function plot(picture, y, x, xClass = "x") {
  const spans = (/** @type {string[]} */ labels) => labels.map(label => el("span", {}, label));
  return el("div", { class: "plot" }, el("div", { class: "y" }, ...spans(y)), picture,
    el("div", { class: xClass }, ...spans(x)));
}

/** @param {[string, string][]} columns each one's heading and class @param {Child[][]} rows @param {(row: number) => string} classOf */
function plainTable(columns, rows, classOf = () => "") {
  return el("div", { class: "scroll", tabindex: "0" }, el("table", {},
    el("thead", {}, el("tr", {}, ...columns.map(([heading, kind]) => el("th", { class: kind }, heading)))),
    el("tbody", {}, ...rows.map((row, index) => el("tr", { class: classOf(index) },
      ...row.map((cell, i) => el("td", { class: columns[i][1] }, cell)))))));
}

/** @param {Figure} value */
function number(value) {
  if (value === null) return UNKNOWN;
  return value.toLocaleString("en-US", Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
}

/** @param {Figure} value */
function percent(value) {
  if (value === null) return UNKNOWN;
  return value > 0 && value < 0.005 ? "<0.01%" : `${value.toFixed(2)}%`;
}

/** @param {Figure} value */
function wholePercent(value) {
  return value === null ? UNKNOWN : `${value.toFixed(0)}%`;
}

/** @param {Figure} value */
function seconds(value) {
  if (value === null) return UNKNOWN;
  return value > 0 && value < 0.0005 ? "<0.001" : value.toFixed(3);
}

/** @param {number} count @param {string} noun */
function many(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} value @param {number} base @param {string[]} units */
function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) value /= base;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}

/** @param {number} count */
function bytes(count) {
  return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "\u00b5s", "ms", "s"]);
}
