// Painting on canvases. A page on disk may draw other files but not read their pixels, so nothing here does.

// From no confidence to full. Doubt is what users look for, so doubt is bright.
const DOUBT = ["#fff3a3", "#fba93c", "#e0533f", "#8c2470", "#170f3b"];
const [BORDER, OBJECT, ZONE, WRONG] = ["#ffe600", "#00f0ff", "#ffffff", "#ff1744"];

const channels = (color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));

function vividColor(label) {
  if (label <= DATA.distinct.length) return DATA.distinct[label - 1];
  return hex([0.819173, 0.671044, 0.5497].map((stride) => 40 + Math.floor(215 * ((label * stride) % 1))));
}

function doubtColor(confidence) {
  const place = Math.min(confidence, 0.9999) * (DOUBT.length - 1);
  const [low, high] = DOUBT.slice(Math.floor(place)).map(channels);
  return hex(low.map((value, at) => Math.round(value + (high[at] - value) * (place % 1))));
}

const canvasOf = (width, height) => element("canvas", { width, height });

/** A canvas of a grid. `colorOf(value)` is "#rrggbb", or null for nothing. Zeros in `hidden` stay clear. */
function painted({ width, height, values }, colorOf, hidden = values) {
  const image = new ImageData(width, height);
  const [words, table] = [new Uint32Array(image.data.buffer), []];
  const word = (color) => (color ? new Uint32Array(Uint8Array.of(...channels(color), 255).buffer)[0] : 0);
  for (let at = 0; at < values.length; at++) {
    if (hidden[at]) words[at] = table[values[at]] ??= word(colorOf(values[at]));
  }
  const canvas = canvasOf(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Whether a palette's own colours were chosen to tell its classes apart: one is pure, and none are alike. */
function isColorCoded(entries) {
  const own = Array.from(Map.groupBy(entries, ({ name }) => name).values(), ([first]) =>
    channels(first.color),
  );
  const isApart = (a, b) => a === b || Math.hypot(...a.map((value, at) => value - b[at])) > 80;
  return (
    own.some((rgb) => Math.max(...rgb) - Math.min(...rgb) >= 150) &&
    own.every((a) => own.every((b) => isApart(a, b)))
  );
}

/** Classes are shown in distinct colours, or else in their own: the palette's, or each one's mean. */
const colors = {
  distinct: true,
  usual: !isColorCoded(DATA.palette?.entries ?? []), // what `distinct` starts as
  choose(distinct) {
    colors.distinct = distinct;
    for (const box of document.querySelectorAll(".distinct")) box.checked = distinct;
    announce("recolored");
  },
};

/** Null for a class that the user ignores. `own` is its mean colour in this image. */
function shownColor(label, own, distinct = colors.distinct) {
  const group = COLLECTIVE ? palette.groupOf(label) : label;
  if (!group) return null;
  return distinct ? vividColor(group) : COLLECTIVE ? palette.colorOf(label) : own;
}

/** Draw a whole source, or the part that `place` says. Classes are never smoothed into false colours. */
function cover(
  canvas,
  source,
  { alpha = 1, smooth = false, place = [0, 0, canvas.width, canvas.height] } = {},
) {
  if (!source) return;
  const pen = canvas.getContext("2d");
  Object.assign(pen, { globalAlpha: alpha, imageSmoothingEnabled: smooth, imageSmoothingQuality: "medium" });
  pen.drawImage(source, ...place);
  pen.globalAlpha = 1;
}

function blend(canvas, mode, source, ...place) {
  const pen = canvas.getContext("2d");
  pen.globalCompositeOperation = mode;
  if (typeof source === "string")
    Object.assign(pen, { fillStyle: source }).fillRect(0, 0, canvas.width, canvas.height);
  else pen.drawImage(source, ...(place.length ? place : [0, 0]));
  pen.globalCompositeOperation = "source-over";
}

/** Make every pixel that is not black white. Dodging fills each channel above zero, and grey joins them. */
function whiten(canvas) {
  for (const mode of ["color-dodge", "saturation", "color-dodge"]) blend(canvas, mode, "#fff");
}

/** A copy of a mask, on a backdrop that stands for what is left out. */
function flattened(mask) {
  const flat = canvasOf(mask.width, mask.height);
  blend(flat, "copy", "#fd01fe"); // no likely colour of a class
  cover(flat, mask);
  return flat;
}

/** Change colours in a canvas that cannot be read, by pairs of old and new. What is clear stays clear. */
function recolor(mask, pairs) {
  const [before, others, part] = [flattened(mask), ...[0, 1].map(() => canvasOf(mask.width, mask.height))];
  const after = flattened(mask);
  for (const [old, wanted] of pairs) {
    blend(others, "copy", before);
    blend(others, "difference", old);
    whiten(others);
    blend(after, "multiply", others);
    blend(part, "copy", others);
    blend(part, "difference", "#fff");
    blend(part, "multiply", wanted);
    blend(after, "lighten", part);
  }
  blend(mask, "source-in", after);
}

/** Draw a line wherever the colour of a mask of the same size changes, by blending shifted copies of it. */
function outline(canvas, mask, color, alpha = 1) {
  const thickness = Math.round(devicePixelRatio);
  const [edges, shifted, lined] = [0, 1, 2].map(() => canvasOf(canvas.width, canvas.height));
  const flat = flattened(mask);
  const shifts = [
    [thickness, 0],
    [0, thickness],
  ];
  for (const shift of shifts) {
    blend(shifted, "copy", flat);
    blend(shifted, "source-over", flat, ...shift);
    blend(shifted, "difference", flat);
    blend(edges, "lighten", shifted);
  }
  whiten(edges);
  blend(canvas, "destination-over", "#444");
  blend(lined, "copy", canvas);
  blend(shifted, "copy", edges);
  blend(shifted, "difference", "#fff");
  // The shadow to the right and below shows the line on its own colour and on white.
  for (const shift of [[0, 0], ...shifts]) blend(lined, "multiply", shifted, ...shift);
  blend(edges, "multiply", color);
  blend(lined, "lighten", edges);
  cover(canvas, lined, { alpha });
}

/** Size a canvas to show an image's shape in a box of CSS pixels. This clears it. */
function fit(canvas, row, width, height) {
  const scale = Math.min(width / WIDTH[row], height / HEIGHT[row]);
  const [across, down] = [WIDTH[row], HEIGHT[row]].map((side) => Math.max(2, Math.floor(side * scale)));
  Object.assign(canvas.style, { width: `${across}px`, height: `${down}px` });
  Object.assign(canvas, { width: across * devicePixelRatio, height: down * devicePixelRatio });
  return canvas;
}
