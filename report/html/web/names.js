// Long names made short. Templates lose their arguments, but for the words in which namesakes differ.
"use strict";

const LONG_NAME = 48;

/** @param {string} name @param {number[]} kept places in it whose words stay */
function abridge(name, kept) {
  let brief = "", depth = 0, from = 0;
  for (let at = 0; at < name.length; at++) {
    if (name[at] === "<" && (depth || (/\w/.test(name[at - 1] || "") && !name.endsWith("operator", at)))) {
      if (!depth++) from = at + 1;
    } else if (!depth) {
      brief += name[at];
    } else if (name[at] === ">" && name[at - 1] !== "-" && !--depth) {
      const args = name.slice(from, at), start = from;
      const words = kept.filter(place => place >= start && place <= start + args.length).map(place => {
        const before = args.slice(0, place - start), after = args.slice(place - start);
        return String(before.match(/\w*$/)) + String(after.match(/^\w*[*&]*/)) || String(before.match(/\w*\W*$/));
      });
      brief += args.length <= 12 ? `<${args}>` : `<\u2026${words.map(word => `${word}\u2026`).join("")}>`;
    }
  }
  return depth ? name : brief;
}

/** @param {string} a @param {string} b */
function commonLength(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Brief forms that are all different.
 * @param {unknown[]} all
 */
function briefNames(all) {
  const long = [...new Set(all.map(String))].filter(name => name.length > LONG_NAME).sort();
  /** @type {Map<string, string>} */
  const briefs = new Map();
  for (const alike of groupBy(long, name => abridge(name, [])).values()) {
    // In sorted order, two names part at the earliest place at which any neighbours between them do.
    const partings = alike.slice(1).map((name, i) => commonLength(name, alike[i]));
    alike.forEach((name, i) => {
      const places = new Set();
      for (const side of [partings.slice(0, i).reverse(), partings.slice(i)]) {
        side.reduce((earliest, place) => place < earliest ? (places.add(place), place) : earliest, Infinity);
      }
      briefs.set(name, abridge(name, [...places].sort((a, b) => a - b)));
    });
  }
  for (const same of groupBy(long, name => briefs.get(name)).values()) {
    if (same.length > 1) same.forEach(name => briefs.delete(name));
  }
  return briefs;
}

const BRIEF_NAMES = briefNames([
  ...[...sampled("functions"), ...sampled("objects"), ...sampled("frames"), ...sampled("structs")].map(each => each.name),
  ...[...sampled("findings"), ...sampled("old_findings")].flatMap(finding => [finding.sym, finding.data]),
  ...sampled("line_uses").map(use => use.functions),
  ...sampled("source").map(line => line.inlined),
  ...[...sheetsOf("diff"), ...sheetsOf("structs")].flatMap(sheet => sheet.table.flat()),
]);

/** @param {Name} name */
function brief(name) {
  return name === null ? UNNAMED : BRIEF_NAMES.get(name) || name;
}

/**
 * A brief name that wraps between its scopes, with the whole one as its title.
 * @param {Name} name
 */
function nameText(name) {
  const text = brief(name);
  return el("span", text === name || name === null ? {} : { title: name },
    ...text.split("::").flatMap((part, i, all) => i + 1 < all.length ? [`${part}::`, el("wbr", {})] : [part]));
}

const SITES = new Map(sampled("objects").map(object => [object.name, object.site]));

/**
 * What follows a heap object's name, which would otherwise read like a function's.
 * @param {Name} name
 */
function allocationHint(name) {
  const site = SITES.get(name), maker = String(site).replace(/ \([^(]*\)$/, "");
  return !!site && el("span", { class: "dim hint" }, " ", el("span", {}, `memory allocated ${maker.length > 30 || maker === name ? "there" : `in ${maker}`}`));
}
