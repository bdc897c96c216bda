// Drawing the layers of an image's sheets, for a tile of the gallery and for the viewer alike.

const CRISP = 2; // from this many screen pixels for one of the image's, they are shown as squares

class View {
  /** `sheets` go from coarse to fine. The canvas starts at `left` and `top`, with `zoom` pixels to one. */
  constructor(canvas, pictures, sheets, { left, top, zoom }) {
    Object.assign(this, { canvas, pictures, sheets, left, top, zoom });
    this.isTaught = sheets.some(({ strokes }) => strokes);
  }

  /** Where a sheet's source goes. Edges fall on whole pixels, so that no seam shows between two. */
  placeOf(sheet, source) {
    const [x, y] = [sheet.left - this.left, sheet.top - this.top];
    const edges = [x, y, x + source.width * sheet.step, y + source.height * sheet.step];
    const [left, top, right, bottom] = edges.map((edge) => Math.round(edge * this.zoom));
    return [left, top, right - left, bottom - top];
  }

  photo() {
    for (const sheet of this.sheets.filter(({ photo }) => photo)) {
      const smooth = sheet.step > 1 || this.zoom < CRISP;
      cover(this.canvas, sheet.photo, { smooth, place: this.placeOf(sheet, sheet.photo) });
    }
  }

  /**
   * A canvas like the view's, of `paint(sheet)` for each sheet that has the layer `name`. A sheet keeps what
   * it painted for as long as `look` stays the same.
   */
  layer(name, look, paint) {
    const layer = canvasOf(this.canvas.width, this.canvas.height);
    for (const sheet of this.sheets.filter((each) => each[name])) {
      sheet.painted ??= {};
      if (sheet.painted[name]?.look !== look) sheet.painted[name] = { look, source: paint(sheet) };
      const place = this.placeOf(sheet, sheet.painted[name].source);
      layer.getContext("2d").clearRect(...place);
      cover(layer, sheet.painted[name].source, { place });
    }
    return layer;
  }

  /** The grids called `name`, in the colours that `colorOf` gives to the values up to `most`. */
  colored(name, most, colorOf) {
    const look = String(Array.from({ length: most }, (_, at) => colorOf(at + 1)));
    return this.layer(name, look, (sheet) => painted(sheet[name], colorOf));
  }

  colorOf(label, distinct) {
    const { row, colors: own } = this.pictures;
    if (this.isTaught) return teaching.colorOf(label, distinct);
    return label > LABELS[row] ? vividColor(label) : shownColor(label, own?.[label - 1], distinct);
  }

  classes(distinct = colors.distinct) {
    const { row } = this.pictures;
    const most = this.isTaught ? teaching.names.length : LABELS[row];
    if (!this.sheets.some(({ mask }) => mask))
      return this.colored("labels", most, (label) => this.colorOf(label, distinct));
    const layer = this.layer("mask", "", ({ mask }) => mask);
    const pairs = classesOf(row).map(({ label, own }) => [
      own,
      shownColor(label, own, distinct) ?? "#808080",
    ]);
    recolor(
      layer,
      pairs.filter(([own, shown]) => own !== shown),
    );
    return layer;
  }

  strokes() {
    const layer = this.colored("strokes", teaching.names.length, (label) => teaching.colorOf(label));
    cover(this.canvas, layer);
    outline(this.canvas, layer, ZONE);
  }

  truth() {
    return this.colored("truth", LABELS[this.pictures.row], (label) => this.colorOf(label));
  }

  errors() {
    return this.layer("truth", "errors", ({ truth, labels }) => {
      const values = truth.values.map((label, at) => label && 1 + (label !== labels.values[at]));
      return painted({ ...truth, values }, (value) => (value === 2 ? WRONG : "#111111"));
    });
  }

  confidence() {
    return this.layer("confidence", "", ({ confidence, labels, steps }) =>
      painted(confidence, (step) => doubtColor(step / steps), labels.values),
    );
  }

  objects() {
    if (!this.sheets.some(({ objects }) => objects)) return;
    outline(
      this.canvas,
      this.layer("objects", "", ({ objects }) => painted(objects, vividColor)),
      OBJECT,
    );
  }

  zones(named) {
    if (this.sheets.some(({ zoning }) => zoning)) {
      const layer = this.layer("zoning", "", ({ zoning }) => painted(zoning, () => ZONE));
      outline(this.canvas, layer, ZONE);
      cover(this.canvas, layer);
    }
    const [pen, unit] = [this.canvas.getContext("2d"), devicePixelRatio];
    const onCanvas = ([x, y]) => [(x - this.left) * this.zoom, (y - this.top) * this.zoom];
    const lines = new Path2D();
    for (const ring of this.pictures.zones.flatMap(({ rings }) => rings)) {
      ring.forEach((point, at) => lines[at ? "lineTo" : "moveTo"](...onCanvas(point)));
      lines.closePath();
    }
    Object.assign(pen, {
      lineJoin: "round",
      strokeStyle: "#000a",
      lineWidth: (named ? 3.5 : 2) * unit,
    }).stroke(lines);
    Object.assign(pen, { strokeStyle: ZONE, lineWidth: (named ? 1.5 : 1) * unit }).stroke(lines);
    Object.assign(pen, { font: `600 ${12 * unit}px system-ui`, textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { fillStyle: ZONE, strokeStyle: "#000", lineWidth: 3 * unit });
    for (const zone of named ? this.pictures.zones : []) {
      const { name, corner } = zone;
      const width = pen.measureText(name).width;
      const [[left, top], [right, bottom]] = (zone.box ??= boxOf(corner ? [corner] : zone.rings.flat())).map(
        onCanvas,
      );
      if (!corner && width > right - left) continue; // until the user zooms in
      const place = corner
        ? [left + width / 2 + 4 * unit, top + 11 * unit]
        : [(left + right) / 2, Math.min(top + 11 * unit, (top + bottom) / 2)];
      pen.strokeText(name, ...place);
      pen.fillText(name, ...place);
    }
  }
}

const boxOf = (points) =>
  [Math.min, Math.max].map((extreme) => points.reduce((a, b) => [extreme(a[0], b[0]), extreme(a[1], b[1])]));

/** A layer's value at a place in the image, from the finest sheet that has it. */
function valueAt(sheets, name, [x, y]) {
  for (const sheet of sheets.toReversed()) {
    const [grid, across, down] = [sheet[name], (x - sheet.left) / sheet.step, (y - sheet.top) / sheet.step];
    if (grid && across >= 0 && down >= 0 && across < grid.width && down < grid.height)
      return grid.values[Math.floor(down) * grid.width + Math.floor(across)];
  }
}
