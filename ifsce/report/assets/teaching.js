// The panel for painting examples, and the classes that the server learns from them as they are made.

const teaching = {
  isOn: false,
  label: 1, // of the class that the brush paints
  names: [],
  state: { names: [], colors: [], pixels: [], images: [] }, // as review/teaching.py describes it
  tiles: new Tiles("taught"),

  hasStrokes: () => teaching.state.images.length > 0,
  colorOf: (label, distinct = colors.distinct) =>
    (!distinct && teaching.state.colors[label - 1]) || vividColor(label),

  start() {
    byId("teach").hidden = false;
    byId("teach").onclick = () => teaching.toggle(!teaching.isOn);
    byId("undo").onclick = teaching.undo;
    byId("apply-strokes").onclick = () => applying.offer();
    byId("suggest").onclick = teaching.suggest;
    byId("seed").onclick = () => teaching.change("seed", { row: viewer.row, center: stage.center });
    byId("add-class").onclick = async () => {
      await teaching.change("add");
      teaching.choose(teaching.names.length);
      byId("taught-classes").lastChild.querySelector("[type=text]").select();
    };
    addEventListener("recolored", () => teaching.names.length && teaching.describe());
    addEventListener("opened", () => {
      teaching.tiles.focus = null;
      if (teaching.names.length) teaching.describe();
    });
  },

  toggle(isOn) {
    if (isOn === teaching.isOn) return;
    teaching.isOn = byId("details").hidden = isOn;
    byId("teaching").hidden = !isOn;
    byId("teach").setAttribute("aria-pressed", isOn);
    brush.hold(false);
    if (isOn) teaching.change();
    if (isOn) live.track(() => live.ask("warm").catch(banner.fail));
    viewer.show(["borders", "confidence"].includes(viewer.layer) ? viewer.layer : "overlay", null);
  },

  /** Ask for a change to the examples. The server saves it before it answers. */
  change: (edit, details) =>
    live.inTurn(async () => {
      teaching.state = await live.ask("examples", {}, { edit, ...details });
      teaching.tiles.version = teaching.state.version;
      teaching.describe();
      viewer.paint();
    }),

  /** What is undone on another image is shown. */
  undo: () =>
    teaching.change("undo").then(() => {
      const { undone } = teaching.state;
      if (undone != null && undone !== viewer.row) teaching.visit(undone);
    }),

  suggest: () =>
    live.inTurn(async () => {
      byId("teaching-state").textContent = "Trying the strokes on other images…";
      const row = await live.ask("suggestion", { row: viewer.row }).finally(teaching.describe);
      await teaching.visit(row);
    }),

  visit(row) {
    if (!viewer.rows.includes(row)) Object.assign(viewer, { rows: gallery.sorted, closed: null });
    stage.zoom = null;
    return viewer.go(viewer.rows.indexOf(row));
  },

  choose(label) {
    if (!teaching.names.length) return;
    teaching.label = clamp(label, 1, teaching.names.length);
    byId("taught-classes").children[teaching.label - 1].firstChild.checked = true;
  },

  /** The photograph, with the strokes and what they teach in place of the run's own layers. */
  sheets(shown, frame) {
    const photos = shown.map(({ left, top, step, photo }) => ({ left, top, step, photo }));
    const step = live.stepFor(frame);
    if (!teaching.names.length) return photos;
    byId("teaching-state").textContent = teaching.advice(step);
    return [...photos, ...teaching.tiles.sheets(viewer.pictures.row, step, frame)];
  },

  advice(step) {
    const { pixels, coarsest } = teaching.state;
    const lacking = teaching.names.filter((_, at) => !pixels[at]);
    if (pixels.filter(Boolean).length < 2)
      return "Mark two classes, and the result appears. Strokes are saved as you make them.";
    if (step > coarsest && LIVE.tiled.includes(viewer.row)) return "Zoom in to see the result.";
    if (lacking.length) return `Still to mark, or to remove: ${lacking.join(", ")}.`;
    return "Paint where the result is wrong. Then check it on other images.";
  },

  /** The lines stay in place, so that no click or typing is lost. */
  describe() {
    const { names, pixels, images, undoable } = teaching.state;
    const list = byId("taught-classes");
    while (list.children.length > names.length) list.lastChild.remove();
    while (list.children.length < names.length) list.append(taughtLine(list.children.length + 1));
    names.forEach((name, at) => {
      const [pick, field, marked, remove] = list.children[at].children;
      pick.style.background = teaching.colorOf(at + 1);
      if (field !== document.activeElement) field.value = name;
      marked.textContent = pixels[at]
        ? `${pixels[at].toLocaleString("en", { notation: "compact" })} px`
        : "no stroke";
      remove.disabled = names.length <= 2;
    });
    teaching.names = names;
    teaching.choose(teaching.label);
    byId("undo").disabled = !undoable;
    byId("suggest").disabled = pixels.filter(Boolean).length < 2 || ROWS.length < 2;
    byId("apply-strokes").disabled = pixels.filter(Boolean).length < 2;
    byId("seed").hidden = LIVE.taught || LABELS[viewer.row] > DATA.distinct.length || images.length > 0;
    const link = (row) => element("button.plain", { onclick: () => teaching.visit(row) }, PATHS[row]);
    fill(
      byId("marked-images"),
      images.length > 0 && [
        element("h3", {}, `Strokes on ${count(images.length, "image")}`),
        images.map(link),
      ],
    );
  },

  /** Whether the key was for painting. */
  press(key, shifted) {
    const take = (tool) => () => {
      teaching.toggle(true);
      brush.take(tool);
    };
    const painting = {
      e: take("eraser"),
      h: take("hand"),
      n: () => byId("suggest").click(),
      " ": () => brush.hold(true),
      "[": () => byId("brush-size").stepDown(2),
      "]": () => byId("brush-size").stepUp(2),
      ArrowUp: !shifted && (() => teaching.choose(teaching.label - 1)),
      ArrowDown: !shifted && (() => teaching.choose(teaching.label + 1)),
      Escape: () => teaching.toggle(false),
    };
    // The space bar still presses a button that was reached by keyboard.
    if (key === " " && document.activeElement.matches("button") && !stage.node.matches(":hover"))
      return false;
    const action = key === "b" ? take("brush") : teaching.isOn && painting[key];
    if (action) action();
    return Boolean(action);
  },
};

function taughtLine(label) {
  const pick = element("input", { type: "radio", name: "taught", "aria-label": `Paint class ${label}` });
  const name = element("input", {
    type: "text",
    maxLength: LONGEST_NAME,
    "aria-label": `Name of painted class ${label}`,
  });
  const remove = element(
    "button.small.plain",
    { title: "Remove this class and its strokes", "aria-label": `Remove class ${label}` },
    "×",
  );
  name.onchange = () => teaching.change("rename", { label, name: palette.spelled(name.value, []) });
  name.addEventListener("keydown", ({ key }) => key === "Enter" && viewer.dialog.focus());
  remove.onclick = () => teaching.change("remove", { label });
  const onclick = ({ target }) => {
    if (target === remove) return;
    teaching.choose(label);
    brush.take("brush");
  };
  return element("div.taught", { onclick }, pick, name, element("span.note"), remove);
}
