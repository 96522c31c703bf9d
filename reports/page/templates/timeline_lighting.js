// Which bars a search, a button or a link lights. Each kind makes a test of a bar from its target.

const LIGHTINGS = {
  flag: (flag, bars) => (bar) => bars.flags[bar] & flag,

  search(text, bars) {
    const wanted = text.trim().toLowerCase();
    const passes = bars.labels.map(({ name, location }) => `${name}\n${location}`.toLowerCase().includes(wanted));
    return (bar) => passes[bars.label[bar]];
  },

  /** Its instructions, those of the functions that it calls, or those on the buffer that it declares. */
  line(line, bars) {
    const onLine = bars.labels.map(({ location, callers }) => location === line || callers.includes(line));
    const onBuffer = bars.details.map(({ bufferLines }) => bufferLines.includes(line));
    return (bar) => bars.hasSource && (onLine[bars.label[bar]] || onBuffer[bars.detail[bar]]);
  },

  // `Cell` in sections/section.py has the form of these targets. Of two profiles, only one may have a timeline.
  kernels(target, bars) {
    const numbers = new Set((target.split(";")[bars.side] ?? "").split(",").filter(Boolean).map(Number));
    return (bar) => numbers.has(bars.kernel[bar]);
  },

  operator(target, bars) {
    const [, kernel, name] = target.match(/^(\d+) (.*)$/s);
    return (bar) => bars.kernel[bar] === Number(kernel) && bars.labelOf(bars.launcherOf(bar)).name === name;
  },
};
