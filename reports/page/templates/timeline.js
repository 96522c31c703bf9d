// One profile's rows: which are folded, which are in view, and what lies under the pointer.

const LANE_PX = 17, GROUP_PX = 22, COUNTER_PX = 34, MOST_FOLDED = 7, OPEN_LANES = 14;

function clamped(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

class Timeline {
  constructor(bars, index, title, models, mostPx) {
    const model = (name) => models.get_model_by_name(name);
    Object.assign(this, { bars, title, mostPx, time: model("time"), plot: model(`lanes${index}`), picked: -1 });
    [this.quads, this.texts] = [model(`lanes${index} bars`), model(`texts${index}`)];
    [this.overview, this.overviewQuads] = [model(`overview${index}`), model(`overview${index} bars`)];
    this.names = document.getElementById(`names${index}`);
    this.cover = document.getElementById(`lanes${index}`).nextElementSibling;
    this.overviewCover = document.getElementById(`overview${index}`).nextElementSibling;
    const tasks = bars.lanes.filter((lane) => lane.kind === "stream" || lane.kind === "task");
    const lanes = [...tasks, ...bars.counters, ...bars.lanes.filter((lane) => !tasks.includes(lane))];
    let open = 0;
    this.groups = [...Map.groupBy(lanes, (lane) => lane.group)].map(([name, lanes]) => {
      const isOpen = open + lanes.length <= OPEN_LANES || lanes.some((lane) => lane.kind === "stream");
      open += isOpen ? lanes.length : 0;
      return { name, lanes, isOpen };
    });
    this.names.addEventListener("scroll", () => this.redraw());
    this.layOut();
  }

  /** A folded group shows its lanes as stripes within its own row. */
  layOut() {
    const elements = [];
    let top = 0, focused = null;
    const add = (tag, text, height) => {
      elements.push(Object.assign(document.createElement(tag), { textContent: text, title: text }));
      elements.at(-1).style.height = `${height}px`;
      top += height;
      return elements.at(-1);
    };
    this.rows = [];
    for (const group of this.groups) {
      const stripes = group.isOpen ? [] : group.lanes.slice(0, MOST_FOLDED);
      const stripePx = Math.min(9, (GROUP_PX - 4) / stripes.length);
      stripes.forEach((lane, at) => this.rows.push({ lane, top: top + 2 + at * stripePx, height: stripePx }));
      const button = add("button", group.name, group.isOpen ? LANE_PX : GROUP_PX);
      button.ariaExpanded = group.isOpen;
      button.onclick = () => this.fold([group], group.isOpen);
      if (group.button && group.button === document.activeElement) focused = button;
      group.button = button;
      for (const lane of group.isOpen ? group.lanes : []) {
        const height = lane.values ? COUNTER_PX : LANE_PX;
        this.rows.push({ lane, top: top + 1, height: height - 2 });
        add("span", lane.values ? `${lane.name}\n${say("scale", { most: lane.most.toLocaleString("en", { maximumSignificantDigits: 3 }) })}` : lane.name, height);
      }
    }
    const scrolled = this.names.scrollTop;
    this.plot.height = Math.min(top, this.mostPx);
    this.names.style.height = `${this.plot.height}px`;
    this.names.replaceChildren(...elements);
    this.names.scrollTop = scrolled;
    focused?.focus({ preventScroll: true });
    this.redraw();
  }

  fold(groups, folded) {
    for (const group of groups) group.isOpen = !folded;
    this.layOut();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const top = this.names.scrollTop, bottom = top + this.plot.height;
    const drawing = new Drawing(this.time.start, this.time.end, this.cover.clientWidth || 1);
    for (const row of this.rows.filter((row) => row.top + row.height > top && row.top < bottom)) {
      if (row.lane.values) drawing.counter(row.lane, row.top, row.height);
      else drawing.lane(this.bars, row.lane, row.top, row.height);
    }
    this.plot.y_range.setv({ start: bottom, end: top });
    this.quads.data = drawing.quads;
    this.texts.data = drawing.texts;
    this.placeMarkers(top);
  }

  /** How busy all lanes are together, over the whole time. */
  drawOverview(from, to) {
    const steps = 400, step = (to - from) / steps, drawing = new Drawing(from, to, steps), height = this.overview.height;
    const pipes = this.bars.lanes.filter((lane) => lane.pipe), streams = this.bars.lanes.filter((lane) => lane.kind === "stream");
    const lanes = [pipes, streams, this.bars.lanes].find((candidates) => candidates.length);
    const busy = Array.from({ length: steps }, (_, at) =>
      lanes.reduce((sum, lane) => sum + this.bars.workWithin(lane, from + at * step, from + (at + 1) * step), 0));
    const most = Math.max(...busy) || 1;
    busy.forEach((work, at) => drawing.quad(from + at * step, from + (at + 1) * step, height - (height - 3) * work / most, height, "#7c8796", 0.55, true));
    this.overview.x_range.setv({ start: from, end: to });
    this.overviewQuads.data = drawing.quads;
  }

  placeMarkers(scrolled) {
    const place = (element, from, to, { start, end }) => {
      const [left, right] = [from, to].map((time) => Math.min(101, Math.max(-1, (100 * (time - start)) / (end - start))));
      Object.assign(element.style, { left: `${left}%`, width: `${right - left}%` });
    };
    place(this.overviewCover.firstElementChild, this.time.start, this.time.end, this.overview.x_range);
    const [range, picked] = this.cover.children, row = this.picked >= 0 && this.rowOf(this.picked);
    range.hidden = !this.range;
    picked.hidden = !row;
    if (this.range) place(range, ...this.range, this.time);
    if (row) {
      place(picked, this.bars.start[this.picked], this.bars.end[this.picked], this.time);
      Object.assign(picked.style, { top: `${row.top - scrolled}px`, height: `${row.height}px` });
    }
  }

  rowOf(bar) {
    const lane = this.bars.laneOf(bar);
    return this.rows.find((row) => row.lane === lane);
  }

  /** Unfolds the bar's group, and scrolls to its lane. */
  reveal(bar) {
    const lane = this.bars.laneOf(bar);
    this.fold(this.groups.filter((group) => group.lanes.includes(lane)), false);
    const { top, height } = this.rowOf(bar), scrolled = this.names.scrollTop;
    if (top < scrolled || top + height > scrolled + this.plot.height) this.names.scrollTop = top - this.plot.height / 2;
  }

  /** Scrolls the window to the bar's lane, clear of the menu above and of `coveredPx` below. */
  scrollWindowTo(bar, coveredPx) {
    const { top, height } = this.rowOf(bar), y = this.names.getBoundingClientRect().top + top - this.names.scrollTop;
    const highest = Math.max(0, document.querySelector("nav").getBoundingClientRect().bottom) + LANE_PX;
    scrollBy(0, y - clamped(y, highest, innerHeight - coveredPx - height - LANE_PX));
  }

  layout() {
    return { open: this.groups.map((group) => group.isOpen), scrolled: this.names.scrollTop };
  }

  restoreLayout({ open, scrolled }) {
    this.groups.forEach((group, index) => (group.isOpen = open[index]));
    this.layOut();
    this.names.scrollTop = scrolled;
  }

  timeAt(event) {
    const box = this.cover.getBoundingClientRect();
    return this.time.start + ((event.clientX - box.left) / box.width) * (this.time.end - this.time.start);
  }

  under(event) {
    const y = event.clientY - this.cover.getBoundingClientRect().top + this.names.scrollTop, time = this.timeAt(event);
    const lane = this.rows.find((row) => row.top <= y && y <= row.top + row.height)?.lane;
    if (lane?.values) return { bar: -1, lane, value: lane.values[firstOver(lane.times, time, 0, lane.times.length) - 1] };
    const slack = (2 * (this.time.end - this.time.start)) / this.cover.clientWidth;
    return { bar: lane ? this.bars.at(lane, time, slack) : -1, lane };
  }
}
