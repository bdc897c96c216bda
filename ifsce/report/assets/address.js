// The view, kept in the address after `#`, so that Back, Forward, a reload and a shared link all show it.

const ADDRESS_DELAY = 150; // milliseconds. Safari refuses a page that changes its address too often

const address = {
  timer: 0,
  restoring: false,
  usual: { tab: ROWS.length ? "images" : "failures", sort: MEASURES.confidence ? "confidence" : "" },

  start() {
    addEventListener("popstate", address.restore);
    addEventListener("beforeunload", () => address.save());
    for (const name of ["moved", "looked"]) {
      addEventListener(name, () => {
        clearTimeout(address.timer);
        address.timer = setTimeout(address.save, ADDRESS_DELAY);
      });
    }
    address.restore();
  },

  /** Only what differs from a fresh page. */
  describe() {
    const differing = (value, usual) => (value === usual ? null : value);
    const sort = byId("sort").value;
    const parts = {
      tab: differing(panelOf(TABS.find((tab) => tab.ariaSelected === "true")).id, address.usual.tab),
      search: differing(byId("search").value.toWellFormed(), ""),
      only: differing(byId("only").value, "all"),
      sort: differing(sort, address.usual.sort),
      falling: differing(gallery.falling, MEASURES[sort]?.falling ?? false),
      bars: gallery.picked,
      show: differing(byId("show").value, "pair"),
      page: differing(gallery.page + 1, 1),
      colors: colors.distinct === colors.usual ? null : colors.distinct ? "distinct" : "own",
      ...(viewer.dialog.open && {
        image: PATHS[viewer.row].toWellFormed(),
        layer: differing(viewer.layer, "overlay"),
        paint: teaching.isOn || null,
        look: stage.zoom && [stage.zoom.toPrecision(4), ...stage.center.map((place) => place.toFixed(1))],
      }),
    };
    return String(new URLSearchParams(Object.entries(parts).filter(([, value]) => value !== null)));
  },

  /** With `anew`, Back returns to the view before. */
  save({ anew = false } = {}) {
    clearTimeout(address.timer);
    if (address.restoring) return;
    const hash = `#${address.describe()}`;
    if (hash !== (location.hash || "#")) history[anew ? "pushState" : "replaceState"](null, "", hash);
  },

  /** Go to a panel, and return its tab. */
  visit(name) {
    address.save();
    const tab = showPanel(name);
    address.save({ anew: true });
    return tab;
  },

  /** Whatever an address asks for that this run lacks is left as on a fresh page. */
  restore() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const offered = (id, usual) =>
      [...byId(id).children].some(({ value }) => value === asked.get(id)) ? asked.get(id) : usual;
    const numbers = (name, size) => {
      const values = asked.get(name)?.split(",").map(Number);
      return values?.length === size && values.every((value) => value >= 0 && value < Infinity)
        ? values
        : null;
    };
    address.restoring = true;
    viewer.dialog.close();
    showPanel(TABS.map((tab) => panelOf(tab).id).find((id) => id === asked.get("tab")) ?? address.usual.tab);
    byId("search").value = asked.get("search") ?? "";
    byId("only").value = offered("only", "all");
    byId("show").value = offered("show", "pair");
    gallery.sortBy(offered("sort", address.usual.sort), { true: true, false: false }[asked.get("falling")]);
    gallery.picked = gallery.bins && numbers("bars", 2);
    gallery.filter(Math.floor(numbers("page", 1)?.[0] ?? 1) - 1);
    colors.choose(asked.has("colors") ? asked.get("colors") !== "own" : colors.usual);
    const row = asked.has("image")
      ? PATHS.findIndex((path) => path.toWellFormed() === asked.get("image"))
      : -1;
    teaching.toggle(Boolean(LIVE) && row >= 0 && asked.has("paint"));
    if (row >= 0) {
      const layers = Array.from(byId("layers").children, ({ value }) => value);
      viewer.layer = layers.includes(asked.get("layer")) ? asked.get("layer") : "overlay";
      const place = gallery.rows.indexOf(row);
      if (place < 0) viewer.open([row], 0);
      else viewer.open(gallery.rows, place, gallery.resume);
      const [zoom, ...center] = numbers("look", 3) ?? [];
      if (zoom) stage.look(Math.min(zoom, MOST_ZOOM), center);
    }
    address.restoring = false;
  },
};
