// The images that the user marks as bad. They are remembered by path and content, wherever OUT moves, for as
// long as the settings stay the same.

const KEY_DIGITS = DATA.keys.length / PATHS.length;

const marks = {
  key: `marks ${ALBUM.basis}`,
  rows: new Set(),
  nameOf: (row) => `${DATA.keys.slice(KEY_DIGITS * row, KEY_DIGITS * (row + 1))} ${PATHS[row]}`,

  restore() {
    const names = new Set(LIVE ? LIVE.marks : memory.read(marks.key));
    marks.rows = new Set(names.size ? ROWS.filter((row) => names.has(marks.nameOf(row))) : []);
    announce("marked");
  },

  toggle(row) {
    if (!marks.rows.delete(row)) marks.rows.add(row);
    const [name, isMarked] = [marks.nameOf(row), marks.rows.has(row)];
    if (LIVE) live.mark(name, isMarked);
    else {
      // The others may be of images that this run lacks, as after `--sample`.
      const others = (memory.read(marks.key) ?? []).filter((other) => other !== name);
      memory.write(marks.key, isMarked ? [...others, name] : others);
    }
    announce("marked");
  },

  /** A list of full paths, which `ifsce run` takes as an input. It is UTF-8 text, with a path to a line. */
  save() {
    const root = DATA.summary.input.replace(/\/$/, "");
    const files = Array.from(Uint32Array.from(marks.rows).sort(), (row) => `${root}/${fileOf(row)}`);
    const fits = (file) => file.isWellFormed() && !/[\n\r\ufffd]/.test(file);
    const { true: listed = [], false: unlisted = [] } = Object.groupBy(new Set(files), fits);
    if (listed.length) download("marked.txt", listed.map((file) => `${file}\n`).join(""));
    byId("unlisted").hidden = !unlisted.length;
    byId("unlisted").textContent =
      `A text file cannot name ${count(unlisted.length, "image")}, so the list lacks ${unlisted.join(", ")}. ` +
      "Rename such files, or give them to the run as inputs of their own.";
  },
};
