// Small pieces of the photographs that show what a class is.

const PATCH = 44; // CSS pixels a side
const SAMPLES = 4;
const PURE = 0.8;

/** The square of a grid with the largest share of values that `isWanted`, away from those `taken`. */
function purestSquare({ width, height, values }, isWanted, side, taken) {
  const [stride, probe] = [Math.max(side >> 1, 1), Math.max(side >> 2, 1)];
  let best = { share: 0, score: 0 };
  for (let top = 0; top + side <= height; top += stride) {
    for (let left = 0; left + side <= width; left += stride) {
      let [hits, all] = [0, 0];
      for (let y = top + (probe >> 1); y < top + side; y += probe)
        for (let x = left + (probe >> 1); x < left + side; x += probe, all++)
          hits += isWanted(values[y * width + x]);
      // Of equally pure squares, one near the middle is the more typical.
      const score = hits / all - 0.05 * Math.hypot(left / width - 0.5, top / height - 0.5);
      const isNear = (other) => Math.max(Math.abs(other.left - left), Math.abs(other.top - top)) < 2 * side;
      if (hits && (!best.share || score > best.score) && !taken.some(isNear))
        best = { left, top, side, score, share: hits / all };
    }
  }
  return best;
}

/** Canvases with up to `most` pieces of a class in one image. Other classes' pixels are paled. */
function patchesOf({ photo, labels }, isWanted, most) {
  const squares = [];
  const largest = Math.max(Math.min(PATCH, Math.min(labels.width, labels.height) >> 1), 1);
  while (squares.length < most) {
    let square = purestSquare(labels, isWanted, largest, squares);
    if (square.share < PURE) square = purestSquare(labels, isWanted, Math.ceil(largest / 3), squares);
    if (!square.share) break;
    squares.push(square);
  }
  return squares.map(({ left, top, side }) => {
    const canvas = canvasOf(2 * PATCH, 2 * PATCH);
    const valueAt = (_, at) =>
      !isWanted(labels.values[(top + Math.floor(at / side)) * labels.width + left + (at % side)]);
    const others = { width: side, height: side, values: new Uint8Array(side * side).map(valueAt) };
    cover(canvas, photo, { smooth: true, place: [left, top, side, side, 0, 0, canvas.width, canvas.height] });
    cover(
      canvas,
      painted(others, () => "#ffffff"),
      { alpha: 0.6 },
    );
    return canvas;
  });
}

/** Fill `node` with pieces of one of the collection's classes, from images that have much of it. */
async function showSamples(node, label) {
  const share = (row) => (LABELS[row] ? LISTED.pixels[LISTED.start[row] + label - 1] / (AREA[row] || 1) : 0);
  const holders = ROWS.filter((row) => share(row) > 0);
  const drawn = holders.filter(isPictured);
  const ranked = (drawn.length || !LIVE ? drawn : holders).sort((a, b) => share(b) - share(a));
  // They are spread over the richer half, since the very richest are often the odd ones.
  const places = Array.from({ length: SAMPLES }, (_, at) =>
    Math.floor((at * Math.max(ranked.length / 2, SAMPLES)) / SAMPLES),
  );
  const rows = places.filter((place) => place < ranked.length).map((place) => ranked[place]);
  node.ariaBusy = true;
  for (const [at, row] of rows.entries()) {
    const pictures = await loadPictures(row, "view");
    const most = Math.ceil((SAMPLES - node.children.length) / (rows.length - at));
    for (const canvas of pictures.labels ? patchesOf(pictures, (value) => value === label, most) : [])
      node.append(Object.assign(canvas, { title: PATHS[row] }));
  }
  if (!node.firstChild)
    fill(node, element("span.note", {}, holders.length ? "In no drawn image" : "In no mask"));
  node.ariaBusy = false;
}
