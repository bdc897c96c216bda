// Applying the edits to the collection, and following any run in the same output folder.

const POLL = { idle: 2000, running: 400 }; // milliseconds
const STEPS = {
  discover: "Reading the images",
  classes: "Finding the classes",
  plan: "Planning",
  segment: "Segmenting",
  publish: "Writing the tables",
  report: "Drawing the page",
};

const applying = {
  dialog: byId("applying"),
  following: false, // a run of this page's
  timer: 0,

  start() {
    byId("apply").hidden = false;
    byId("apply").onclick = () => applying.offer();
    byId("run-choice").onchange = applying.describe;
    byId("start-run").onclick = applying.run;
    byId("stop-run").onclick = () => live.ask("stop", {}, {}).catch(banner.fail);
    byId("reload").onclick = () => location.reload();
    if (LIVE.fault) banner.fail({ message: LIVE.fault });
    if (palette.isUnsaved()) live.savePalette();
    applying.poll();
  },

  /** A run that was taught can only be taught again. */
  asked: () => (teaching.hasStrokes() && (LIVE.taught || byId("by-strokes").checked) ? { strokes: 1 } : {}),

  offer() {
    applying.dialog.showModal();
    if (applying.following) return;
    teaching.change();
    applying.describe();
  },

  describe: () =>
    live.inTurn(async () => {
      byId("run-choice").hidden = !teaching.hasStrokes() || LIVE.taught;
      fill(byId("same-command"));
      fill(byId("same-command"), copyable(await live.ask("command", applying.asked())));
    }),

  run() {
    byId("start-run").disabled = true;
    live.inTurn(async () => {
      byId("start-run").disabled = false;
      if (palette.isUnsaved()) throw new Error("The edits to the classes are not saved, so nothing was run.");
      await live.ask("apply", {}, applying.asked());
      applying.following = true;
      await applying.poll();
    });
  },

  async poll() {
    const status = await live.ask("status").catch(() => null);
    clearTimeout(applying.timer);
    applying.timer = setTimeout(
      applying.poll,
      status?.progress || applying.following ? POLL.running : POLL.idle,
    );
    if (!status) return;
    const { run, progress, own } = status;
    const isOurs = own?.status === null;
    const hasEnded = applying.following && !isOurs;
    const counts =
      progress?.step === "segment" && `: ${whole(progress.done)} of ${count(progress.total, "image")}`;
    const doing = progress
      ? `${STEPS[progress.step] ?? "Working"}${counts || "…"}`
      : isOurs
        ? "Starting…"
        : "";
    const isNewer = !doing && run !== "" && run !== LIVE.run;
    if (applying.wasRunning && !doing && !isNewer && palette.isUnsaved()) live.savePalette();
    Object.assign(applying, { following: isOurs, wasRunning: Boolean(doing) });
    byId("activity").textContent = doing || (run ? "" : "The last run has not finished");
    byId("reload").hidden = !isNewer;
    byId("start-run").hidden = isOurs;
    byId("stop-run").hidden = byId("run-progress").hidden = !isOurs;
    if (counts) byId("run-progress").value = progress.done / progress.total;
    else byId("run-progress").removeAttribute("value");
    if (isOurs) byId("run-state").textContent = doing;
    if (isOurs || hasEnded) byId("run-log").textContent = own.lines.join("\n");
    if (hasEnded) applying.conclude(own, isNewer);
    else if (isNewer && !LIVE.run) location.reload();
  },

  /** The status 1 means that some images failed, which the new page lists. */
  conclude({ status, stopped }, isNewer) {
    if (isNewer && status <= 1 && !stopped) {
      teaching.toggle(false);
      address.save();
      return location.reload();
    }
    const outcome = status === 0 ? "Done; nothing had changed." : "The run did not finish as it should.";
    byId("run-state").textContent = stopped ? "Stopped. Start again to go on from here." : outcome;
    if (!applying.dialog.open) applying.dialog.showModal();
  },
};
