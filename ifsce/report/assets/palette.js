// The user's edits to the collection's classes. Entries with equal names are one class, in the first's colour.

const caseless = (name) => name.toLowerCase().toUpperCase();

const palette = {
  entries: structuredClone(DATA.palette?.entries ?? []),
  saved: JSON.stringify(DATA.palette?.entries ?? []),

  /** The label that each entry has in this run's masks. */
  labels: DATA.palette?.entries.map((entry) => DATA.palette.names.indexOf(entry.name) + 1) ?? [],

  /** The first entry with this one's name. */
  leader: (entry) => palette.entries.find((other) => other.name === entry.name),
  nameOf: (label) => palette.entries[palette.labels.indexOf(label)].name,
  colorOf: (label) => palette.leader(palette.entries[palette.labels.indexOf(label)]).color,
  isUnsaved: () => JSON.stringify(palette.entries) !== palette.saved,

  /** Typed text as a run reads it. A run refuses names that differ only in case, so those of `others` win. */
  spelled(text, others) {
    const spaced = text.toWellFormed().replace(/[\s\p{Cc}]+/gu, " ");
    const name = spaced.replace(/^[ \u200b\u2060]+|[ \u200b\u2060]+$/g, "").normalize("NFC");
    return others.find((other) => caseless(other.name) === caseless(name))?.name ?? name;
  },

  reset() {
    palette.entries = structuredClone(DATA.palette.entries);
    palette.saved = JSON.stringify(palette.entries);
  },

  save() {
    const blanks = new RegExp(`"${DATA.palette.blank} (\\d+) (name|color)"`, "g");
    const value = (_, position, key) => JSON.stringify(palette.entries[position][key]);
    download("palette.json", DATA.palette.text.replace(blanks, value));
    palette.saved = JSON.stringify(palette.entries);
  },
};
