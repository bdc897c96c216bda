// Talking to `ifsce review`. None of this runs in the page on disk.

const SHEETS_KEPT = 96;
const REQUESTS_AT_ONCE = 2;

/** The sheets of one kind for what is on the stage, fetched from the middle outwards. */
class Tiles {
  constructor(route) {
    Object.assign(this, { route, kept: new Map(), wanted: [], loading: new Set(), version: 0, focus: null });
  }

  /** Those that are here, from coarse to fine. Outdated ones stand in until they are replaced. */
  sheets(row, step, { left, top, zoom }) {
    const [right, bottom] = [left + stage.canvas.width / zoom, top + stage.canvas.height / zoom];
    const side = LIVE.tile * step;
    const span = (from, to, size) => {
      const first = Math.max(0, Math.floor(from / side));
      return Array.from({ length: Math.ceil(Math.min(to, size) / side) - first }, (_, at) => first + at);
    };
    const [x, y] = this.focus ?? stage.center;
    const distance = ({ down, across }) => Math.hypot((across + 0.5) * side - x, (down + 0.5) * side - y);
    this.wanted = span(top, bottom, HEIGHT[row])
      .flatMap((down) => span(left, right, WIDTH[row]).map((across) => ({ row, step, down, across })))
      .sort((a, b) => distance(a) - distance(b));
    for (const key of this.wanted.map(JSON.stringify).filter((key) => this.kept.has(key)))
      this.keep(key, this.kept.get(key));
    this.fetch();
    const shows = (sheet) =>
      sheet.row === row &&
      (sheet.step === step || (sheet.step > step && sheet.version === this.version)) &&
      sheet.left < right &&
      sheet.top < bottom &&
      sheet.left + LIVE.tile * sheet.step > left &&
      sheet.top + LIVE.tile * sheet.step > top;
    return [...this.kept.values()].filter(shows).sort((a, b) => b.step - a.step);
  }

  /** Whether all that is on the stage is of this version or later. */
  has(version) {
    return this.wanted.every((place) => this.kept.get(JSON.stringify(place))?.version >= version);
  }

  keep(key, sheet) {
    this.kept.delete(key);
    this.kept.set(key, sheet);
    if (this.kept.size > Math.max(SHEETS_KEPT, 2 * this.wanted.length))
      this.kept.delete(this.kept.keys().next().value);
  }

  fetch() {
    for (const place of this.wanted) {
      const [key, { version }] = [JSON.stringify(place), this];
      if (this.loading.size >= REQUESTS_AT_ONCE) break;
      if (this.loading.has(key) || this.kept.get(key)?.version === version) continue;
      this.loading.add(key);
      live.track(async () => {
        const sheet = await live.ask(this.route, place).then(loadSheet, banner.fail);
        this.keep(key, { ...sheet, row: place.row, version });
        this.loading.delete(key);
        this.fetch();
        viewer.repaint();
      });
    }
  }
}

const live = {
  token: new URLSearchParams(location.search).get("token"),
  tiles: new Tiles("sheet"),
  pending: 0,
  queue: Promise.resolve(),

  address: (route, query) =>
    `${route}?${new URLSearchParams({ token: live.token, run: LIVE.run, ...query })}`,

  /** The answer to a request, which is a POST if it has a body. A refusal is thrown, as its sentence. */
  async ask(route, query, body) {
    const options = body && { method: "POST", body: JSON.stringify(body), keepalive: route !== "examples" };
    const response = await fetch(live.address(route, query), options).catch(() => {
      throw new Error(
        "ifsce review has stopped, so nothing is saved now. Start it again, and open the new address.",
      );
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  },

  /** Show that the server is at work while `act` runs. */
  async track(act) {
    byId("working").ariaBusy = ++live.pending > 0;
    try {
      return await act();
    } finally {
      byId("working").ariaBusy = --live.pending > 0;
    }
  },

  /** Changes reach the server in the order in which they were made. */
  inTurn(act) {
    const before = live.queue;
    return (live.queue = live.track(() => before.then(act).catch(banner.fail)));
  },

  pictures: (row, kind) => live.ask("pictures", { row, kind }).catch(({ message }) => ({ fault: message })),

  /** One value of a sheet is at most one pixel of the screen. */
  stepFor: ({ zoom }) => 2 ** Math.max(0, Math.floor(Math.log2(1 / zoom))),

  sheets(pictures, frame) {
    const step = live.stepFor(frame);
    const isFineEnough = pictures.fault || (step > 1 && step >= pictures.step);
    return [pictures, ...(isFineEnough ? [] : live.tiles.sheets(pictures.row, step, frame))];
  },

  mark: (name, marked) => live.inTurn(() => live.ask("mark", {}, { name, marked })),

  savePalette: () =>
    live.inTurn(async () => {
      if (!palette.isUnsaved()) return;
      const after = editable(palette.entries);
      await live.ask("palette", {}, { before: JSON.parse(palette.saved), after });
      palette.saved = JSON.stringify(after);
      palette.remember();
      announce("saved");
    }),
};

/** A line above everything else, for what went wrong. */
const banner = {
  fail({ message }) {
    const close = element("button.small", { onclick: () => byId("banner").hidePopover() }, "Close");
    // An open dialog makes all that is outside it inert.
    ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(byId("banner"));
    fill(byId("banner"), element("span", {}, message), close).showPopover();
  },
};
