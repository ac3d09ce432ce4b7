// The embedded data, with the type of each table that gather.h's functions write. null is unknown.
"use strict";

/**
 * @typedef {number | null} Figure
 * @typedef {string | null} Name
 * @typedef {{event: number, samples: number, weight: Figure, overhead: number, median: Figure, p99: Figure,
 *   seconds: Figure, stall: Figure}} Tally  the overhead is a share of the event's seconds, if it has those
 * @typedef {Tally & {tiers: string, kernel: Figure, footprint: Figure}} Figures
 * @typedef {Figures & {id: number, name: Name, dso?: Name}} Entry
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
 * @property {{kind: string, sym: Name, symline: Name, data: Name, share: number, evidence: string,
 *   advice: string, speed_up: Name}} rows  the findings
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

/** @template {keyof Samples} K @param {K} name @returns {Samples[K][]} */
function sampled(name) {
  return records(DATA.samples[name]);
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
