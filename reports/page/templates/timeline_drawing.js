// Turns the bars in view into a few thousand rectangles, however many there are.

const MERGED_PX = 2, CHARACTER_PX = 6.6, SHADES = 6, UNLIT = 0.13, PALEST = 0.4;
const PALE_GREEN = 0x9e; // a colour with more green than this takes dark text
const COUNTER_COLOUR = "#5f86b3";

const WIDE = /[\u3001-\u9fff\uff01-\uff60]/; // Chinese, whose characters take the room of two

/** The text, cut short to the room of so many narrow characters. */
function fitted(text, room) {
  let used = 0, kept = 0;
  for (let at = 0; at < text.length; at++) {
    used += WIDE.test(text[at]) ? 2 : 1;
    if (used > room) return `${text.slice(0, kept)}…`;
    if (used < room) kept = at + 1;
  }
  return text;
}

class Drawing {
  constructor(from, to, widthPx) {
    Object.assign(this, { from, to, pixel: (to - from) / widthPx });
    this.quads = { left: [], right: [], top: [], bottom: [], colour: [], alpha: [] };
    this.texts = { x: [], y: [], text: [], colour: [] };
  }

  /** One that goes on from the last, and looks the same, only lengthens that. */
  quad(left, right, top, bottom, colour, alpha, mayJoin = false) {
    const quads = this.quads, last = quads.left.length - 1;
    const alike = quads.top[last] === top && quads.colour[last] === colour && quads.alpha[last] === alpha;
    if (mayJoin && alike && left - quads.right[last] < this.pixel / 2) {
      quads.right[last] = right;
      return;
    }
    const row = { left: Math.max(left, this.from), right: Math.min(right, this.to), top, bottom, colour, alpha };
    for (const name in row) quads[name].push(row[name]);
  }

  lane(bars, lane, top, height) {
    const { start, end } = bars, pixel = this.pixel, isThin = height < 10;
    let bar = firstOver(end, this.from - pixel, lane.first, lane.after);
    while (bar < lane.after && start[bar] < this.to) {
      const label = bars.labelOf(bar), width = (end[bar] - start[bar]) / pixel;
      let after = bar + 1;
      if (width < MERGED_PX) after = Math.max(after, firstOver(end, start[bar] + 2 * MERGED_PX * pixel, bar, lane.after));
      const shown = bars.isFaded(bar, after) ? UNLIT : 1;
      if (after > bar + 1) {
        this.merged(bars, bar, after, top, height, shown);
      } else if (!label.waits) {
        const right = width > 2 * MERGED_PX ? end[bar] - pixel * 0.7 : Math.max(end[bar], start[bar] + pixel);
        this.quad(start[bar], right, top, top + height, label.colour, shown, width < MERGED_PX);
        if (!isThin && shown === 1) this.name(label, start[bar], end[bar], top + height / 2);
      } else if (!isThin) {
        this.quad(start[bar], end[bar], top + height / 2 - 1.5, top + height / 2 + 1.5, label.colour, shown);
      }
      bar = after;
    }
  }

  merged(bars, first, after, top, height, shown) {
    const left = bars.start[first], right = Math.max(bars.end[after - 1], left + this.pixel);
    const work = bars.worked[after] - bars.worked[first];
    const middle = Math.min(after, firstOver(bars.worked, bars.worked[first] + work / 2, first, after + 1)) - 1;
    const label = bars.labelOf(middle);
    if (label.waits) return;
    const busy = bars.lit && bars.hasLit(first, after) ? 1 : Math.max(1, Math.round((SHADES * work) / (right - left))) / SHADES;
    this.quad(left, right, top, top + height, label.colour, shown * Math.min(1, PALEST + (1 - PALEST) * busy), true);
  }

  name({ name: text, colour }, left, right, y) {
    const x = Math.max(left, this.from), room = Math.floor(((Math.min(right, this.to) - x) / this.pixel - 6) / CHARACTER_PX);
    if (room < 3) return;
    this.texts.x.push(x);
    this.texts.y.push(y);
    this.texts.colour.push(parseInt(colour.slice(3, 5), 16) > PALE_GREEN ? "#111" : "#fff");
    this.texts.text.push(fitted(text, room));
  }

  /** Each step shows the highest value within it. */
  counter({ times, values, most }, top, height) {
    const step = MERGED_PX * this.pixel;
    for (let time = this.from; time < this.to; time += step) {
      const after = firstOver(times, time + step, 0, times.length);
      let value = 0;
      for (let at = Math.max(0, firstOver(times, time, 0, after) - 1); at < after; at++) value = Math.max(value, values[at]);
      if (value > 0) this.quad(time, time + step, top + height * (1 - value / most), top + height, COUNTER_COLOUR, 0.8, true);
    }
  }
}
