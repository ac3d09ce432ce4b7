// Where the time goes, the hierarchy from near to far, and the histogram of latencies by level.
"use strict";

/** @param {Samples["levels"]} level */
function levelName(level) {
  return (level.name || "N/A") + (level.prefetched ? " (prefetched)" : "");
}

/** @param {SampledEvent} event @param {Samples["levels"][]} levels */
function levelTable(event, levels) {
  const placed = levels.filter(level => level.tier !== TIER_UNKNOWN), known = samplesOf(placed);
  if (!known) return note(event.why_no_levels);
  const timed = event.seconds !== null;
  const rows = (timed ? placed : levels).map(level => {
    const share = level.tier === TIER_UNKNOWN ? null : 100 * level.period / periodOf(placed);
    const cost = level.weight === null && !timed ? null : level.overhead;
    return [swatch(level.tier, levelName(level)), number(level.samples), percent(share),
      share !== null && bar(share, tierColour(level.tier)), percent(cost),
      number(level.mean === null ? null : Math.round(level.mean)), number(level.median), number(level.p99)];
  });
  return el("div", {},
    plainTable([["Level", "text"], ["Samples", ""], ["Share", ""], ["", ""], [timed ? "Time" : "Overhead", ""], ["Mean", ""],
      ["Median", ""], ["p99", ""]], rows),
    event.cost !== null && note(`Latencies are in ${event.unit}. `,
      timed ? "Share is of the accesses, and Time of the CPU time." : "Overhead is the share of their estimated sum."),
    !timed && known < event.samples && note(`${many(event.samples - known, "sample")} without a level are left out of the shares.`));
}

/** @param {SampledEvent} event @param {[Child, number, string?][]} parts each one's name, seconds and colour @param {string} heading */
function timeTable(event, heading, parts) {
  return plainTable([[heading, "text"], ["Seconds", ""], ["Share", ""], ["", ""]],
    parts.filter(part => part[1]).map(([name, time, colour]) => {
      const share = 100 * time / Number(event.seconds);
      return [name, seconds(time), percent(share), bar(share, colour)];
    }));
}

/** @param {SampledEvent} event @param {Samples["levels"][]} levels */
function timeCards(event, levels) {
  const own = sampled("activities").filter(part => part.event === event.id), unsampled = Number(event.unsampled);
  const placed = levels.filter(level => level.tier !== TIER_UNKNOWN);
  /** @type {[string, number][]} */
  const activities = own.length
    ? ACTIVITIES.map((name, i) => [name, sum(own.filter(part => part.activity === i).map(part => part.seconds))])
    : [["The sampled code", Number(event.seconds) - unsampled]];
  const stall = sum(levels.map(level => Number(level.seconds) * Number(level.stall) / 100));
  const rest = Number(event.seconds) - sum(placed.map(level => Number(level.seconds)));
  return el("div", { class: "grid" },
    card(el("h3", {}, `${seconds(event.seconds)} s of ${event.measured ? "measured" : "modelled"} CPU time`),
      timeTable(event, "Spent in", [...activities, [event.measured ? "Kernel: not sampled" : "Not recorded", unsampled]]),
      levels.some(level => level.stall !== null) &&
        note(`The model has ${seconds(stall)} s of it, ${percent(100 * stall / Number(event.seconds))}, waiting for memory.`)),
    event.has_levels
      ? card(el("h3", {}, "The time of loads and stores, by their levels"),
        timeTable(event, "Level", placed.map(level => [swatch(level.tier, levelName(level)), Number(level.seconds), tierColour(level.tier)])),
        note(`The other ${seconds(Math.max(rest, 0))} s have no level: ` + (event.measured
          ? "they are the kernel's, or those of instructions that access no memory or whose level was not sampled."
          : "they are those of code that makes no access, or that was not recorded. A level's time includes its page faults.")))
      : card(el("h3", {}, "Levels"), note("A timer knows no memory levels and no latencies, and time on a load is no proof of " +
        "a miss. For levels too, record a command with 'memrec --source timer,sim'.")));
}

/**
 * Where the buckets start, over whole powers of two. They match bucket_of().
 * @param {number[]} used
 */
function latencyBuckets(used) {
  const starts = [], last = Math.max(...used);
  for (let power = 2 ** Math.floor(Math.log2(Math.min(...used))); power <= last; power *= 2) {
    for (let quarter = 4; quarter < 8; quarter++) starts.push(power * quarter / 4);
  }
  return starts;
}

/** @param {SampledEvent} event @param {Samples["levels"][]} levels @param {Samples["latencies"][]} bins */
function histogram(event, levels, bins) {
  const starts = latencyBuckets(sampled("latencies").filter(bin => levels.some(level => level.id === bin.level))
    .map(bin => bin.from));
  const most = Math.max(...starts.map(from => periodOf(bins.filter(bin => bin.from === from))));
  const columns = starts.map((from, i) => {
    const parts = levels.flatMap(level => bins.filter(bin => bin.from === from && bin.level === level.id)
      .map(bin => ({ ...bin, level })));
    const range = `${number(from)} to ${number(Math.ceil(starts[i + 1] || from * 8 / 7) - 1)} ${event.unit}`;
    const title = [range, ...parts.map(part => `${levelName(part.level)}: ${many(part.samples, "sample")}`)].join("\n");
    return el("div", parts.length ? { title } : {}, ...parts.map(part => el("div",
      { style: `height: ${100 * part.period / most}%; min-height: 1px; ${tierColour(part.level.tier)}` })));
  });
  const ticks = starts.filter((_, i) => i % 4 === 0).map(from => from < 1024 ? String(from) : scaled(from, 1024, ["", "K", "M", "G"]));
  return plot(el("div", { class: "histogram", role: "img", "aria-label": "Histogram of latencies" }, ...columns),
    [`${(100 * most / periodOf(bins)).toFixed(1)}%`, "0"], ticks, "x ticks");
}

/** @param {SampledEvent} event @param {Samples["levels"][]} levels */
function latencyCard(event, levels) {
  const timed = levels.filter(level => level.weight !== null);
  if (!timed.length) return card(el("h3", {}, "Latency"), note("These samples have no latencies."));
  const holder = el("div", {});
  const buttons = choices("level", ["All", ...timed.map(levelName)], chosen => {
    const shown = chosen ? [timed[chosen - 1]] : timed;
    fill(holder, histogram(event, timed, sampled("latencies").filter(bin => shown.some(level => level.id === bin.level))));
  });
  return card(el("div", { class: "row" }, el("h3", {}, `Accesses by latency, in ${event.unit}`)), holder,
    el("p", { class: "row" }, ...buttons));
}

/** @param {SampledEvent} event */
function drawLevels(event) {
  const levels = sampled("levels").filter(level => level.event === event.id).sort((a, b) => a.order - b.order);
  const timed = event.seconds !== null;
  const title = timed ? "Accesses by level" : `${event.name}: ${many(event.samples, "sample")}`;
  return [
    ...sampled("caveats").filter(caveat => caveat.event === event.id)
      .map(caveat => el("p", { class: "warning" }, caveat.of !== event.name && `${caveat.of}: `, caveat.text)),
    timed && timeCards(event, levels),
    (!timed || event.has_levels > 0) && el("div", { class: "grid lead" },
      card(el("div", { class: "row" }, el("h3", {}, title),
        ...event.source.split("+").map(source => source !== "timer" && badge(source, source !== "hardware"))),
      levelTable(event, levels)),
      latencyCard(event, levels)),
  ];
}
