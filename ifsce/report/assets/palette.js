// The user's edits to the collection's classes. Entries with equal names are one class, led by the first.

const caseless = (name) => name.toLowerCase().toUpperCase();
const isUnnamed = (name) => /^class \d+$/.test(name);

/** What users edit. `former` is the name that an entry had before a merge. */
const editable = (entries) =>
  entries.map(({ name, color }) => ({
    name,
    color,
    ignore: entries.some((other) => other.name === name && other.ignore),
  }));
const spelledOut = (entries) => JSON.stringify(editable(entries));

const palette = {
  key: `palette ${DATA.palette?.blank}`,
  entries: editable(DATA.palette?.entries ?? []),
  saved: spelledOut(DATA.palette?.entries ?? []),

  /** The label that each entry has in this run's masks. */
  labels: DATA.palette?.entries.map((entry) => DATA.palette.names.indexOf(entry.name) + 1) ?? [],

  group: (entry) => palette.entries.filter((other) => other.name === entry.name),
  leader: (entry) => palette.entries.find((other) => other.name === entry.name),
  entryOf: (label) => palette.entries[palette.labels.indexOf(label)],
  nameOf: (label) => palette.entryOf(label).name,
  colorOf: (label) => palette.leader(palette.entryOf(label)).color,
  isEdited: () => spelledOut(palette.entries) !== spelledOut(DATA.palette?.entries ?? []),
  isUnsaved: () => spelledOut(palette.entries) !== palette.saved,

  /** For each label of this run, the lowest that it is now merged with, or 0 if it is ignored. */
  groups: [],
  groupOf: (label) => palette.groups[label - 1],

  /** Typed text as a run reads it. A run refuses names that differ only in case, so those of `others` win. */
  spelled(text, others) {
    const spaced = text.toWellFormed().replace(/[\s\p{Cc}]+/gu, " ");
    const name = spaced.replace(/^[ \u200b\u2060]+|[ \u200b\u2060]+$/g, "").normalize("NFC");
    return others.find((other) => caseless(other.name) === caseless(name))?.name ?? name;
  },

  /** Rename a whole class. The name of another merges the two. */
  rename(entry, text) {
    const group = palette.group(entry);
    const others = palette.entries.filter((other) => !group.includes(other));
    const name = palette.spelled(text, others) || entry.name;
    const namesake = others.find((other) => other.name === name);
    if (namesake) return palette.join(group, namesake, name);
    if (group.length > 1) {
      for (const member of group) member.former ??= member.name;
      delete palette.leader(entry).former;
    }
    for (const member of group) member.name = name;
  },

  /** A name that the user gave outlasts one that a fit gave. */
  merge(entry, into) {
    const moved = palette.leader(entry) === entry ? palette.group(entry) : [entry];
    const isOwn = moved.length === palette.group(entry).length;
    palette.join(
      moved,
      into,
      isOwn && isUnnamed(into.name) && !isUnnamed(entry.name) ? entry.name : into.name,
    );
  },

  join(moved, into, name) {
    for (const member of [...moved, ...palette.group(into)]) {
      if (member.name !== name) member.former ??= member.name;
      Object.assign(member, { name, ignore: into.ignore });
    }
  },

  /** An entry gets its old name back. If the class's name was its own, the others get theirs. */
  part(entry) {
    const rest = palette.group(entry).filter((other) => other !== entry);
    const isOwner = !entry.former && (rest.every((other) => other.former) || palette.leader(entry) === entry);
    const [first, ...others] = isOwner ? rest : [entry];
    const isUsed = (name) => palette.entries.some((other) => caseless(other.name) === caseless(name));
    let name = first.former ?? first.name;
    for (let number = palette.entries.indexOf(first) + 1; isUsed(name); number++) name = `class ${number}`;
    for (const member of [first, ...others]) member.name = name;
    delete first.former;
  },

  /** Call this after every edit. */
  changed() {
    const names = DATA.palette?.names.map((_, at) => palette.nameOf(at + 1)) ?? [];
    palette.groups = names.map((name, at) =>
      palette.leader(palette.entryOf(at + 1)).ignore ? 0 : names.indexOf(name) + 1,
    );
    measureAreas();
    announce("edited");
  },

  /** Keep the edits for the next visit, along with a name that is still being typed. */
  remember(typing = null) {
    memory.write(palette.key, { entries: palette.entries, saved: palette.saved, typing });
  },

  restore() {
    const draft = COLLECTIVE && memory.read(palette.key);
    // The served page starts from palette.json, unless the draft goes on from that very file.
    if (LIVE?.classes) [palette.entries, palette.saved] = [editable(LIVE.classes), spelledOut(LIVE.classes)];
    if (draft && (!LIVE || draft.saved === palette.saved)) {
      Object.assign(palette, { entries: draft.entries, saved: draft.saved });
      if (draft.typing) palette.rename(palette.entries[draft.typing.position], draft.typing.text);
    }
    palette.changed();
  },

  /** The run's own file, with nothing changed but names, colours and what is ignored. */
  download() {
    const classes = DATA.palette.entries.map((entry, position) => {
      const { name, color, ignore } = palette.entries[position];
      return { ...entry, name, color, ignore };
    });
    const text = JSON.stringify(classes, null, 2).replaceAll("\n", "\n  ");
    download(
      "palette.json",
      DATA.palette.text.replace(`"${DATA.palette.blank}"`, () => text),
    );
    palette.saved = spelledOut(palette.entries);
  },
};
