// The classes and their areas.

const MOST_COLUMNS = 300;

function showClasses(panel) {
  const rows = ROWS.filter((row) => AREA[row] > 0);
  if (!rows.length && !COLLECTIVE) return fill(panel, element("p.nothing", {}, "No image has a class."));
  fill(panel, COLLECTIVE ? [paletteCard(), areasCard(rows)] : [areasCard(rows), countsCard()]);
}

function areasCard(rows) {
  const [plot, legend] = [element("div"), element("p.legend")];
  const order = element("select", { onchange: redraw }, measureOptions());
  order.value = COLLECTIVE ? "" : "largest";
  let drawn;

  // A new name leaves the columns in place, or the click that ends the typing would be lost.
  function refresh() {
    const [chosen, labels] = [order.value, DATA.palette?.names.map((_, at) => at + 1) ?? []];
    const options = measureOptions();
    if (options.length !== order.length) fill(order, options).value = chosen in MEASURES ? chosen : "";
    options.forEach(({ text }, at) => (order[at].text = text));
    const key = (label) => element("span", {}, swatch(shownColor(label)), className(label));
    fill(legend, labels.filter((label) => palette.groupOf(label) === label).map(key));
    const look = String([
      colors.distinct,
      labels.map((label) => [palette.groupOf(label), shownColor(label)]),
    ]);
    if (look !== drawn) redraw();
    drawn = look;
  }

  function redraw() {
    const all = ordered(order.value, false).filter((row) => AREA[row] > 0);
    const size = Math.min(all.length, MOST_COLUMNS);
    const some = Uint32Array.from(
      { length: size },
      (_, at) => all[Math.round((at * (all.length - 1)) / (size - 1 || 1))],
    );
    fill(
      plot,
      areaColumns(some, (row) => viewer.open(some, some.indexOf(row))),
    );
  }

  refresh();
  for (const name of ["edited", "recolored"]) addEventListener(name, refresh);
  const which = rows.length > MOST_COLUMNS ? `each of ${MOST_COLUMNS} evenly spaced images` : "each image";
  const caveat = " Each image has classes of its own, so one image's class 1 need not be another's.";
  const advice = [" For classes that compare, run with ", element("code", {}, "--classes collection"), "."];
  const gap = ` A gap is the classes beyond an image's ${DATA.classes.most} largest.`;
  const about = [
    `A column for ${which}; click one to open it.`,
    rows.some((row) => LABELS[row] > DATA.classes.most) && gap,
    !COLLECTIVE && caveat,
    !COLLECTIVE && DATA.summary.settings.method === "ifsce" && advice, // the others refuse it
  ];
  const heading = element(
    "div.tools",
    {},
    element("p.quiet", {}, about),
    element("label", {}, "Order ", order),
  );
  return card("Class areas", heading, plot, legend);
}

function countsCard() {
  const spread = (name) => {
    const bins = binned(MEASURES[name].values(), MEASURES[name].discrete);
    const pick = (bin) => {
      gallery.clear();
      gallery.sortBy(name);
      gallery.pick(bin, {});
      address.visit("images").focus();
    };
    return histogram(bins, MEASURES[name], { pick });
  };
  const about =
    "Images by their number of classes, and by the area of their largest. Click a bar to see them.";
  return card(
    "Across the images",
    element("p.quiet", {}, about),
    element("div.twin", {}, spread("k"), spread("largest")),
  );
}
