// Painting on canvases. A page on disk may draw other files but not read their pixels, so nothing here does.

const VIVID = "#3b6fe0 #f59e0b #10b981 #ec4899 #8b5cf6 #22d3ee #e11d48 #a3e635 #92400e #fde047".split(" ");
// From no confidence to full. Doubt is what users look for, so doubt is bright.
const DOUBT = ["#fff3a3", "#fba93c", "#e0533f", "#8c2470", "#170f3b"];
const BORDER = "#ffe600";

const channels = (color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));

function vividColor(label) {
  if (label <= VIVID.length) return VIVID[label - 1];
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

/** The colour of each label of an image that has a record. */
function coloring(pictures, vivid) {
  return vivid ? vividColor : COLLECTIVE ? palette.colorOf : (label) => pictures.colors[label - 1];
}

const maskOf = (pictures, vivid) =>
  pictures.labels ? painted(pictures.labels, coloring(pictures, vivid)) : pictures.mask;

/** Draw over the whole canvas. Classes are enlarged as blocks, so that no false colour comes between them. */
function cover(canvas, source, { alpha = 1, smooth = source?.width > canvas.width } = {}) {
  if (!source) return;
  const pen = canvas.getContext("2d");
  Object.assign(pen, { globalAlpha: alpha, imageSmoothingEnabled: smooth, imageSmoothingQuality: "medium" });
  pen.drawImage(source, 0, 0, canvas.width, canvas.height);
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

/** Draw a line wherever a mask's colour changes, by blending the mask with shifted copies of itself. */
function outline(canvas, mask, thickness) {
  if (!mask) return;
  const [flat, edges, shifted] = [0, 1, 2].map(() => canvasOf(canvas.width, canvas.height));
  blend(flat, "copy", "#fd01fe"); // stands for left out, and is no likely colour of a class
  cover(flat, mask, { smooth: false });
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
  // Dodging by white sends every channel above zero to full. Going through grey joins the three.
  for (const mode of ["color-dodge", "saturation", "color-dodge"]) blend(edges, mode, "#fff");
  blend(canvas, "destination-over", "#444");
  blend(shifted, "copy", edges);
  blend(shifted, "difference", "#fff");
  // The shadow to the right and below shows the line on yellow and on white.
  for (const shift of [[0, 0], ...shifts]) blend(canvas, "multiply", shifted, ...shift);
  blend(edges, "multiply", BORDER);
  blend(canvas, "lighten", edges);
}

/** Size a canvas to show an image's shape in a box of CSS pixels. This clears it. */
function fit(canvas, row, width, height) {
  const scale = Math.min(width / WIDTH[row], height / HEIGHT[row]);
  const [across, down] = [WIDTH[row], HEIGHT[row]].map((side) => Math.max(2, Math.floor(side * scale)));
  Object.assign(canvas.style, { width: `${across}px`, height: `${down}px` });
  Object.assign(canvas, { width: across * devicePixelRatio, height: down * devicePixelRatio });
  return canvas;
}
