// The pointer, the keys, the search and the panel below. All timelines of a page move together.

const SHORTEST_US = 1e-3, KEY_ZOOM = 1.4, KEY_PAN = 0.15, CLICK_PX = 4;
const FLAG_BUTTONS = { "light-critical": CRITICAL, "light-conflicts": CONFLICT };

function lasting(us) {
  const [unit, scale] = us >= 1e4 ? ["ms", 1e3] : us >= 0.1 ? ["µs", 1] : ["ns", 1e-3];
  return `${(us / scale).toLocaleString("en", { maximumFractionDigits: unit === "ns" ? 1 : 3 })} ${unit}`;
}

/** Calls `move` while the pointer is down, and `click` if it hardly moved. */
function onDrag(element, begin) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    const { move, click } = begin(down), ended = new AbortController();
    let moved = false;
    element.setPointerCapture(down.pointerId);
    element.addEventListener("pointermove", (event) => {
      moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > CLICK_PX;
      if (moved) move(event);
    }, { signal: ended.signal });
    element.addEventListener("lostpointercapture", () => {
      ended.abort();
      if (!moved) click?.(down);
    }, { signal: ended.signal });
  });
}

class Controls {
  constructor(timelines, onLine, jump) {
    const from = Math.min(...timelines.map(({ bars }) => bars.from));
    const to = Math.max(from + SHORTEST_US, ...timelines.map(({ bars }) => bars.to));
    const margin = (to - from) / 200;
    Object.assign(this, { timelines, onLine, jump, extent: [from, to], from: from - margin, to: to + margin, time: timelines[0].time });
    this.main = timelines.find(({ bars }) => bars.hasSource) ?? timelines.at(-1); // where links lead
    for (const id of ["search", "matches", "tip", "selection"]) this[id] = document.getElementById(id);
    for (const timeline of timelines) {
      timeline.drawOverview(this.from, this.to);
      this.followPointer(timeline);
    }
    onDrag(document.querySelector(".ruler .cover"), (down) => this.measuring(timelines[0], down));
    this.followButtons();
    document.addEventListener("keydown", (event) => this.followKey(event));
    window.addEventListener("resize", () => this.show(this.time.start, this.time.end));
    this.home();
  }

  /** The step or the kernels that were chosen, or else the instructions: the host's calls may take far longer. */
  home() {
    const ends = this.timelines.flatMap(({ bars }) => bars.lanes.filter((lane) => lane.pipe && lane.count).map((lane) => bars.end[lane.after - 1]));
    const chosen = this.timelines.flatMap(({ bars }) => bars.chosen ?? []);
    const times = chosen.length ? chosen : ends.length ? [0, ...ends] : this.extent;
    const from = Math.min(...times), to = Math.max(...times), margin = (to - from) / 200;
    this.show(from - margin, to + margin);
  }

  show(from, to) {
    const length = Math.min(this.to - this.from, Math.max(SHORTEST_US, to - from));
    const start = Math.max(this.from, Math.min(from, this.to - length));
    this.time.setv({ start, end: start + length });
    for (const timeline of this.timelines) timeline.redraw();
  }

  zoom(factor, around = (this.time.start + this.time.end) / 2) {
    const { start, end } = this.time, kept = Math.max(factor, SHORTEST_US / (end - start));
    this.show(around - (around - start) * kept, around + (end - around) * kept);
  }

  pan(by) {
    this.show(this.time.start + by, this.time.end + by);
  }

