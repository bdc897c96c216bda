// The run as a whole: its heading, its failures, and the content of run.json.

const FAILURES_PER_PAGE = 200;

function showHeading() {
  const { input, settings, started, timings } = DATA.summary;
  const name = input.split("/").findLast(Boolean) ?? input;
  const open = settings.detail == null ? "automatic k" : `detail ${settings.detail}`;
  const k = settings.k === "auto" ? open : `k = ${settings.k}`;
  const classes = COLLECTIVE
    ? `${count(DATA.palette.names.length, "class", "classes")} for the collection`
    : k;
  document.title = `${name} · ifsce review`;
  byId("name").textContent = name;
  byId("gist").textContent = [settings.method, classes, duration(timings.total), moment(started)].join(" · ");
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

function showRun(panel) {
  const { images, input, passed_over, scores, settings, stages, started, timings, versions } = DATA.summary;
  const listed = (object, format) =>
    facts(Object.entries(object).map(([name, value]) => [name, format(value)]));
  const setting = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? "–"));
  const scored = Object.entries(STORED).filter(([name]) => scores?.[name] != null);
  const work = Object.entries(stages).map(([name, { computed, reused }]) => [
    name,
    whole(computed),
    whole(reused),
  ]);
  const cards = [
    card(
      "Summary",
      facts([
        ["Input", input],
        ["Started", moment(started)],
        ...Object.entries(images).map(([status, number]) => [`Images ${status}`, whole(number)]),
        ["Other files", whole(passed_over)],
      ]),
    ),
    scored.length > 0 &&
      card(
        `Scores of ${count(scores.images, "image")}`,
        facts(scored.map(([name, [title]]) => [title, fixed(scores[name])])),
      ),
    card("Stages", table(["Stage", "Computed", "Reused"], work)),
    card("Settings", listed(settings, setting)),
    card("Time", listed(timings, duration)),
    card("Versions", listed(versions, String)),
  ];
  fill(panel, element("div.cards", {}, cards));
}
