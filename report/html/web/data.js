// The embedded data, with the type of each table that tables.h's functions write. null is unknown.
"use strict";

/**
 * @typedef {number | null} Figure
 * @typedef {string | null} Name
 * @typedef {{event: number, samples: number, weight: Figure, overhead: number, median: Figure, p99: Figure,
 *   seconds: Figure, stall: Figure}} Tally  the overhead is a share of the event's seconds, if it has those
 * @typedef {Tally & {tiers: string, kernel: Figure, footprint: Figure, stores: number}} Figures
 * @typedef {Figures & {id: number, key: number, name: Name, dso?: Name, site?: Name}} Entry  the key is the same in all events
 * @typedef {{func: number, blamed: number, overhead: number, samples: number, seconds: Figure, stall: Figure,
 *   mean: Figure, tiers: string}} Heat  of a function's line or instruction
 * @typedef {{title: Name, code: Name, remarks: string[], headings: Name[], types: string[],
 *   table: (string | Figure)[][]}} Sheet  another view's table
 * @typedef {"functions" | "objects"} Side
 * @typedef {{name: Name, heading: Name, value: string | Figure}} Fact
 *
 * @typedef {object} Samples
 * @property {Fact} facts
 * @property {{id: number, name: string, source: string, unit: string, samples: number, cost: Figure,
 *   has_addresses: number, has_strides: number, costliest: number, seconds: Figure, unsampled: Figure,
 *   measured: number, has_levels: number, why_no_levels: string}} events
 *   one may stand for several that share their time
 * @property {{event: number, of: string, text: string}} caveats
 * @property {{event: number, activity: number, seconds: number}} activities
 * @property {Tally & {id: number, name: Name, order: number, tier: number, prefetched: number, period: number,
 *   mean: Figure}} levels
 * @property {{level: number, from: number, samples: number, period: number}} latencies
 * @property {Entry} functions
 * @property {Entry} objects
 * @property {Figures & Record<Side, number>} pairs
 * @property {{event: number} & Record<Side, number>} sizes
 * @property {{kind: string, sym: Name, symoff: Name, line: Name, data: Name, share: number, evidence: string,
 *   advice: string, speed_up: Name, func: Figure, object: Figure}} findings
 * @property {{kind: string, sym: Name, symoff: Name, data: Name, share: number}} old_findings
 * @property {{func: number, skid: number, has_dwarf: number, problem: Name}} code
 * @property {{func: number, text: string}} code_remarks
 * @property {Heat & {depth: number, path: string, line: number, inlined: Name, text: Name}} source
 * @property {Heat & {address: Name, text: Name, origin: Name, place: Name, follows: number}} instructions
 * @property {{event: number, share: number, broken: number}} flames
 * @property {{event: number, func: Figure, parent: Figure, frame: number, repeated: number, share: number}} nodes
 *   of a function's callers, or else of the flame graph; `parent` and `frame` are rows
 * @property {{name: string, key: Figure}} frames
 * @property {{id: number, name: string, size: number, line_size: number, first: number, end: number}} structs
 *   with the range of its sheets
 * @property {{struct: number, key: number, offset: number, share: number}} struct_functions
 * @property {{struct: number, object: Name}} struct_objects
 * @property {{text: string}} not_evaluated
 * @property {{share: Figure}} unexplained
 * @property {{sym: Name, share: number}} unexplained_functions
 * @property {{data: Name, share: number}} unexplained_objects
 * @property {{text: string}} sharing_gaps
 * @property {{has_evidence: number, lines: number, contended: number, has_time: number}} sharing
 * @property {{id: number, address: string, size: number, object: Name, verdict: string, samples: number,
 *   contended: number, threads: Figure, share: number}} lines
 * @property {{line: number, tid: Figure, offset: number, size: Figure, samples: number, loads: number, stores: number,
 *   atomics: number, contended: number, field: Name, functions: Name, srclines: Name}} line_uses
 * @property {{id: number, event: number, object: number, name: Name, func: Figure, sym: Name, file: Name,
 *   samples: number, start: string, bytes: number, regions: number, duration: number, fold: number, columns: number,
 *   cells: string, folded: string}} maps
 * @property {{map: number, bytes: number, share: number}} strides
 *
 * @typedef {{value: Figure, unit: Name, status: string, coverage: Figure, pmu: Name}} Reading
 * @typedef {Reading & {event: string, noise: Figure, note: Name}} Count
 * @typedef {Reading & {metric: string, value_max: Figure, flagged: Figure, share: Figure, note: Name}} Metric
 *
 * @typedef {object} Counters
 * @property {Fact} facts
 * @property {Count | Metric} rows  the metrics if there are any, and else the counts
 * @property {Count} counts
 * @property {{depth: number, description: Name}} tree
 * @property {{kind: string, row: number, time: number, value: Figure, value_max: Figure}} series
 * @property {{intervals: number, step: number, has_places: number}} timing
 *
 * @typedef {Samples["events"]} SampledEvent
 */

const DATA = JSON.parse(String(/** @type {Element} */ (document.getElementById("data")).textContent));

/** In the order of enum tier. */
const TIERS = ["L1", "LFB", "L2", "L3", "RAM", "Remote cache", "Remote RAM", "Other", "Miss"];
const TIER_UNKNOWN = TIERS.length;
/** In the order of enum activity. */
const ACTIVITIES = ["The program's own code", "Kernel: page faults", "Kernel: system calls", "Kernel: other work"];

/** @param {unknown[][] | undefined} table @returns {any[]} */
function records(table) {
  const [names, ...rows] = table || [[]];
  return rows.map(row => Object.fromEntries(names.map((name, i) => [name, row[i]])));
}

const SAMPLED = new Map(Object.entries(DATA.samples).map(([name, table]) => [name, records(table)]));

/** @template {keyof Samples} K @param {K} name @returns {Samples[K][]} */
function sampled(name) {
  return [...SAMPLED.get(name) || []];
}

/** @param {"structs" | "phases" | "diff"} name @returns {Sheet[]} */
function sheetsOf(name) {
  return DATA[name].sheets;
}

/** @template T, K @param {T[]} items @param {(item: T) => K} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item), group = groups.get(key) || [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}

/** @template {keyof Counters} K @param {K} name @returns {Counters[K][]} */
function counted(name) {
  return records(DATA.counters[name]);
}

/** @param {Fact[]} facts @param {string} name */
function factNamed(facts, name) {
  const found = facts.find(fact => fact.name === name);
  return found && found.value !== null ? String(found.value) : "";
}

/** In a large trace, heat maps, footprints and structs are of one sample in so many. */
const STEP = Number(factNamed(sampled("facts"), "step"));

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

/** @param {{samples: number}[]} rows */
function samplesOf(rows) {
  return sum(rows.map(row => row.samples));
}

/**
 * How many events the rows' samples stand for.
 * @param {{period: number}[]} rows
 */
function periodOf(rows) {
  return sum(rows.map(row => row.period));
}
