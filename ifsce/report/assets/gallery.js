// The images, a page at a time: sorted, searched and filtered.

const PAGE = 60;
const TILES_AT_ONCE = LIVE ? 2 : 6; // originals may be huge, and the first tiles matter most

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
  byKeys: false, // whether the arrows have moved since the pointer did

  start() {
    const wanted = (name) => name.endsWith("marked") || name === "all" || ROWS.some(FILTERS[name][1]);
    fill(
      byId("only"),
      Object.keys(FILTERS)
        .filter(wanted)
        .map((name) => option(name, FILTERS[name][0])),
    );
    fill(byId("sort"), measureOptions());
    byId("search").oninput = byId("only").onchange = () => gallery.filter();
    byId("sort").onchange = () => gallery.sortBy(byId("sort").value);
    byId("direction").onclick = () => gallery.sort(!gallery.falling);
    byId("show").onchange = () => gallery.turn(gallery.page);
    byId("save-marks").onclick = marks.save;
    byId("clear").onclick = gallery.clear;
    byId("tiles").onpointermove = ({ movementX, movementY }) =>
      (gallery.byKeys &&= !(movementX || movementY));
    addEventListener("marked", gallery.followMarks);
    addEventListener("recolored", () => gallery.turn(gallery.page));
    addEventListener("edited", () => {
      const [name, falling] = [byId("sort").value, gallery.falling];
      const merged = name.startsWith("area ") ? `area ${palette.groupOf(Number(name.slice(5)))}` : name;
      fill(byId("sort"), measureOptions());
      gallery.sortBy(merged in MEASURES ? merged : "", falling);
    });
    const pictured = ROWS.filter(isPictured).length;
    byId("unpictured").hidden = Boolean(LIVE) || pictured === ROWS.length;
    fill(
      byId("unpictured"),
      `${whole(pictured)} of ${count(ROWS.length, "image")} are drawn, with confidence maps; the others show their own files. `,
      element("code", {}, "ifsce report OUT"),
      " draws them all, and ",
      element("code", {}, "ifsce review OUT"),
      " shows every image at full size.",
    );
  },

  sortBy(name, falling = MEASURES[name]?.falling ?? false) {
    const by = MEASURES[name];
    byId("sort").value = name;
    gallery.bins = by && binned(by.values(), by.discrete);
    gallery.picked = null;
    fill(byId("spread"), gallery.bins && histogram(gallery.bins, by, { pick: gallery.pick }));
    gallery.sort(falling);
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

  filter(page = 0) {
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
    gallery.turn(page);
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
    if (tiles.length) tiles[0].firstChild.tabIndex = 0;
    pager(byId("pages"), gallery.page, pages, (wanted) => gallery.focus(wanted * PAGE));
    gallery.showMarks();
    gallery.illustrate(tiles.map((cell) => cell.firstChild));
    announce("moved");
  },

  tile(row, place) {
    const name = MEASURES[byId("sort").value] ? byId("sort").value : "confidence";
    const flag =
      DATA.flags[row] && element("span.badge", { title: DATA.flags[row] }, AREA[row] ? "Flag" : "Empty");
    const tile = element(
      "button.tile",
      {
        row,
        place,
        tabIndex: -1,
        title: PATHS[row],
        onclick: () => viewer.open(gallery.rows, place, gallery.resume),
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
    const mark = { tabIndex: -1, title: "Mark as bad (X)", onclick: () => marks.toggle(row) };
    return element("div.cell", {}, tile, element("button.tick", mark));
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

  /** An image leaves the list once its mark no longer passes the filter, but not while it is open. */
  followMarks() {
    if (viewer.dialog.open || !byId("only").value.endsWith("marked")) return gallery.showMarks();
    const place = document.activeElement.closest(".tile")?.place;
    gallery.filter(gallery.page);
    if (place !== undefined) gallery.focus(place);
  },

  showMarks() {
    for (const tile of byId("tiles").querySelectorAll(".tile")) {
      const isMarked = tile.classList.toggle("marked", marks.rows.has(tile.row));
      Object.assign(tile.nextSibling, { ariaPressed: isMarked, textContent: isMarked ? "Marked" : "Mark" });
    }
    byId("save-marks").hidden = !marks.rows.size;
    byId("save-marks").textContent = `Save the list of ${whole(marks.rows.size)} marked`;
  },

  /** Come back from the viewer. */
  resume(place) {
    gallery.focus(place);
    gallery.followMarks();
  },

  /** Go to a place in `rows`, on whichever page it is. */
  focus(place) {
    if (!gallery.rows.length) return;
    place = clamp(place, 0, gallery.rows.length - 1);
    if (Math.floor(place / PAGE) !== gallery.page) gallery.turn(Math.floor(place / PAGE));
    const tiles = byId("tiles").querySelectorAll(".tile");
    for (const tile of tiles) tile.tabIndex = tile.place === place ? 0 : -1;
    tiles[place % PAGE].focus();
  },

  /** Whether the key was for the gallery. */
  press(key) {
    const tile = document.activeElement.closest(".tile");
    const pointed = !gallery.byKeys && byId("tiles").querySelector(".cell:hover .tile");
    if (key !== "x") gallery.byKeys = true;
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
      x: () => (pointed || tile) && marks.toggle((pointed || tile).row),
      c: () => colors.choose(!colors.distinct),
      "/": () => byId("search").focus(),
    }[key];
    action?.();
    return Boolean(action);
  },
};

/** One picture of a tile. The style sheet shrinks it to the room that there is. */
function frame(pictures, part) {
  const hasMask = pictures.labels || pictures.mask;
  if (!(hasMask || (pictures.photo && part !== "mask")))
    return element(
      "span.frame.quiet",
      { title: pictures.fault ?? "" },
      LIVE ? "Cannot be drawn" : "Not drawn yet",
    );
  const canvas = fit(element("canvas"), pictures.row, 240, 240);
  canvas.removeAttribute("style");
  const view = new View(canvas, pictures, [pictures], {
    left: 0,
    top: 0,
    zoom: canvas.width / WIDTH[pictures.row],
  });
  if (part === "mask" || !pictures.photo) cover(canvas, view.classes());
  else view.photo();
  if (part === "borders") outline(canvas, view.classes(true), BORDER, 0.8);
  if (part !== "mask") view.zones(false);
  return element("span.frame", {}, canvas);
}
