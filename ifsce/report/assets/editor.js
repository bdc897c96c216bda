// The editor of a collection's classes. It changes its controls in place: to replace one would lose a click.

const LONGEST_NAME = 200; // that a run takes

function paletteCard() {
  const state = element("span.quiet", { role: "status" });
  const lines = palette.entries.map((_, position) => paletteLine(position));

  function refresh() {
    const totals = DATA.palette.names.map(() => 0);
    LISTED.pixels.forEach((pixels, at) => {
      const group = palette.groupOf(LISTED.label[at]);
      if (group) totals[group - 1] += pixels;
    });
    lines.forEach((line) => line.refresh(totals));
    const classes = count(new Set(palette.entries.map((entry) => entry.name)).size, "class", "classes");
    const saved = LIVE && palette.isEdited() ? ", saved in palette.json" : "";
    state.textContent = classes + (palette.isUnsaved() ? ", not saved yet" : saved);
  }

  function save() {
    palette.download();
    palette.remember();
    refresh();
  }

  const undo = editing(() => (palette.entries = editable(DATA.palette.entries)));
  refresh();
  for (const name of ["edited", "recolored", "saved"]) addEventListener(name, refresh);
  const heads = ["", "Samples", "Name", "Mask", "Merge", "", "All pixels", "Images by the class's area"];
  const advice = [
    "To apply your edits, save the file, put it in ",
    element("b", {}, wrapping(DATA.out)),
    " in place of palette.json, and run this command.",
  ];
  return card(
    "The collection's classes",
    element(
      "p.quiet",
      {},
      "Classes with the same name are merged. An ignored class is left out of the masks and of every share.",
    ),
    element(
      "div.palette",
      {},
      element(
        "div.heads.quiet",
        {},
        heads.map((text) => element("span", {}, text)),
      ),
      lines,
    ),
    element(
      "p.row",
      {},
      LIVE
        ? element("button.primary", { onclick: () => applying.offer() }, "Apply to all images…")
        : element("button.primary", { onclick: save }, "Save palette.json"),
      element("button", { onclick: undo }, "Undo all"),
      state,
    ),
    !LIVE && [element("p.quiet", {}, advice), copyable(DATA.palette.command)],
  );
}

/** A handler that makes an edit, keeps it and shows it. */
const editing = (edit) => () => {
  edit();
  palette.remember();
  palette.changed();
  if (LIVE) live.savePalette();
};

function paletteLine(position) {
  const [label, number] = [palette.labels[position], position + 1];
  const entry = () => palette.entries[position];
  const color = element("input", { type: "color", "aria-label": `Colour of class ${number}` });
  const name = element("input", {
    type: "text",
    maxLength: LONGEST_NAME,
    "aria-label": `Name of class ${number}`,
  });
  const choices = palette.entries.map((_, at) => option(at, ""));
  const merge = element(
    "select",
    { "aria-label": `Merge class ${number} with` },
    option("", "Keep apart"),
    choices,
  );
  const ignore = element("input", { type: "checkbox", "aria-label": `Ignore class ${number}` });
  const [key, share, plot] = [swatch(""), element("b"), element("div")];
  name.oninput = () => palette.remember({ position, text: name.value });
  name.onchange = editing(() => {
    palette.rename(entry(), name.value);
    name.value = entry().name;
  });
  color.onchange = editing(() => {
    entry().color = color.value;
    colors.choose(false);
  });
  merge.onchange = editing(() =>
    merge.value ? palette.merge(entry(), palette.entries[merge.value]) : palette.part(entry()),
  );
  ignore.onchange = editing(() =>
    palette.group(entry()).forEach((member) => (member.ignore = ignore.checked)),
  );

  // Entries that this run merged already have one label, and so one area.
  const isFirst = palette.labels.indexOf(label) === position;
  const samples = element("span.patches");
  if (isFirst) showSamples(samples, label);
  const { note } = DATA.palette.entries[position];
  const line = element(
    "div",
    {},
    [key, samples, name, color, merge, element("label", {}, ignore, "Ignore"), share, plot],
    typeof note === "string" && element("p.note.remark", {}, note),
  );
  let shownName;

  function refresh(totals) {
    const leader = palette.leader(entry());
    const names = palette.entries.map((other, at) => (at === position ? null : other.name));
    Object.assign(color, { value: leader.color, disabled: leader !== entry() });
    if (shownName !== entry().name) name.value = shownName = entry().name; // or else it may be being typed in
    choices.forEach((choice, at) =>
      Object.assign(choice, {
        text: `with ${names[at] ?? "itself"}`,
        hidden: !names[at] || names.indexOf(names[at]) !== at,
      }),
    );
    merge.value = names.includes(entry().name) ? names.indexOf(entry().name) : "";
    ignore.checked = line.classList.toggle("ignored", leader.ignore);
    key.style.background = shownColor(label) ?? "var(--checks)";
    const area = isFirst && MEASURES[`area ${label}`];
    share.textContent = area
      ? percent(totals[label - 1] / (totals.reduce((sum, each) => sum + each) || 1))
      : "";
    fill(plot, area && histogram(binned(area.values(), false, [0, 1]), area, { color: shownColor(label) }));
  }

  return Object.assign(line, { refresh });
}
