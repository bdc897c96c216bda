// The tabs, the theme and the keyboard.

const TABS = [...document.querySelectorAll("[role=tab]")];
const BUILDERS = { classes: showClasses, failures: showFailures, run: showRun };
const panelOf = (tab) => byId(tab.getAttribute("aria-controls"));

/** Returns the panel's tab. A panel is built when it is first shown. */
function showPanel(name) {
  if (!byId(name).firstChild) BUILDERS[name](byId(name));
  for (const tab of TABS) {
    const chosen = panelOf(tab).id === name;
    Object.assign(tab, { ariaSelected: chosen, tabIndex: chosen ? 0 : -1 });
    panelOf(tab).hidden = !chosen;
  }
  return TABS.find((tab) => panelOf(tab).id === name);
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? usual) === "dark" ? "light" : "dark";
  setTheme(theme);
  memory.write("theme", theme === usual ? null : theme);
}

/** Whether the key did something. Fields keep the keys that they use themselves. */
function press({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
  if ((ctrlKey || metaKey) && key === "z" && teaching.isOn && !target.matches("[type=text]"))
    return Boolean(teaching.undo());
  if (ctrlKey || metaKey || altKey || byId("keys").open || applying.dialog.open) return false;
  if (target === byId("search") && (key === "Enter" || key === "ArrowDown"))
    return gallery.press("ArrowDown");
  if (target.matches("select, input:not([type=range], [type=checkbox], [type=radio])")) return false;
  if (target.matches("[type=range]") && key.startsWith("Arrow")) return false;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && TABS.includes(target)) {
    address.visit(panelOf(TABS.at((TABS.indexOf(target) + step) % TABS.length)).id).focus();
    return true;
  }
  if (key === "?") {
    byId("keys").showModal();
    return true;
  }
  const plain = key.length === 1 ? key.toLowerCase() : key;
  return viewer.dialog.open
    ? (LIVE && teaching.press(plain, shiftKey)) || viewer.press(plain, shiftKey)
    : !byId("images").hidden && gallery.press(plain);
}

for (const tab of TABS) tab.onclick = () => address.visit(panelOf(tab).id);
for (const box of document.querySelectorAll(".distinct")) box.onchange = () => colors.choose(box.checked);
byId("theme").onclick = switchTheme;
byId("show-keys").onclick = () => byId("keys").showModal();
byId("pending").onclick = () => address.visit("classes");
addEventListener("keydown", (event) => press(event) && event.preventDefault());
addEventListener("edited", () => (byId("pending").hidden = !palette.isEdited()));
addEventListener("storage", ({ key }) => key?.endsWith(marks.key) && marks.restore()); // from another tab
document.body.ariaBusy = true;
showHeading();
memory.ready().then(() => {
  setTheme(memory.read("theme"));
  palette.restore();
  marks.restore();
  stage.start();
  viewer.start();
  gallery.start();
  address.start();
  if (LIVE) for (const part of [applying, brush, teaching]) part.start();
  document.body.classList.toggle("live", Boolean(LIVE));
  document.body.ariaBusy = false;
});
