// The images that the user marks as bad. They are remembered for as long as the settings stay the same.

const marks = {
  key: `marks ${DATA.out} ${ALBUM.basis}`,
  rows: new Set(),

  restore() {
    const paths = new Set(memory.read(marks.key));
    marks.rows = new Set(paths.size ? ROWS.filter((row) => paths.has(PATHS[row])) : []);
    dispatchEvent(new Event("marked"));
  },

  toggle(row) {
    if (!marks.rows.delete(row)) marks.rows.add(row);
    // The others may be of images that this run lacks, as after `--sample`.
    const others = (memory.read(marks.key) ?? []).filter((path) => path !== PATHS[row]);
    memory.write(marks.key, marks.rows.has(row) ? [...others, PATHS[row]] : others);
    dispatchEvent(new Event("marked"));
  },

  /** A list of full paths, which `ifsce run` takes as an input. */
  save() {
    const root = DATA.summary.input.replace(/\/$/, "");
    const lines = Array.from(Uint32Array.from(marks.rows).sort(), (row) => `${root}/${PATHS[row]}\n`);
    download("marked.txt", lines.join(""));
  },
};