  followPointer(timeline) {
    const { cover, names, overviewCover } = timeline;
    cover.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (event.shiftKey) names.scrollTop += event.deltaY || event.deltaX;
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan((event.deltaX / cover.clientWidth) * (this.time.end - this.time.start));
      else this.zoom(2 ** ((event.deltaY * (event.deltaMode ? 30 : 1)) / 300), timeline.timeAt(event));
    }, { passive: false });
    cover.addEventListener("keydown", (event) => this.followArrows(timeline, event));
    cover.addEventListener("pointermove", (event) => this.hover(timeline, (this.pointer = event)));
    cover.addEventListener("pointerleave", () => ([this.tip.hidden, this.pointer] = [true, null]));
    onDrag(cover, (down) => {
      if (down.shiftKey) return this.measuring(timeline, down);
      const held = timeline.timeAt(down), scrolled = names.scrollTop;
      const move = (event) => {
        names.scrollTop = scrolled + down.clientY - event.clientY;
        this.pan(held - timeline.timeAt(event));
      };
      return { move, click: () => this.pick(timeline, timeline.under(down).bar) };
    });
    onDrag(overviewCover, (down) => {
      const box = overviewCover.getBoundingClientRect();
      const timeAt = (event) => this.from + clamped((event.clientX - box.left) / box.width, 0, 1) * (this.to - this.from);
      const move = (event) => this.show(...[timeAt(down), timeAt(event)].sort((a, b) => a - b));
      return { move, click: () => this.pan(timeAt(down) - (this.time.start + this.time.end) / 2) };
    });
  }

  followKey(event) {
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    const length = this.time.end - this.time.start, around = this.zoomCentre();
    ({
      KeyW: () => this.zoom(1 / KEY_ZOOM, around),
      KeyS: () => this.zoom(KEY_ZOOM, around),
      KeyA: () => this.pan(-KEY_PAN * length),
      KeyD: () => this.pan(KEY_PAN * length),
      Escape: () => (this.pick(null, -1), this.light(null)),
    })[event.code]?.();
  }

  /** The keys zoom at the pointer or at the chosen bar, whichever moved last. */
  zoomCentre() {
    if (this.pointer) return this.timelines[0].timeAt(this.pointer);
    const { bars, picked, range } = this.timelines.find((side) => side.picked >= 0 || side.range) ?? {};
    const [from, to] = range ?? (bars ? [bars.start[picked], bars.end[picked]] : [-Infinity, Infinity]);
    const { start, end } = this.time, isInView = from <= end && to >= start;
    return isInView ? (Math.max(from, start) + Math.min(to, end)) / 2 : (start + end) / 2;
  }

  /** Left and right step through a lane, and up and down through the lanes. */
  followArrows(timeline, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.code === "KeyM") return this.measure([this.time.start, this.time.end]);
    const [along, across] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    const { bars, picked } = timeline, lanes = timeline.groups.flatMap((group) => group.lanes).filter((lane) => lane.count);
    if (along === undefined || !lanes.length) return;
    event.preventDefault();
    if (picked < 0) return this.goTo(timeline, bars.near(lanes[0], this.time.start));
    const lane = lanes[lanes.indexOf(bars.laneOf(picked)) + across];
    if (!lane) return;
    this.goTo(timeline, across ? bars.near(lane, bars.start[picked]) : Math.min(lane.after - 1, Math.max(lane.first, picked + along)));
  }

  followButtons() {
    const byId = (id) => document.getElementById(id);
    for (const [id, flag] of Object.entries(FLAG_BUTTONS)) {
      const button = byId(id);
      button.hidden = !this.timelines.some(({ bars }) => bars.flags.some((flags) => flags & flag));
      button.onclick = () => {
        this.light(button.ariaPressed === "true" ? null : { kind: "flag", target: flag });
        for (const timeline of this.timelines) if (timeline.bars.lit?.at(-1)) timeline.reveal(timeline.bars.nextLit(-1));
      };
    }
    byId("reset").onclick = () => (this.light(null), this.home());
    byId("fold").onclick = () => {
      const folded = this.timelines.every(({ groups }) => groups.every((group) => group.isOpen));
      for (const timeline of this.timelines) timeline.fold(timeline.groups, folded);
    };
    this.search.oninput = () => {
      this.isStepping = false;
      this.light(this.search.value.trim() ? { kind: "search", target: this.search.value } : null, this.search.value);
    };
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.goToNext();
    });
  }

  /** `lighting` is a kind of `LIGHTINGS` with its target, or null. Gives the number of bars that are lit. */
  light(lighting, searchText = lighting?.kind === "search" ? lighting.target : "") {
    const { kind, target } = (this.lighting = lighting) ?? {};
    for (const [id, flag] of Object.entries(FLAG_BUTTONS)) document.getElementById(id).ariaPressed = kind === "flag" && target === flag;
    if (this.search.value !== searchText) this.search.value = searchText;
    let count = 0;
    for (const { bars } of this.timelines) {
      const test = lighting && LIGHTINGS[kind](target, bars);
      count += bars.light(test, kind === "kernels" || kind === "operator");
    }
    this.matches.textContent = lighting ? say("lit", { count: count.toLocaleString("en") }) : "";
    this.show(this.time.start, this.time.end);
    return count;
  }

  litTimeline() {
    return [this.main, ...this.timelines].find(({ bars }) => bars.lit?.at(-1));
  }

  /** Follows a link from a table or from the source. `name` is what the link calls its target. */
  showTarget(kind, target, name) {
    this.main.cover.focus({ preventScroll: true });
    if (kind === "gap") return this.showGap(...target.split(" ").map(Number));
    if (kind === "critical") return this.showCriticalPath();
    if (!this.light({ kind, target })) {
      this.light(null);
      this.matches.textContent = say("noBar", { target: name });
      return;
    }
    const lit = this.litTimeline(), first = lit.bars.firstWork();
    this.goTo(lit, kind === "operator" ? lit.bars.launcherOf(first) : first);
  }

  showCriticalPath() {
    this.home();
    if (this.light({ kind: "flag", target: CRITICAL })) this.main.reveal(this.main.bars.nextLit(-1));
  }

  /** The lane of the task that ends the gap comes into view too. */
  showGap(from, to) {
    const timeline = this.main, next = timeline.bars.launchNear(to);
    this.light(null);
    this.show(from - (to - from), to + (to - from));
    this.measure([from, to]);
    this.pointer = null;
    if (next < 0) return;
    timeline.reveal(next);
    timeline.scrollWindowTo(next, this.selection.offsetHeight);
  }

  /** All that `restore` needs, as plain data. */
  view() {
    const side = this.timelines.findIndex(({ picked }) => picked >= 0), { range } = this.timelines[0];
    const layouts = this.timelines.map((timeline) => timeline.layout());
    return { times: [this.time.start, this.time.end], lighting: this.lighting ?? null, side, bar: this.timelines[side]?.picked ?? -1, range, layouts };
  }

  restore({ times, lighting, side, bar, range, layouts }) {
    this.timelines.forEach((timeline, index) => timeline.restoreLayout(layouts[index]));
    this.light(lighting);
    this.show(...times);
    this.pick(this.timelines[side], bar);
    if (range) this.measure(range);
    this.isStepping = false;
  }

  /** The first step of a search is an entry in the browser's history. */
  goToNext() {
    const timeline = this.litTimeline();
    if (!timeline) return;
    const step = () => this.goTo(timeline, timeline.bars.nextLit(timeline.picked));
    if (this.isStepping) step();
    else this.jump(step);
    this.isStepping = true;
  }

  goTo(timeline, bar) {
    const from = timeline.bars.start[bar], to = timeline.bars.end[bar], shown = this.time.end - this.time.start;
    const length = Math.max(1.2 * (to - from), Math.min(shown, 60 * (to - from) || shown));
    if (length !== shown || from < this.time.start || to > this.time.end) this.show((from + to - length) / 2, (from + to + length) / 2);
    timeline.reveal(bar);
    this.pick(timeline, bar);
    this.pointer = null;
    timeline.scrollWindowTo(bar, this.selection.offsetHeight);
  }

  hover(timeline, event) {
    const { bar, lane, value } = timeline.under(event), bars = timeline.bars;
    this.tip.hidden = Boolean(event.buttons) || (bar < 0 && value === undefined);
    if (this.tip.hidden) return;
    const lines = bar < 0 ? [lane.name, value.toLocaleString("en")] : [bars.labelOf(bar).name, bars.labelOf(bar).location, lasting(bars.end[bar] - bars.start[bar])];
    this.tip.textContent = [timeline.title, ...lines].filter(Boolean).join("\n");
    const left = clamped(event.clientX + 14, 0, innerWidth - this.tip.offsetWidth - 20);
    Object.assign(this.tip.style, { left: `${left}px`, top: `${event.clientY + 14}px` });
  }

  /** Each fact is a name, a text, and perhaps what a click on that does. */
  tell(facts) {
    const hadFocus = this.selection.contains(document.activeElement);
    this.selection.hidden = !facts.length;
    this.selection.replaceChildren(...facts.map(([name, textContent, action]) => {
      const fact = document.createElement("span"), value = Object.assign(document.createElement(action ? "a" : "b"), { textContent });
      if (action) Object.assign(value, { href: "#timeline", onclick: (event) => (event.preventDefault(), this.jump(action)) });
      fact.append(Object.assign(document.createElement("small"), { textContent: name }), value);
      return fact;
    }));
    if (hadFocus) (this.selection.querySelector("a") ?? this.main.cover).focus({ preventScroll: true });
    for (const timeline of this.timelines) timeline.redraw();
  }

  pick(timeline, bar) {
    for (const side of this.timelines) Object.assign(side, { picked: side === timeline ? bar : -1, range: null });
    if (bar < 0) return this.tell([]);
    const bars = timeline.bars, { name, location, callers } = bars.labelOf(bar), lane = bars.laneOf(bar), awaited = bar + bars.awaited[bar];
    const facts = [
      [`${lane.group} ${lane.name}`, name],
      [say("starts"), `${bars.start[bar].toFixed(3)} µs`],
      [say("lasts"), lasting(bars.end[bar] - bars.start[bar])],
    ];
    if (timeline.title) facts.unshift([say("profile"), timeline.title]);
    const hasSource = location && bars.hasSource;
    if (location) facts.push([say("line"), location, hasSource && (() => this.onLine(location, true))]);
    facts.push(...callers.map((caller) => [say("calledFrom"), caller, hasSource && (() => this.onLine(caller, true))]));
    facts.push(...(bars.details[bars.detail[bar]]?.facts ?? []));
    if (bars.offset[bar] >= 0) facts.push([say("offset"), `${bars.offset[bar].toLocaleString("en")} B`]);
    if (awaited !== bar) {
      const other = bars.labelOf(awaited);
      const what = other.location ? say("at", { what: other.name, location: other.location }) : other.name;
      const core = bars.laneOf(awaited).group, text = lane.pipe && core !== lane.group ? say("onCore", { what, core }) : what;
      facts.push([say(lane.pipe ? "waitedFor" : "launchedBy"), text, () => this.goTo(timeline, awaited)]);
    }
    const operator = bar + bars.operator[bar];
    if (operator !== bar) facts.push([say("operator"), bars.labelOf(operator).name, () => this.goTo(timeline, operator)]);
    if (hasSource) this.onLine(location, false);
    this.tell(facts);
  }

  measuring(timeline, down) {
    const begun = timeline.timeAt(down);
    const move = (event) => this.measure([begun, clamped(timeline.timeAt(event), this.time.start, this.time.end)].sort((a, b) => a - b));
    return { move, click: () => this.pick(null, -1) };
  }

  /** Only the part of the range that lies within the run counts. */
  measure(times) {
    const range = times.map((time) => clamped(time, ...this.extent));
    const facts = [[say("range"), lasting(range[1] - range[0])]];
    for (const timeline of this.timelines) {
      Object.assign(timeline, { range, picked: -1 });
      if (range[1] === range[0]) continue;
      const { title, bars } = timeline;
      const ratios = bars.pipeRatios(...range).map(([pipe, ratio]) => [`${title} ${pipe}`.trim(), ratio.toFixed(2)]);
      const scope = title ? say("ratiosOfSideAreOf", { side: title }) : say("ratiosAreOf");
      if (ratios.length) facts.push([scope, bars.cores()], ...ratios);
    }
    this.tell(facts);
  }
}
