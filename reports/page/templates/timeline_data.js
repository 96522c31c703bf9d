// The bars that lanes.py packed, and the questions that the page asks of them. Times are in µs.

const PS_PER_US = 1e6;
const CRITICAL = 1, CONFLICT = 2;

async function unpacked(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Float64Array(await new Response(stream).arrayBuffer());
}

/** The first place from `low` up to `high` whose value is over `limit`. */
function firstOver(values, limit, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

function runningSum(count, valueAt) {
  const sums = new Float64Array(count + 1);
  for (let bar = 0; bar < count; bar++) sums[bar + 1] = sums[bar] + valueAt(bar);
  return sums;
}

/** A counter that several profiles have is drawn to one scale in all, so that its heights compare. */
function shareScales(sides) {
  for (const alike of Map.groupBy(sides.flatMap((bars) => bars.counters), (counter) => counter.name).values()) {
    const most = Math.max(...alike.map((counter) => counter.most));
    for (const counter of alike) counter.most = most;
  }
}

/** The bars of a lane lie side by side, in time order, from its `first` up to its `after`. */
class Bars {
  static async of(data) {
    const bars = new Bars();
    const entries = Object.entries(data.columns).map(async ([name, text]) => [name, await unpacked(text)]);
    const { start, length, label, offset, ...others } = Object.fromEntries(await Promise.all(entries));
    const count = start.length, end = length, lastOffset = new Float64Array(data.labels.length);
    for (let bar = 0, ps = 0; bar < count; bar++) {
      ps += start[bar];
      start[bar] = ps / PS_PER_US;
      end[bar] = (ps + length[bar]) / PS_PER_US;
      offset[bar] = lastOffset[label[bar]] += offset[bar];
    }
    let after = 0;
    const lanes = data.lanes.map((lane) => ({ ...lane, first: after, after: (after += lane.count) }));
    const labels = data.labels.map(([name, colour, location, waits, callers]) => ({ name, location, colour, waits, callers: callers.split("\n").filter(Boolean) }));
    const counters = await Promise.all(data.counters.map(async ({ name, times, values }) => {
      const counter = { group: say("counters"), times: (await unpacked(times)).map((ps) => ps / PS_PER_US), values: await unpacked(values) };
      counter.most = counter.values.reduce((a, b) => Math.max(a, b), 0);
      return { ...counter, name };
    }));
    Object.assign(bars, { count, start, end, label, offset, lanes, labels, counters, details: data.details, chosen: data.chosen, side: data.side, hasSource: data.hasSource }, others);
    bars.worked = runningSum(count, (bar) => (labels[label[bar]].waits ? 0 : end[bar] - start[bar]));
    const filled = lanes.filter((lane) => lane.count);
    bars.from = filled.reduce((least, lane) => Math.min(least, start[lane.first]), Infinity);
    bars.to = filled.reduce((most, lane) => Math.max(most, end[lane.after - 1]), 0);
    bars.light(null);
    return bars;
  }

  labelOf(bar) {
    return this.labels[this.label[bar]];
  }

  laneOf(bar) {
    return this.lanes.find((lane) => bar < lane.after);
  }

  /** Lights the bars that pass the test, and gives their number. Without a test, all are lit. */
  light(test, fadesOnlyLaunches = false) {
    this.fadesOnlyLaunches = fadesOnlyLaunches;
    this.lit = test && runningSum(this.count, (bar) => (test(bar) ? 1 : 0));
    return this.lit?.[this.count] ?? 0;
  }

  isFaded(first, after) {
    return !this.hasLit(first, after) && !(this.fadesOnlyLaunches && this.kernel[first] < 0);
  }

  hasLit(first, after) {
    return !this.lit || this.lit[after] > this.lit[first];
  }

  /** The bar of the operator, or else of the call, that made this launch. */
  launcherOf(bar) {
    return bar + (this.operator[bar] || this.awaited[bar]);
  }

  /** The launch that starts nearest to a time; else -1. */
  launchNear(time) {
    let nearest = -1;
    for (let bar = 0; bar < this.count; bar++) {
      if (this.kernel[bar] >= 0 && (nearest < 0 || Math.abs(this.start[bar] - time) < Math.abs(this.start[nearest] - time))) nearest = bar;
    }
    return nearest;
  }

  /** The lit bar that starts next after this one, or the first of all. */
  nextLit(previous) {
    const earlier = (a, b) => this.start[a] < this.start[b] || (this.start[a] === this.start[b] && a < b);
    let next = -1, first = -1;
    for (let bar = 0; bar < this.count; bar++) {
      if (!this.hasLit(bar, bar + 1)) continue;
      if (first < 0 || earlier(bar, first)) first = bar;
      if (previous >= 0 && earlier(previous, bar) && (next < 0 || earlier(bar, next))) next = bar;
    }
    return next < 0 ? first : next;
  }

  /** The first lit bar that does work. A wait or a barrier only if there is no other. */
  firstWork() {
    let first = -1;
    for (let bar = 0; bar < this.count; bar++) {
      if (this.hasLit(bar, bar + 1) && !this.labelOf(bar).waits && (first < 0 || this.start[bar] < this.start[first])) first = bar;
    }
    return first < 0 ? this.nextLit(-1) : first;
  }

  /** The bar of a lane that is open at a time, or else the next one, or else the last. */
  near(lane, time) {
    return Math.min(lane.after - 1, firstOver(this.end, time, lane.first, lane.after));
  }

  /** The bar of a lane at a time, or within `slack` of it; else -1. */
  at(lane, time, slack) {
    const bar = firstOver(this.end, time, lane.first, lane.after);
    if (bar < lane.after && this.start[bar] <= time + slack) return bar;
    return bar > lane.first && this.end[bar - 1] >= time - slack ? bar - 1 : -1;
  }

  workWithin(lane, from, to) {
    const until = (time) => {
      const bar = firstOver(this.end, time, lane.first, lane.after);
      const partly = bar < lane.after && !this.labelOf(bar).waits;
      return this.worked[bar] + (partly ? Math.max(0, time - this.start[bar]) : 0);
    };
    return until(to) - until(from);
  }

  /** Which cores `pipeRatios` covers: all, also those that are folded or out of view. */
  cores() {
    const names = [...new Set(this.lanes.filter((lane) => lane.pipe).map((lane) => lane.group))];
    const kinds = [...Map.groupBy(names, (name) => name.replace(/\d+$/, "")).values()];
    const described = (cores) =>
      cores.length > 1 ? say("allCores", { count: cores.length, first: cores[0], last: cores.at(-1) }) : say("oneCore", { core: cores[0] });
    return kinds.map(described).reduce((cores, others) => say("bothKinds", { cores, other_cores: others }));
  }

  /** For each pipe, the share of the range in which it works, as a mean over the cores. */
  pipeRatios(from, to) {
    const pipes = Map.groupBy(this.lanes.filter((lane) => lane.pipe), (lane) => lane.pipe);
    return [...pipes].map(([pipe, lanes]) => [
      pipe,
      lanes.reduce((sum, lane) => sum + this.workWithin(lane, from, to), 0) / lanes.length / (to - from),
    ]);
  }
}
