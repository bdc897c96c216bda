// Finding something to look at: the pictures that ifsce drew, or else the original and its mask as they lie.

const PLACES = column(Int32Array, ALBUM.places);
const isPictured = (row) => PLACES[2 * row] >= 0;

// Browsers show these as ifsce reads them. They do not turn a WebP by its EXIF orientation.
const SHOWN_BY_BROWSERS = /\.(jpe?g|jpe|jfif|png|gif|bmp|avif)$/i;
const PACKS_KEPT = { tile: 130, view: 6 };
const packs = { tile: new Map(), view: new Map() };

function loadScript(src) {
  return new Promise((resolve) => {
    const script = element("script", { src });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.pictures);
    };
    document.head.append(script);
  });
}

/** An image's record in its pack, as pictures.py makes it. `kind` is "tile" or "view". */
async function record(row, kind) {
  if (!isPictured(row)) return undefined;
  const [number, cache] = [PLACES[2 * row], packs[kind]];
  const file = ALBUM.packs[number][kind === "tile" ? 0 : 1];
  const pack = cache.get(number) ?? loadScript(LIVE ? live.address(file) : file);
  cache.delete(number);
  cache.set(number, pack);
  if (cache.size > PACKS_KEPT[kind]) cache.delete(cache.keys().next().value);
  return (await pack)?.[PLACES[2 * row + 1]];
}

function loadImage(src) {
  return new Promise((resolve) => {
    const image = element("img", { src, onload: () => resolve(image), onerror: () => resolve(null) });
  });
}

async function loadGrid({ width, height, data }) {
  const stream = new Blob([bytesOf(data)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const Type = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[buffer.byteLength / (width * height)];
  return { width, height, values: new Type(buffer) };
}

/**
 * A sheet is some layers of a part of an image, whose corner is at `left` and `top`. Each of its values
 * stands for `step` pixels a side. This decodes the photo and the grids of one that pictures.py made.
 */
async function loadSheet(encoded) {
  const sheet = { ...encoded };
  const load = async ([name, value]) => {
    if (name === "photo") sheet.photo = await loadImage(value);
    else if (value?.data) sheet[name] = await loadGrid(value);
  };
  await Promise.all(Object.entries(encoded).map(load));
  return sheet;
}

/** A path inside a URL. Python gives each byte that is not UTF-8 as a lone surrogate. */
const escaped = (path) =>
  path.replace(/[^/]/gu, (char) =>
    /\p{Surrogate}/u.test(char) ? `%${(char.charCodeAt(0) & 255).toString(16)}` : encodeURIComponent(char),
  );

const TIFFS = new Set(DATA.tiffs); // the rows whose masks no browser shows
const maskPath = (row) => `masks/${PATHS[row]}.${TIFFS.has(row) ? "tif" : "png"}`;
const maskAddress = (row) => (LIVE ? live.address("mask", { row }) : `../${escaped(maskPath(row))}`);

// The folders that may hold the originals. One that only ever fails has moved, and is given up.
const MISSES_ALLOWED = 8;
const homes = [...new Set(DATA.originals.map((address) => new URL(address, location.href).href))]
  .filter((address) => address.startsWith("file:") && location.protocol === "file:")
  .map((address) => ({ address, hits: 0, misses: 0 }));

async function loadOriginal(row) {
  if (!SHOWN_BY_BROWSERS.test(PATHS[row])) return null;
  for (const home of homes) {
    if (!home.hits && home.misses >= MISSES_ALLOWED) continue;
    const image = await loadImage(home.address + escaped(PATHS[row]));
    // Another size means another file, or another idea of which way is up.
    if (image?.naturalWidth === WIDTH[row] && image.naturalHeight === HEIGHT[row]) {
      home.hits++;
      return image;
    }
    home.misses++;
  }
  return null;
}

/** A sheet of the original and the `mask`, at full size. Either may be null, and neither can be read. */
async function loadFiles(row) {
  const [photo, mask] = await Promise.all([
    loadOriginal(row),
    TIFFS.has(row) ? null : loadImage(maskAddress(row)),
  ]);
  // A mask with more labels than an indexed PNG holds is grey, and looks black.
  return { left: 0, top: 0, step: 1, photo, mask: LABELS[row] <= 255 ? mask : null, hasMask: Boolean(mask) };
}

/** A sheet of a whole image, with the rest of its record if it has one. `kind` is "tile" or "view". */
async function loadPictures(row, kind) {
  const drawn = (await record(row, kind)) ?? (LIVE && (await live.pictures(row, kind)));
  if (!drawn || drawn.fault)
    return { ...(await loadFiles(row)), fault: drawn?.fault, row, members: [], zones: [] };
  const [sheet, ...members] = await Promise.all([drawn, ...(drawn.members ?? [])].map(loadSheet));
  const colors = (drawn.colors?.match(/.{6}/g) ?? []).map((digits) => `#${digits}`);
  return { zones: [], ...sheet, row, members, colors };
}
