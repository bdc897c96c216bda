// Plots, as plain elements, so that they follow the theme and take the keyboard.

const BINS = 40;
const NAMED_COLUMNS = 60;

/** Even bins over the values, or one for each whole number if that makes few. Null if there are no values. */
function binned(values, discrete, [low, high] = [Infinity, -Infinity]) {
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low > high) return null;
  const width = discrete ? Math.ceil((high - low + 1) / BINS) : (high - low) / BINS;
  const counts = new Uint32Array(discrete ? Math.floor((high - low) / width) + 1 : width ? BINS : 1);
  const binOf = (value) => Math.min(Math.floor((value - low) / (width || 1)), counts.length - 1);
  for (const value of values) if (Number.isFinite(value)) counts[binOf(value)]++;
  const range = (bin) => [low + bin * width, Math.min(high, low + (bin + 1) * width - discrete)];
  return { low, high, counts, binOf, range };
}

function rangeText([from, to], format) {
  return from === to ? format(from) : `${format(from)} to ${format(to)}`;
}

/** With `pick`, each bar that has images is a button. The rarest bar stays visible, since it matters most. */
function histogram(bins, { title, format }, { color, pick } = {}) {
  const most = Math.max(...bins.counts);
  const bars = Array.from(bins.counts, (number, bin) => {
    const text = `${title} ${rangeText(bins.range(bin), format)}: ${count(number, "image")}`;
    const height = number ? `max(3px, ${(100 * number) / most}%)` : 0;
    const bar = element("span", { style: { height, background: color ?? "" } });
    if (!(pick && number)) return element("span.bin", { title: text }, bar);
    return element("button.bin", { title: text, tabIndex: -1, onclick: (event) => pick(bin, event) }, bar);
  });
  // One stop for the Tab key; the arrows move within.
  const buttons = bars.filter((bar) => bar.onclick);
  if (buttons.length) buttons[0].tabIndex = 0;
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
    if (step) event.stopPropagation();
  };
  const texts = [format(bins.low), pick ? title : "", format(bins.high)];
  const alike = ["", `${title}: always ${texts[0]}`, ""];
  const ends = (bins.low === bins.high ? alike : texts).map((text) => element("span", {}, text));
  return element(
    "figure.histogram",
    {},
    element("div.bins", { onkeydown }, bars),
    element("figcaption", {}, ends),
  );
}

/** An image's classes as lengths. What is missing from the end is classes too small to be listed. */
function areaBar(row, side = "width") {
  const part = ({ share, label, own }) =>
    element("span", { style: { [side]: `${100 * share}%`, background: shownColor(label, own) } });
  return element("span.areas", {}, editedClassesOf(row).map(part));
}

/** A column of class areas for each row. Pointing at one names it, and few enough are all named. */
function areaColumns(rows, open) {
  const pointed = element("p.pointed.quiet", {}, "Point at a column for its image and areas.");
  const name = (row) => () => {
    const areas = editedClassesOf(row).map(({ label, share }) => `${className(label)} ${percent(share)}`);
    fill(pointed, element("b", {}, PATHS[row]), `: ${areas.join(" · ")}`);
  };
  const stack = (row) =>
    Object.assign(areaBar(row, "height"), { onpointerenter: name(row), onclick: () => open(row) });
  const axis = element(
    "div.axis",
    {},
    ["100%", "50%", "0%"].map((text) => element("span", {}, text)),
  );
  const label = "The area of each class in each image";
  const stacks = element("div.stacks", { role: "img", "aria-label": label }, Array.from(rows, stack));
  stacks.classList.toggle("few", rows.length <= NAMED_COLUMNS);
  const every = Math.ceil(rows.length / NAMED_COLUMNS);
  const tick = (row, at) =>
    element("span", {}, at % every === 0 && element("bdi", {}, PATHS[row].slice(-22)));
  const ticks = element("div.ticks", {}, Array.from(rows, tick));
  return [pointed, element("div.columns", {}, axis, stacks, ticks)];
}
