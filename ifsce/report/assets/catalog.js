// The run's images, by row. `DATA` comes from columns.py and page.py, and `LIVE` from the server.

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

const column = (Type, base64) => new Type(bytesOf(base64).buffer);
const hex = (rgb) => `#${Array.from(rgb, (value) => value.toString(16).padStart(2, "0")).join("")}`;

const PATHS = DATA.paths;
const fileOf = (row) => DATA.files[row] ?? PATHS[row]; // a plane has a path below its file
const ROWS = new Uint32Array(PATHS.length).map((_, row) => row);
const WIDTH = column(Uint32Array, DATA.width);
const HEIGHT = column(Uint32Array, DATA.height);
const LABELS = column(Uint32Array, DATA.classes.count); // the largest label that each mask may have
const AREA = column(Uint32Array, DATA.classes.area); // the pixels that are not left out
const COLLECTIVE = DATA.palette !== null; // whether a label means the same in every image

// The classes that the page lists, end to end. Those of a row are from `start[row]` to `start[row + 1]`.
const LISTED = {
  start: new Uint32Array(PATHS.length + 1),
  label: column(Uint16Array, DATA.classes.label),
  pixels: column(Uint32Array, DATA.classes.pixels),
  color: bytesOf(DATA.classes.color),
  bounds: DATA.classes.bounds && column(Float32Array, DATA.classes.bounds),
};
for (const row of ROWS) LISTED.start[row + 1] = LISTED.start[row] + Math.min(LABELS[row], DATA.classes.most);

/** An image's listed classes: all of them, unless it has very many. */
function classesOf(row) {
  const classes = [];
  for (let at = LISTED.start[row]; at < LISTED.start[row + 1]; at++) {
    const bounds = LISTED.bounds?.subarray(2 * at, 2 * at + 2);
    classes.push({
      label: LISTED.label[at],
      share: LISTED.pixels[at] / (AREA[row] || 1),
      own: hex(LISTED.color.subarray(3 * at, 3 * at + 3)), // as in the mask's file
      bounds: bounds && !Number.isNaN(bounds[0]) ? bounds : null,
    });
  }
  return classes;
}

/** The same, as they would be with the user's merges and ignored classes. */
function editedClassesOf(row) {
  const classes = classesOf(row);
  if (!COLLECTIVE) return classes;
  const kept = classes.filter(({ label }) => palette.groupOf(label));
  const sum = (some) => some.reduce((total, { share }) => total + share, 0);
  return Array.from(Map.groupBy(kept, ({ label }) => palette.groupOf(label)).values(), (parts) => {
    const share = sum(parts) / (sum(kept) || 1);
    return { ...parts[0], share, bounds: Math.abs(share - parts[0].share) < 1e-9 ? parts[0].bounds : null };
  });
}

const className = (label) => (COLLECTIVE ? palette.nameOf(label) : `class ${label}`);

/** `step(total, position in LISTED)`, over an image's listed classes. */
function overClasses(row, step) {
  let total = 0;
  for (let at = LISTED.start[row]; at < LISTED.start[row + 1]; at++) total = step(total, at);
  return total;
}

const perImage = (valueOf) => new Float32Array(ROWS.length).map((_, row) => valueOf(row));
const perShare = (step) => perImage((row) => overClasses(row, step) / AREA[row]);

/** A figure that images can be sorted by, NaN where one has none. `falling` puts high values first. */
function measure(title, format, falling, compute, { stored = false, discrete = false } = {}) {
  let values;
  return { title, format, falling, stored, discrete, values: () => (values ??= compute()) };
}

const STORED = {
  confidence: ["Confidence", fixed, false],
  unexplained: ["Unexplained", percent, true],
  accuracy: ["Accuracy", fixed, false],
  miou: ["mIoU", fixed, false],
  pri: ["PRI", fixed, false],
  voi: ["VoI", fixed, true],
  covering: ["Covering", fixed, false],
  mxb: ["MXB", rounded, true],
  mpbm: ["MPBM", rounded, false],
};

const MEASURES = {};
for (const [name, about] of Object.entries(STORED)) {
  const values = DATA.measures[name];
  if (values) MEASURES[name] = measure(...about, () => column(Float32Array, values), { stored: true });
}
const classCount = (row) =>
  COLLECTIVE ? overClasses(row, (k, at) => k + (LISTED.pixels[at] > 0)) : LABELS[row];
MEASURES.k = measure("Classes", whole, true, () => perImage(classCount), { discrete: true });
MEASURES.largest = measure("Largest class", percent, true, () =>
  perShare((most, at) => Math.max(most, LISTED.pixels[at])),
);
if (LISTED.bounds) {
  const widest = (most, at) => Math.max(most, LISTED.bounds[2 * at + 1] - LISTED.bounds[2 * at]);
  MEASURES.doubt = measure("Widest area bounds", percent, true, () =>
    perImage((row) => (AREA[row] ? overClasses(row, widest) : NaN)),
  );
}
if (ROWS.some((row) => AREA[row] < WIDTH[row] * HEIGHT[row])) {
  MEASURES.omitted = measure("Left out", percent, true, () =>
    perImage((row) => 1 - AREA[row] / (WIDTH[row] * HEIGHT[row])),
  );
}

/** One measure for each of the collection's classes, as the user has merged them. */
function measureAreas() {
  const labels = DATA.palette?.names.map((_, position) => position + 1) ?? [];
  const kept = labels.filter(palette.groupOf);
  const pixels = (row, some) =>
    LABELS[row] ? some.reduce((sum, label) => sum + LISTED.pixels[LISTED.start[row] + label - 1], 0) : 0;
  for (const label of labels) {
    delete MEASURES[`area ${label}`];
    const parts = kept.filter((other) => palette.groupOf(other) === label);
    const compute = () => perImage((row) => pixels(row, parts) / (pixels(row, kept) || NaN));
    if (parts.length)
      MEASURES[`area ${label}`] = measure(`Area of ${className(label)}`, percent, true, compute);
  }
}

const measureOptions = () => [
  ...Object.entries(MEASURES).map(([name, { title }]) => option(name, title)),
  option("", "Path"),
];

function figure(name, row) {
  const value = MEASURES[name]?.values()[row] ?? NaN;
  return Number.isNaN(value) ? "–" : MEASURES[name].format(value);
}

/** Rows in the order of a measure, with those that lack it last; without a measure, in the order of paths. */
function ordered(name, falling) {
  if (!MEASURES[name]) return falling ? ROWS.toReversed() : ROWS;
  const keys = MEASURES[name]
    .values()
    .map((value) => (Number.isNaN(value) ? Infinity : falling ? -value : value));
  return ROWS.toSorted((a, b) => keys[a] - keys[b] || a - b);
}
