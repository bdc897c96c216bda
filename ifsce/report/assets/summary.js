// The run as a whole: its heading, its failures, and the content of run.json.

const FAILURES_PER_PAGE = 200;
const WORK = DATA.summary.work ?? { runs: 1, seconds: DATA.summary.timings.total };

function showHeading() {
  const { input, settings, started } = DATA.summary;
  const name = input.split("/").findLast(Boolean) ?? input;
  const open = settings.detail == null ? "automatic k" : `detail ${settings.detail}`;
  const k = settings.k === "auto" ? open : `k = ${settings.k}`;
  const classes = COLLECTIVE
    ? `${count(DATA.palette.names.length, "class", "classes")} for the collection`
    : k;
  document.title = `${name} · ifsce review`;
  byId("name").textContent = name;
  byId("gist").textContent = [
    settings.method,
    classes,
    ...(started ? [duration(WORK.seconds), moment(started)] : []),
  ].join(" · ");
  byId("image-count").textContent = whole(ROWS.length);
  byId("failure-count").textContent = whole(DATA.failures.length);
  byId("failure-count").classList.toggle("bad", DATA.failures.length > 0);
}

function table(heads, rows) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, wrapping(cell))),
    );
  const body = element(
    "tbody",
    {},
    rows.map((cells) => line("td", cells)),
  );
  return element("table", {}, element("thead", {}, line("th", heads)), body);
}

function showFailures(panel) {
  if (!DATA.failures.length) return fill(panel, element("p.nothing", {}, "No image failed."));
  const [list, pages] = [
    element("div.failures"),
    element("nav.pager", { "aria-label": "Pages of failures" }),
  ];
  const label = "Search paths and reasons";
  const search = element("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: () => turn(0),
  });

  function turn(page) {
    const found = DATA.failures.filter((failure) =>
      folded(failure.join("\n")).includes(folded(search.value)),
    );
    fill(
      list,
      table(["Path", "Reason"], found.slice(page * FAILURES_PER_PAGE, (page + 1) * FAILURES_PER_PAGE)),
    );
    pager(pages, page, Math.ceil(found.length / FAILURES_PER_PAGE), turn);
  }

  turn(0);
  const about = element("p.quiet", {}, "They have no mask. The next run tries them again.");
  fill(
    panel,
    card(
      `${count(DATA.failures.length, "image")} failed`,
      element("div.tools", {}, about, search),
      list,
      pages,
    ),
  );
}

/** What a paper's methods section would say. */
function methodsParagraph() {
  const { images, versions } = DATA.summary;
  const settings = DATA.used.map(
    ([name, value]) =>
      `${name.replaceAll("_", " ")}: ${value.includes("/") ? value.split("/").at(-1) : value}`,
  );
  const names = DATA.palette?.names;
  const ignored = names?.filter((name) =>
    DATA.palette.entries.some((entry) => entry.name === name && entry.ignore),
  );
  const sentences = [
    `${count(ROWS.length, "image was", "images were")} segmented with ifsce ${versions.ifsce} (${settings.join("; ")}).`,
    names ? `All images shared these classes: ${names.join(", ")}.` : "Each image had classes of its own.",
    ignored?.length && `Pixels of ${ignored.join(" and ")} were left out of all areas.`,
    images.failed && `${count(images.failed, "further image")} could not be segmented.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function showRun(panel) {
  const { images, input, passed_over, scores, stages, started, timings, versions } = DATA.summary;
  if (!started) return fill(panel, element("p.nothing", {}, "The run has not finished."));
  const listed = (object, format) =>
    facts(Object.entries(object).map(([name, value]) => [name, format(value)]));
  const scored = Object.entries(STORED).filter(([name]) => scores?.[name] != null);
  const work = Object.entries(stages).map(([name, { computed, reused }]) => [
    name,
    whole(computed),
    whole(reused),
  ]);
  const cards = [
    card("The settings that were used", facts(DATA.used)),
    card(
      "Summary",
      facts([
        ["Input", input],
        ["Last run", moment(started)],
        [`Time, in ${count(WORK.runs, "run")}`, duration(WORK.seconds)],
        ...Object.entries(images).map(([status, number]) => [`Images ${status}`, whole(number)]),
        ["Other files", whole(passed_over)],
      ]),
    ),
    scored.length > 0 &&
      card(
        `Scores of ${count(scores.images, "image")}`,
        facts(scored.map(([name, [title]]) => [title, fixed(scores[name])])),
      ),
    card("Stages of the last run", table(["Stage", "Computed", "Reused"], work)),
    card("Time of the last run", listed(timings, duration)),
    card("Versions", listed(versions, String)),
  ];
  fill(
    panel,
    card("For a methods section", copyable(methodsParagraph(), "p")),
    card("The command", copyable(DATA.command)),
    element("div.cards", {}, cards),
  );
}
