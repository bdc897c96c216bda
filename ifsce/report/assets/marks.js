// The images that the user marks as bad. They are remembered for as long as the settings stay the same.

const marks = {
  key: `marks ${DATA.out} ${ALBUM.basis}`,
  rows: new Set(),

  restore() {
    const paths = new Set(memory.read(marks.key));
    if (paths.size) marks.rows = new Set(ROWS.filter((row) => paths.has(PATHS[row])));
  },

  toggle(row) {
    if (!marks.rows.delete(row)) marks.rows.add(row);
    memory.write(
      marks.key,
      Array.from(marks.rows, (each) => PATHS[each]),
    );
    dispatchEvent(new Event("marked"));
  },

  /** A list of full paths, which `ifsce run` takes as an input. */
  save() {
    const root = DATA.summary.input.replace(/\/$/, "");
    const lines = Array.from(Uint32Array.from(marks.rows).sort(), (row) => `${root}/${PATHS[row]}\n`);
    download("marked.txt", lines.join(""));
  },
};
