// One image, large, with its layers.

const PAN = 120; // CSS pixels for a key

const viewer = {
  dialog: byId("viewer"),
  rows: [], // those that the arrows go through
  place: 0,
  pictures: null,
  files: null, // the sheet of the original and the mask, which are finer than a large image's pictures
  sheets: [], // as last drawn
  layer: "overlay",
  zones: true,
  objects: true,
  showsMembers: false,
  member: null, // shown in place of the final classes
  lit: 0, // the label that is shown alone
  closed: null,

  get row() {
    return viewer.rows[viewer.place];
  },

  start() {
    for (const button of byId("layers").children) button.onclick = () => viewer.show(button.value);
    byId("opacity").oninput = viewer.paint;
    byId("previous").onclick = () => viewer.go(viewer.place - 1);
    byId("next").onclick = () => viewer.go(viewer.place + 1);
    byId("mark").onclick = () => marks.toggle(viewer.row);
    byId("close").onclick = viewer.close;
    viewer.dialog.oncancel = (event) => (event.preventDefault(), viewer.close());
    stage.node.addEventListener("pointermove", viewer.point);
    stage.node.onpointerleave = () => fill(byId("readout"));
    addEventListener("marked", () => byId("mark").setAttribute("aria-pressed", marks.rows.has(viewer.row)));
    addEventListener("looked", viewer.repaint);
    addEventListener("recolored", viewer.refresh);
  },

  /** `closed(place)` learns where the user got to. */
  open(rows, place, closed) {
    address.save();
    Object.assign(viewer, { rows, place, closed, pictures: null });
    stage.canvas.hidden = true;
    viewer.dialog.showModal();
    viewer.dialog.focus();
    stage.hold(viewer.row);
    stage.zoom = null;
    address.save({ anew: true });
    return viewer.go(place);
  },

  /** The dialog's own event comes a frame late, and would take the focus from wherever the next key put it. */
  close() {
    address.save();
    viewer.dialog.close();
    teaching.toggle(false);
    address.save({ anew: true });
    viewer.closed?.(viewer.place);
  },

  async go(place) {
    if (!(place in viewer.rows)) return;
    viewer.place = place;
    const row = viewer.row;
    viewer.dialog.ariaBusy = true;
    const pictures = await loadPictures(row, "view");
    if (row !== viewer.row) return;
    Object.assign(viewer, { pictures, files: pictures.labels ? null : pictures, member: null, lit: 0 });
    stage.hold(row);
    pictures.members.forEach((member) => Object.assign(member, compared(member.labels, pictures.sample)));
    byId("view-name").textContent = stage.canvas.ariaLabel = PATHS[row];
    byId("view-place").textContent = `${whole(place + 1)} of ${whole(viewer.rows.length)}`;
    byId("mark").setAttribute("aria-pressed", marks.rows.has(row));
    byId("previous").ariaDisabled = place === 0;
    byId("next").ariaDisabled = place === viewer.rows.length - 1;
    for (const button of byId("layers").children) {
      const needs = { photo: "photo", confidence: "confidence", truth: "truth", errors: "truth" }[
        button.value
      ];
      Object.assign(button, {
        disabled: needs && !pictures[needs],
        hidden: needs === "truth" && !MEASURES.miou,
      });
    }
    fill(byId("readout"));
    announce("opened");
    viewer.refresh();
    announce("moved");
    if (!viewer.files && !LIVE) {
      const files = await loadFiles(row);
      if (pictures !== viewer.pictures || row !== viewer.row) return;
      viewer.files = files;
      viewer.refresh();
    }
    viewer.dialog.ariaBusy = false;
  },

  refresh() {
    if (viewer.pictures) showDetails(viewer.pictures);
    viewer.paint();
  },

  show(layer, member = viewer.member) {
    Object.assign(viewer, { layer, member: ["overlay", "borders"].includes(layer) ? member : null, lit: 0 });
    viewer.paint();
    announce("moved");
  },

  showMember(member) {
    viewer.show(viewer.layer === "borders" ? "borders" : "overlay", member ?? null);
  },

  /** A member's class takes the colour of the final class that it matches, or else a spare one. */
  memberMask({ labels, matches }, distinct = colors.distinct) {
    const { row, colors: own } = viewer.pictures;
    return painted(labels, (label) =>
      matches.has(label)
        ? shownColor(matches.get(label), own[matches.get(label) - 1], distinct)
        : vividColor(LABELS[row] + label),
    );
  },

  /** Those that show the most of what is on the stage. */
  sheetsFor(frame) {
    const { pictures, files } = viewer;
    if (teaching.isOn) return teaching.sheets(live.sheets(pictures, frame), frame);
    if (LIVE) return live.sheets(pictures, frame);
    if (!files || files === pictures || pictures.step === 1 || frame.zoom * pictures.step <= 1)
      return [pictures];
    // A mask of more classes than the page lists could not take the page's colours.
    return [
      pictures,
      LABELS[pictures.row] <= DATA.classes.most ? files : Object.assign(files, { mask: null }),
    ];
  },

  repaint: perFrame(() => viewer.paint()),

  paint() {
    const { pictures, member, lit } = viewer;
    if (!pictures || !viewer.dialog.open) return;
    const layer = byId("layers").querySelector(`[value=${viewer.layer}]`).disabled ? "overlay" : viewer.layer;
    const alpha = pictures.photo ? byId("opacity").valueAsNumber / 100 : 1;
    const [{ canvas }, frame] = [stage, stage.frame()];
    const view = new View(canvas, pictures, (viewer.sheets = viewer.sheetsFor(frame)), frame);
    const classes = (distinct) => {
      if (!member) return view.classes(distinct);
      const sheet = { ...pictures, step: WIDTH[pictures.row] / member.labels.width, painted: null };
      return new View(canvas, pictures, [sheet], frame).layer("labels", "", () =>
        viewer.memberMask(member, distinct),
      );
    };
    const isLit = (label) => (COLLECTIVE ? palette.groupOf(label) : label) === lit;
    const draw = {
      photo() {},
      overlay: () => cover(canvas, classes(), { alpha }),
      borders: () => outline(canvas, classes(true), BORDER, alpha),
      confidence: () => cover(canvas, view.confidence()),
      truth: () => cover(canvas, view.truth(), { alpha }),
      errors: () => cover(canvas, view.errors(), { alpha }),
    };
    canvas.hidden = false;
    view.photo();
    if (!lit) draw[layer]();
    else {
      const others = view.colored("labels", LABELS[pictures.row], (label) =>
        isLit(label) ? null : "#111111",
      );
      cover(canvas, others, { alpha: 0.85 });
    }
    if (viewer.objects && layer !== "photo") view.objects();
    if (viewer.zones) view.zones(true);
    if (teaching.isOn) brush.draw(view, layer !== "photo");
    byId("opacity").disabled = ["photo", "confidence"].includes(layer) || !pictures.photo;
    for (const button of byId("layers").children) button.setAttribute("aria-pressed", button.value === layer);
    byId("details")
      .querySelectorAll(".member")
      .forEach((button, position) =>
        button.setAttribute("aria-pressed", pictures.members[position] === member),
      );
    const scale = element("span.scale", { style: { background: `linear-gradient(to right, ${DOUBT})` } });
    const legends = {
      confidence: ["Confidence 0", scale, "1"],
      truth: "The first reference, each class in the colour of the class that it is paired with",
      errors: [swatch(WRONG), "Where the mask differs from the first reference"],
    };
    fill(byId("legend"), member ? `The member (${[member.pair].flat().join(", ")})` : legends[layer]);
  },

  point(event) {
    const place = stage.placeOf(event).map(Math.floor);
    if (!viewer.pictures || place.some((at, axis) => at < 0 || at >= stage.size[axis]))
      return fill(byId("readout"));
    const at = (name) => (viewer.member ? undefined : valueAt(viewer.sheets, name, place));
    const [label, confidence, truth] = ["labels", "confidence", "truth"].map(at);
    const parts = [
      `x ${place[0]}, y ${place[1]}`,
      label === 0 && "left out",
      label && (teaching.isOn ? teaching.names[label - 1] : className(label)),
      label && confidence !== undefined && `confidence ${(confidence / viewer.pictures.steps).toFixed(2)}`,
      truth && `truth: ${truth > LABELS[viewer.row] ? "a class that the mask lacks" : className(truth)}`,
    ];
    byId("readout").textContent = parts.filter(Boolean).join(" · ");
  },

  /** Whether the key was for the viewer. */
  press(key, shifted) {
    const members = viewer.pictures?.members ?? [];
    const fade = (steps) => () => {
      byId("opacity").stepUp(steps);
      viewer.show(byId("opacity").disabled ? "overlay" : viewer.layer);
    };
    const action = {
      ArrowLeft: () => (shifted ? stage.panBy(-PAN, 0) : viewer.go(viewer.place - 1)),
      ArrowRight: () => (shifted ? stage.panBy(PAN, 0) : viewer.go(viewer.place + 1)),
      ArrowUp: () => stage.panBy(0, -PAN),
      ArrowDown: () => stage.panBy(0, PAN),
      Escape: viewer.close,
      x: () => marks.toggle(viewer.row),
      c: () => colors.choose(!colors.distinct),
      m: () => viewer.showMember(members[members.indexOf(viewer.member) + 1]),
      z: () => byId("show-zones")?.click(),
      o: () => byId("show-objects")?.click(),
      "-": () => stage.zoomBy(1 / ZOOM_STEP),
      "+": () => stage.zoomBy(ZOOM_STEP),
      "=": () => stage.zoomBy(ZOOM_STEP),
      0: () => stage.look(null),
      ",": fade(-3),
      ".": fade(3),
    }[key];
    const layer = byId("layers").children[key - 1];
    layer?.click();
    action?.();
    return Boolean(action ?? layer);
  },
};
