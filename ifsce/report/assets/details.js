// The column beside the open image: its classes, its figures and the ensemble's members.

const CLASSES_SHOWN = 40;

const section = (title, ...children) => element("section", {}, element("h3", {}, title), ...children);

function showDetails(pictures) {
  const { row } = pictures;
  const stored = Object.keys(MEASURES).filter((name) => MEASURES[name].stored || name === "omitted");
  const figures = stored.map((name) => [MEASURES[name].title, figure(name, row)]);
  const classes = COLLECTIVE ? editedClassesOf(row).filter(({ share }) => share).length : LABELS[row];
  const overlays = [
    (pictures.zones.length > 0 || pictures.zoning) && overlaySwitch("zones", "Zones"),
    pictures.objects && overlaySwitch("objects", "Objects"),
  ].filter(Boolean);
  const link = element("a", { href: maskAddress(row), target: "_blank" }, "Open the mask at full size");
  fill(
    byId("details"),
    DATA.flags[row] && element("p.flag", {}, DATA.flags[row]),
    !pictures.labels && element("p.note", {}, ...lacking(pictures)),
    AREA[row] > 0 && section(count(classes, "class", "classes"), classList(pictures)),
    overlays.length > 0 && section("Draw", element("p.tools", {}, overlays)),
    section("Figures", facts([...figures, ["Size", `${WIDTH[row]} × ${HEIGHT[row]}`]])),
    pictures.members.length > 0 && membersPart(pictures),
    LIVE || viewer.files?.hasMask
      ? link
      : element("p.note", {}, "The mask is ", wrapping(maskPath(row)), " in the output folder."),
  );
}

function overlaySwitch(name, title) {
  const box = { id: `show-${name}`, type: "checkbox", checked: viewer[name] };
  const onchange = ({ target }) => Object.assign(viewer, { [name]: target.checked }).paint();
  return element("label", {}, element("input", { ...box, onchange }), title);
}

function classList(pictures) {
  const { row, labels, pixels } = pictures;
  let classes = editedClassesOf(row);
  if (LABELS[row] > DATA.classes.most) {
    const drawn = (area, at) => ({ label: at + 1, share: area / AREA[row], own: pictures.colors[at] });
    classes = (labels ? pixels.map(drawn) : classes)
      .sort((a, b) => b.share - a.share)
      .slice(0, CLASSES_SHOWN);
  }
  const light = (lit) => () => {
    if (labels && lit !== viewer.lit) Object.assign(viewer, { lit }).paint();
  };
  const sample = (label) => {
    pictures.patches ??= {};
    return (pictures.patches[label] ??= patchesOf(pictures, (value) => value === label, 1));
  };
  const line = ({ label, share, own, bounds }) =>
    element(
      "li",
      {
        tabIndex: labels ? 0 : -1,
        onpointermove: light(label),
        onpointerleave: light(0),
        onfocus: light(label),
        onblur: light(0),
      },
      swatch(shownColor(label, own)),
      labels && classes.length <= DATA.classes.most && element("span.patches", {}, sample(label)),
      element("span.name", {}, className(label)),
      bounds &&
        element("span.quiet", { title: "Bounds of the area" }, `${percent(bounds[0])}–${percent(bounds[1])}`),
      element("b", {}, percent(share)),
    );
  const rest = COLLECTIVE ? 0 : LABELS[row] - classes.length;
  const more = rest > 0 && element("li.quiet", {}, `and ${whole(rest)} smaller; see areas.csv`);
  return element("ul.shares", {}, classes.map(line), more);
}

function membersPart({ members }) {
  return element(
    "details",
    { open: viewer.showsMembers, ontoggle: ({ target }) => (viewer.showsMembers = target.open) },
    element("summary.quiet", {}, "The ensemble's members"),
    element("p.note", {}, "The result combines these attempts, each with its own settings."),
    element("div.members", {}, members.map(memberButton)),
  );
}

function memberButton(member) {
  const canvas = fit(element("canvas"), viewer.pictures.row, 76, 64);
  cover(canvas, viewer.memberMask(member));
  return element(
    "button.member",
    { onclick: () => viewer.showMember(member === viewer.member ? null : member) },
    canvas,
    element("b", {}, `(${[member.pair].flat().join(", ")})`),
    element("span.quiet", {}, `${Math.round(100 * member.agreement)}% agree`),
  );
}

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

function lacking({ photo, mask, fault }) {
  if (fault) return [fault];
  const shown =
    photo && mask ? "the original and its mask" : photo ? "the original" : mask ? "the mask" : null;
  const now = shown ? `This shows only ${shown}. ` : "There is nothing to show of this image yet. ";
  return [now, element("code", {}, "ifsce report OUT"), " draws all of its pictures."];
}
