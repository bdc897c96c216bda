// The images, a page at a time: sorted, searched and filtered.

const PAGE = 60;
const TILES_AT_ONCE = 6; // originals may be huge, and the first tiles matter most

const FILTERS = {
  all: ["All images", () => true],
  flagged: ["Flagged", (row) => row in DATA.flags && AREA[row] > 0],
  empty: ["Empty", (row) => AREA[row] === 0],
  marked: ["Marked", (row) => marks.rows.has(row)],
  unmarked: ["Not marked", (row) => !marks.rows.has(row)],
};

const folded = (text) => text.normalize("NFC").toLowerCase();

const gallery = {
  sorted: ROWS,
  rows: ROWS, // those that pass the filters, in order
  page: 0,
  falling: false,
  bins: null, // of the measure that sorts
  picked: null, // the first and the last of the bins that pass
  watcher: null, // of the tiles that are not drawn yet
  texts: null, // what a search looks in

  start() {
    const wanted = (name) => name.endsWith("marked") || name === "all" || ROWS.some(FILTERS[name][1]);
    fill(
      byId("only"),
      Object.keys(FILTERS)
        .filter(wanted)
        .map((name) => option(name, FILTERS[name][0])),
    );
    fill(
      byId("sort"),
      Object.entries(MEASURES).map(([name, { title }]) => option(name, title)),
      option("", "Path"),
    );
    byId("search").oninput = byId("only").onchange = gallery.filter;
    byId("sort").onchange = () => gallery.sortBy(byId("sort").value);
    byId("direction").onclick = () => gallery.sort(!gallery.falling);
    byId("show").onchange = () => gallery.turn(gallery.page);
    byId("save-marks").onclick = marks.save;
    byId("clear").onclick = gallery.clear;
    addEventListener("marked", gallery.showMarks);
    const pictured = ROWS.filter(isPictured).length;
    byId("unpictured").hidden = pictured === ROWS.length;
    fill(
      byId("unpictured"),
      `${whole(pictured)} of ${count(ROWS.length, "image")} are drawn, with confidence maps; the others show their own files. `,
      element("code", {}, "ifsce report OUT"),
      " draws them all.",
    );
    gallery.sortBy(MEASURES.confidence ? "confidence" : "");
  },

  sortBy(name) {
    const by = MEASURES[name];
    byId("sort").value = name;
    gallery.bins = by && binned(by.values(), by.discrete);
    gallery.picked = null;
    fill(byId("spread"), gallery.bins && histogram(gallery.bins, by, { pick: gallery.pick }));
    gallery.sort(by?.falling ?? false);
  },

  sort(falling) {
    const name = byId("sort").value;
    gallery.falling = falling;
    gallery.sorted = ordered(name, falling);
    byId("direction").textContent = (name ? ["Lowest first", "Highest first"] : ["A to Z", "Z to A"])[
      +falling
    ];
    gallery.filter();
  },

  /** A click picks a bar or drops it; with Shift, it takes in all those between. */
  pick(bin, event) {
    const [first, last] = gallery.picked ?? [];
    if (event.shiftKey && gallery.picked) gallery.picked = [Math.min(first, bin), Math.max(last, bin)];
    else gallery.picked = first === bin && last === bin ? null : [bin, bin];
    gallery.filter();
  },

  clear() {
    [byId("search").value, byId("only").value, gallery.picked] = ["", "all", null];
    gallery.filter();
  },

  filter() {
    const { bins, picked } = gallery;
    const by = MEASURES[byId("sort").value];
    const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
    const [values, passes] = [by?.values(), FILTERS[byId("only").value][1]];
    const isPicked = (bin) => bin >= picked[0] && bin <= picked[1];
    if (words.length) gallery.texts ??= PATHS.map((path, row) => folded(`${path}\n${DATA.flags[row] ?? ""}`));
    gallery.rows = gallery.sorted.filter(
      (row) =>
        passes(row) &&
        (!picked || isPicked(bins.binOf(values[row]))) &&
        words.every((word) => gallery.texts[row].includes(word)),
    );
    byId("spread")
      .querySelectorAll(".bin")
      .forEach((bar, bin) => bar.classList.toggle("out", !!picked && !isPicked(bin)));
    const filtered = Boolean(words.length || picked || byId("only").value !== "all");
    const range = picked && rangeText([bins.range(picked[0])[0], bins.range(picked[1])[1]], by.format);
    fill(
      byId("found"),
      element("b", {}, filtered && `${whole(gallery.rows.length)} of `, count(ROWS.length, "image")),
      bins &&
        element("span.quiet", {}, picked ? `${by.title} ${range}` : "Click a bar to see only its images"),
    );
    byId("clear").hidden = !filtered;
    gallery.turn(0);
  },

  turn(page) {
    const pages = Math.ceil(gallery.rows.length / PAGE);
    gallery.page = clamp(page, 0, Math.max(pages - 1, 0));
    const first = gallery.page * PAGE;
    const tiles = Array.from(gallery.rows.subarray(first, first + PAGE), (row, at) =>
      gallery.tile(row, first + at),
    );
    byId("tiles").className = byId("show").value;
    fill(byId("tiles"), tiles.length ? tiles : element("p.nothing", {}, "No image matches."));
    if (tiles.length) tiles[0].tabIndex = 0;
    pager(byId("pages"), gallery.page, pages, (wanted) => gallery.focus(wanted * PAGE));
    gallery.showMarks();
    gallery.illustrate(tiles);
  },

  tile(row, place) {
    const name = MEASURES[byId("sort").value] ? byId("sort").value : "confidence";
    const flag =
      DATA.flags[row] && element("span.badge", { title: DATA.flags[row] }, AREA[row] ? "Flag" : "Empty");
    return element(
      "button.tile",
      {
        row,
        place,
        tabIndex: -1,
        title: PATHS[row],
        onclick: () => viewer.open(gallery.rows, place, gallery.focus),
      },
      element("span.frames"),
      areaBar(row),
      element(
        "span.caption",
        {},
        element("span.name", {}, element("bdi", {}, PATHS[row])),
        flag,
        element("b", { title: MEASURES[name]?.title ?? "" }, figure(name, row)),
      ),
    );
  },

  /** Draw each tile when it comes near the screen. */
  illustrate(tiles) {
    const [show, waiting] = [byId("show").value, []];
    const parts = show === "pair" ? ["photo", "mask"] : [show];
    let working = 0;

    async function work() {
      working++;
      for (let tile; (tile = waiting.shift())?.isConnected;) {
        const pictures = await loadPictures(tile.row, "tile");
        fill(
          tile.firstChild,
          parts.map((part) => frame(pictures, part)),
        );
      }
      if (--working === 0 && gallery.watcher === watcher) byId("tiles").ariaBusy = false;
    }

    function arrive(changes) {
      for (const { target } of changes.filter((change) => change.isIntersecting)) {
        watcher.unobserve(target);
        waiting.push(target);
      }
      byId("tiles").ariaBusy = true;
      for (let free = TILES_AT_ONCE - working; free > 0; free--) work();
    }

    const watcher = new IntersectionObserver(arrive, { rootMargin: "200px" });
    gallery.watcher?.disconnect();
    gallery.watcher = watcher;
    byId("tiles").ariaBusy = tiles.length > 0;
    for (const tile of tiles) watcher.observe(tile);
  },

  showMarks() {
    for (const tile of byId("tiles").querySelectorAll(".tile"))
      tile.classList.toggle("marked", marks.rows.has(tile.row));
    byId("save-marks").hidden = !marks.rows.size;
    byId("save-marks").textContent = `Save the list of ${whole(marks.rows.size)} marked`;
  },

  /** Go to a place in `rows`, on whichever page it is. */
  focus(place) {
    if (!gallery.rows.length) return;
    place = clamp(place, 0, gallery.rows.length - 1);
    if (Math.floor(place / PAGE) !== gallery.page) gallery.turn(Math.floor(place / PAGE));
    for (const tile of byId("tiles").children) tile.tabIndex = tile.place === place ? 0 : -1;
    byId("tiles").children[place % PAGE].focus();
  },

  /** Whether the key was for the gallery. */
  press(key) {
    const tile = document.activeElement.closest(".tile");
    const across = getComputedStyle(byId("tiles")).gridTemplateColumns.split(" ").length;
    const move = (step) => () => gallery.focus(tile ? tile.place + step : gallery.page * PAGE);
    const last = Math.floor((gallery.rows.length - 1) / PAGE);
    const action = {
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      ArrowUp: move(-across),
      ArrowDown: move(across),
      n: () => gallery.focus(Math.min(gallery.page + 1, last) * PAGE),
      p: () => gallery.focus((gallery.page - 1) * PAGE),
      x: () => tile && marks.toggle(tile.row),
      "/": () => byId("search").focus(),
    }[key];
    action?.();
    return Boolean(action);
  },
};

/** One picture of a tile. The style sheet shrinks it to the room that there is. */
function frame(pictures, part) {
  const mask = part === "photo" ? null : maskOf(pictures, part === "borders");
  const base = part === "mask" ? mask : (pictures.photo ?? mask);
  if (!base) return element("span.frame.quiet", {}, "Not drawn yet");
  const canvas = fit(element("canvas"), pictures.row, 240, 240);
  canvas.removeAttribute("style");
  cover(canvas, base, base === mask ? {} : { smooth: true });
  if (part === "borders") outline(canvas, mask, Math.round(devicePixelRatio));
  return element("span.frame", {}, canvas);
}
