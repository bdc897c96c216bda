// One image, large: its layers, its classes, its figures and the ensemble's members.

const CLASSES_SHOWN = 40;

const viewer = {
  dialog: byId("viewer"),
  canvas: byId("stage").firstElementChild,
  rows: [], // those that the arrows go through
  place: 0,
  pictures: null,
  layer: "overlay",
  member: null, // shown in place of the final classes
  lit: 0, // the label that is shown alone
  closed: null,

  get row() {
    return viewer.rows[viewer.place];
  },

  start() {
    for (const button of byId("layers").children) button.onclick = () => viewer.show(button.value);
    byId("vivid").checked = !COLLECTIVE;
    byId("opacity").oninput = viewer.paint;
    byId("vivid").onchange = () => {
      viewer.describe();
      viewer.paint();
    };
    byId("previous").onclick = () => viewer.go(viewer.place - 1);
    byId("next").onclick = () => viewer.go(viewer.place + 1);
    byId("mark").onclick = () => marks.toggle(viewer.row);
    byId("close").onclick = viewer.close;
    viewer.canvas.onpointermove = viewer.point;
    viewer.canvas.onpointerleave = () => fill(byId("readout"));
    addEventListener("marked", () => byId("mark").setAttribute("aria-pressed", marks.rows.has(viewer.row)));
    new ResizeObserver(viewer.paint).observe(byId("stage"));
  },

  /** `closed(place)` learns where the user got to. */
  open(rows, place, closed) {
    Object.assign(viewer, { rows, closed, pictures: null });
    viewer.canvas.hidden = true;
    viewer.dialog.showModal();
    viewer.dialog.focus();
    viewer.go(place);
  },

  /** The dialog's own event comes a frame late, and would take the focus from wherever the next key put it. */
  close() {
    viewer.dialog.close();
    viewer.closed?.(viewer.place);
  },

  async go(place) {
    if (!(place in viewer.rows)) return;
    viewer.place = place;
    const row = viewer.row;
    viewer.dialog.ariaBusy = true;
    const pictures = await loadPictures(row, "view");
    if (row !== viewer.row) return;
    Object.assign(viewer, { pictures, member: null, lit: 0 });
    pictures.members.forEach((member) => Object.assign(member, compared(member.labels, pictures.sample)));
    byId("view-name").textContent = viewer.canvas.ariaLabel = PATHS[row];
    byId("view-place").textContent = `${whole(place + 1)} of ${whole(viewer.rows.length)}`;
    byId("mark").setAttribute("aria-pressed", marks.rows.has(row));
    byId("previous").ariaDisabled = place === 0;
    byId("next").ariaDisabled = place === viewer.rows.length - 1;
    byId("vivid").disabled = byId("layers").lastElementChild.disabled = !pictures.labels;
    byId("layers").firstElementChild.disabled = !pictures.photo;
    fill(byId("readout"));
    viewer.describe();
    viewer.paint();
    viewer.dialog.ariaBusy = false;
  },

  show(layer, member = viewer.member) {
    Object.assign(viewer, { layer, member: layer === "confidence" ? null : member, lit: 0 });
    viewer.paint();
  },

  showMember(member) {
    viewer.show(viewer.layer === "borders" ? "borders" : "overlay", member ?? null);
  },

  colorOf: (label) => coloring(viewer.pictures, byId("vivid").checked)(label),

  /** A member's class takes the colour of the final class that it matches, or else a spare one. */
  memberMask({ labels, matches }) {
    return painted(labels, (label) =>
      matches.has(label)
        ? viewer.colorOf(matches.get(label))
        : vividColor(LABELS[viewer.pictures.row] + label),
    );
  },

  paint() {
    const { pictures, canvas, member, lit } = viewer;
    if (!pictures || !viewer.dialog.open) return;
    const layer = byId("layers").querySelector(`[value=${viewer.layer}]`).disabled ? "overlay" : viewer.layer;
    const alpha = pictures.photo ? byId("opacity").valueAsNumber / 100 : 1;
    fit(canvas, pictures.row, byId("stage").clientWidth, byId("stage").clientHeight).hidden = false;
    cover(canvas, pictures.photo, { smooth: true });
    if (lit) {
      cover(
        canvas,
        painted(pictures.labels, (label) => (label === lit ? null : "#111111")),
        { alpha: 0.85 },
      );
    } else if (layer === "overlay") {
      cover(canvas, member ? viewer.memberMask(member) : maskOf(pictures, byId("vivid").checked), { alpha });
    } else if (layer === "borders") {
      const mask = member ? painted(member.labels, vividColor) : maskOf(pictures, true);
      outline(canvas, mask, Math.round(devicePixelRatio));
    } else if (layer === "confidence") {
      const colorOf = (step) => doubtColor(step / pictures.steps);
      cover(canvas, painted(pictures.confidence, colorOf, pictures.labels.values));
    }
    byId("opacity").disabled = layer !== "overlay" || !pictures.photo;
    for (const button of byId("layers").children) button.setAttribute("aria-pressed", button.value === layer);
    byId("details")
      .querySelectorAll(".member")
      .forEach((button, position) => {
        button.setAttribute("aria-pressed", pictures.members[position] === member);
      });
    const scale = element("span.scale", { style: { background: `linear-gradient(to right, ${DOUBT})` } });
    const title = member && `The member with m1 = ${member.pair[0]} and m2 = ${member.pair[1]}`;
    fill(byId("legend"), layer === "confidence" ? ["Confidence 0", scale, "1"] : title);
  },

  point({ offsetX, offsetY }) {
    const { labels, confidence, steps, row } = viewer.pictures;
    const [across, down] = [offsetX / viewer.canvas.clientWidth, offsetY / viewer.canvas.clientHeight];
    const place = (share, size) => clamp(Math.floor(share * size), 0, size - 1);
    const parts = [`x ${place(across, WIDTH[row])}, y ${place(down, HEIGHT[row])}`];
    if (labels && !viewer.member) {
      const at = place(down, labels.height) * labels.width + place(across, labels.width);
      const label = labels.values[at];
      parts.push(
        label ? `${className(label)} · confidence ${(confidence.values[at] / steps).toFixed(2)}` : "left out",
      );
    }
    byId("readout").textContent = parts.join(" · ");
  },

  describe() {
    const { pictures } = viewer;
    if (!pictures) return;
    const { row } = pictures;
    const stored = Object.keys(MEASURES).filter((name) => MEASURES[name].stored || name === "omitted");
    const figures = stored.map((name) => [MEASURES[name].title, figure(name, row)]);
    const part = (title, ...children) => element("section", {}, element("h3", {}, title), ...children);
    fill(
      byId("details"),
      DATA.flags[row] && element("p.flag", {}, DATA.flags[row]),
      !pictures.labels && element("p.note", {}, ...lacking(pictures)),
      AREA[row] > 0 && part(count(MEASURES.k.values()[row], "class", "classes"), viewer.classList()),
      pictures.members.length > 0 &&
        part("Members by (m1, m2)", element("div.members", {}, pictures.members.map(viewer.memberButton))),
      part("Figures", facts([...figures, ["Size", `${WIDTH[row]} × ${HEIGHT[row]}`]])),
      element("a", { href: maskAddress(row), target: "_blank" }, "Open the mask at full size"),
    );
  },

  classList() {
    const { row, labels, pixels } = viewer.pictures;
    const listed = new Map(classesOf(row).map((each) => [each.label, each]));
    const drawn = (area, at) => {
      return { ...listed.get(at + 1), label: at + 1, share: area / AREA[row], color: viewer.colorOf(at + 1) };
    };
    let classes = labels ? pixels.map(drawn) : [...listed.values()];
    if (LABELS[row] > DATA.classes.most)
      classes = classes.sort((a, b) => b.share - a.share).slice(0, CLASSES_SHOWN);
    const light = (lit) => () => {
      if (labels && lit !== viewer.lit) Object.assign(viewer, { lit }).paint();
    };
    const line = ({ label, share, color, bounds }) =>
      element(
        "li",
        {
          tabIndex: labels ? 0 : -1,
          onpointermove: light(label),
          onpointerleave: light(0),
          onfocus: light(label),
          onblur: light(0),
        },
        swatch(color),
        element("span.name", {}, className(label)),
        bounds &&
          element(
            "span.quiet",
            { title: "Bounds of the area" },
            `${percent(bounds[0])}–${percent(bounds[1])}`,
          ),
        element("b", {}, percent(share)),
      );
    const rest = LABELS[row] - classes.length;
    const more = rest > 0 && element("li.quiet", {}, `and ${whole(rest)} smaller; see areas.csv`);
    return element("ul.shares", {}, classes.map(line), more);
  },

  memberButton(member) {
    const canvas = fit(element("canvas"), viewer.pictures.row, 84, 64);
    cover(canvas, viewer.memberMask(member));
    return element(
      "button.member",
      { onclick: () => viewer.showMember(member === viewer.member ? null : member) },
      canvas,
      element("b", {}, `(${member.pair.join(", ")})`),
      element("span.quiet", {}, `${Math.round(100 * member.agreement)}% agree`),
    );
  },

  /** Whether the key was for the viewer. */
  press(key) {
    const members = viewer.pictures?.members ?? [];
    const fade = (steps) => () => {
      byId("opacity").stepUp(steps);
      viewer.show("overlay");
    };
    const action = {
      ArrowLeft: () => viewer.go(viewer.place - 1),
      ArrowRight: () => viewer.go(viewer.place + 1),
      Escape: viewer.close,
      x: () => marks.toggle(viewer.row),
      c: () => byId("vivid").click(),
      m: () => viewer.showMember(members[members.indexOf(viewer.member) + 1]),
      "-": fade(-3),
      "+": fade(3),
      "=": fade(3),
    }[key];
    const layer = byId("layers").children[key - 1];
    layer?.click();
    action?.();
    return Boolean(action ?? layer);
  },
};

/** Pair a member's classes with the final ones, largest overlap first, and give the share that then agrees. */
function compared(member, final) {
  const [overlaps, matches, taken] = [new Map(), new Map(), new Set()];
  let [total, agreeing] = [0, 0];
  member.values.forEach((own, at) => {
    const label = final.values[at];
    if (own && label) overlaps.set(own * 65536 + label, (overlaps.get(own * 65536 + label) ?? 0) + 1);
  });
  for (const [pair, pixels] of [...overlaps].sort((a, b) => b[1] - a[1])) {
    const [own, label] = [Math.floor(pair / 65536), pair % 65536];
    total += pixels;
    if (matches.has(own) || taken.has(label)) continue;
    matches.set(own, label);
    taken.add(label);
    agreeing += pixels;
  }
  return { matches, agreement: agreeing / (total || 1) };
}

function lacking({ photo, mask }) {
  const shown =
    photo && mask ? "the original and its mask" : photo ? "the original" : mask ? "the mask" : null;
  const now = shown ? `This shows only ${shown}. ` : "There is nothing to show of this image yet. ";
  return [now, element("code", {}, "ifsce report OUT"), " draws all of its pictures."];
}
