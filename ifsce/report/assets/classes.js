// The classes and their areas, and the editor for a collection's palette.

const MOST_COLUMNS = 300;
const LONGEST_NAME = 200; // that a run takes

function showClasses(panel) {
  const rows = ROWS.filter((row) => AREA[row] > 0);
  if (!rows.length) return fill(panel, element("p.nothing", {}, "No image has a class."));
  const areas = areasCard(rows);
  fill(panel, COLLECTIVE ? [paletteCard(areas.redraw), areas] : [areas, countsCard()]);
}

function areasCard(rows) {
  const plot = element("div");
  const names = Object.keys(MEASURES).map((name) => option(name, MEASURES[name].title));
  const order = element("select", { onchange: redraw }, option("", "Path"), names);
  order.value = COLLECTIVE ? "" : "largest";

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

  redraw();
  const which = rows.length > MOST_COLUMNS ? `each of ${MOST_COLUMNS} evenly spaced images` : "each image";
  const caveat =
    " Each image has classes of its own, shown in their mean colours, so one image's class 1 need not be another's.";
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
  return Object.assign(card("Class areas", heading, plot), { redraw });
}

function countsCard() {
  const spread = (name) => {
    const bins = binned(MEASURES[name].values(), MEASURES[name].discrete);
    const pick = (bin) => {
      gallery.clear();
      gallery.sortBy(name);
      gallery.pick(bin, {});
      showPanel("images").focus();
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

function paletteCard(redraw) {
  const totals = DATA.palette.names.map(() => 0);
  LISTED.pixels.forEach((pixels, at) => (totals[LISTED.label[at] - 1] += pixels));
  const everything = totals.reduce((sum, pixels) => sum + pixels);
  const state = element("span.quiet", { role: "status" });
  const lines = palette.entries.map((_, position) => paletteLine(position, totals, everything, changed));

  function refresh() {
    lines.forEach((line) => line.refresh());
    const classes = count(new Set(palette.entries.map((entry) => entry.name)).size, "class", "classes");
    state.textContent = palette.isUnsaved() ? `${classes}, not saved yet` : classes;
  }

  function changed() {
    refresh();
    redraw();
    for (const choice of document.querySelectorAll("option[value^='area ']"))
      choice.text = MEASURES[choice.value].title = areaTitle(palette.nameOf(Number(choice.value.slice(5))));
    gallery.turn(gallery.page);
  }

  function save() {
    palette.save();
    refresh();
  }

  function undo() {
    palette.reset();
    changed();
  }

  refresh();
  const about = [
    "Classes with the same name are merged. Save the file, put it in the output folder in place of ",
    element("code", {}, "palette.json"),
    ", and repeat the run; or pass it with ",
    element("code", {}, "--palette"),
    ".",
  ];
  const heads = ["", "Name", "Merge", "All pixels", "Images by the class's area"].map((text) =>
    element("span", {}, text),
  );
  return card(
    "The collection's classes",
    element("p.quiet", {}, about),
    element("div.palette", {}, element("div.heads.quiet", {}, heads), lines),
    element(
      "p.row",
      {},
      element("button.primary", { onclick: save }, "Save palette.json"),
      element("button", { onclick: undo }, "Undo all"),
      state,
    ),
  );
}

function paletteLine(position, totals, everything, changed) {
  const label = palette.labels[position];
  const entry = () => palette.entries[position];
  const edit = (key, value) => {
    entry()[key] = value;
    changed();
  };
  const color = element("input", { type: "color", "aria-label": `Colour of class ${position + 1}` });
  const name = element("input", {
    type: "text",
    maxLength: LONGEST_NAME,
    "aria-label": `Name of class ${position + 1}`,
  });
  const merge = element("select", { "aria-label": `Merge class ${position + 1} with` });
  color.onchange = () => edit("color", color.value);
  name.onchange = rename;
  merge.onchange = () => (merge.value ? edit("name", palette.entries[merge.value].name) : separate());

  // The first entry of a merged class speaks for all of it.
  function rename() {
    const group = palette.entries.filter((other) => other === entry() || palette.leader(other) === entry());
    const others = palette.entries.filter((other) => !group.includes(other));
    const text = palette.spelled(name.value, others) || entry().name;
    for (const member of group) member.name = text;
    changed();
  }

  // An entry that had the name first keeps it.
  function separate() {
    const stays = isFirst && entry().name === DATA.palette.entries[position].name;
    palette.entries.forEach((other, at) => {
      if (stays ? at !== position && other.name === entry().name : at === position) other.name = unusedName(at);
    });
    changed();
  }

  // Entries that this run merged already have one label, and so one area.
  const isFirst = palette.labels.indexOf(label) === position;
  const area = MEASURES[`area ${label}`];
  const plot = isFirst
    ? histogram(binned(area.values(), false, [0, 1]), area, { color: "currentColor" })
    : element("span");
  const share = element("b", {}, isFirst ? percent(totals[label - 1] / everything) : "");

  function refresh() {
    const leader = palette.leader(entry());
    const names = palette.entries.map((other, at) => (at === position ? null : other.name));
    Object.assign(color, { value: leader.color, disabled: leader !== entry() });
    name.value = entry().name;
    fill(
      merge,
      option("", "Keep apart"),
      names.map((other, at) => other && names.indexOf(other) === at && option(at, `with ${other}`)),
    );
    merge.value = names.includes(entry().name) ? names.indexOf(entry().name) : "";
    plot.style.color = leader.color;
  }

  return Object.assign(element("div", {}, color, name, merge, share, plot), { refresh });
}

function unusedName(position) {
  let name = DATA.palette.entries[position].name;
  const isUsed = () => palette.entries.some((entry) => caseless(entry.name) === caseless(name));
  for (let number = position + 1; isUsed(); number++) name = `class ${number}`;
  return name;
}
