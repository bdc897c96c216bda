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
  const pack = cache.get(number) ?? loadScript(ALBUM.packs[number][kind === "tile" ? 0 : 1]);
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
  const Type = buffer.byteLength === width * height ? Uint8Array : Uint16Array;
  return { width, height, values: new Type(buffer) };
}

/** A path inside a URL. Python gives each byte that is not UTF-8 as a lone surrogate. */
const escaped = (path) =>
  path.replace(/[^/]/gu, (char) =>
    /\p{Surrogate}/u.test(char) ? `%${(char.charCodeAt(0) & 255).toString(16)}` : encodeURIComponent(char),
  );

const maskAddress = (row) => `../masks/${escaped(PATHS[row])}.png`;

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

/**
 * What can be shown of an image: `photo`, and either `labels` with the rest of its record, or else `mask`.
 * The photo and the mask may be null. Their pixels cannot be read, only drawn.
 */
async function loadPictures(row, kind) {
  const drawn = await record(row, kind);
  if (!drawn) {
    // A mask with more labels than an indexed PNG holds is grey, and looks black.
    const mask = LABELS[row] <= 255 ? loadImage(maskAddress(row)) : null;
    return { row, photo: await loadOriginal(row), mask: await mask, members: [] };
  }
  const [photo, labels, confidence, sample, members] = await Promise.all([
    loadImage(`data:image/jpeg;base64,${drawn.photo}`),
    loadGrid(drawn.labels),
    drawn.confidence && loadGrid(drawn.confidence),
    drawn.sample && loadGrid(drawn.sample),
    Promise.all(
      (drawn.members ?? []).map(async (each) => ({ ...each, labels: await loadGrid(each.labels) })),
    ),
  ]);
  const colors = (drawn.colors.match(/.{6}/g) ?? []).map((digits) => `#${digits}`);
  return { ...drawn, row, photo, labels, confidence, sample, members, colors };
}
