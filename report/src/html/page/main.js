// The frame around the views: routing by the URL's fragment, keyboard shortcuts, and the colour theme.

const VIEWS = new Map([
  ["overview", overview],
  ["runs", runsView],
  ["run", runView],
  ["coverage", coverageView],
  ["checklist", checklistView],
  ["rows", rowsView],
]);

const TABS = [
  link("overview", {}, "Overview"),
  ...(GROUPS.length > 0 ? [link("runs", {}, "Runs"), link("coverage", {}, "Coverage")] : []),
  ...DATA.checklists.map((list, index) => link("checklist", { list: index }, titleOf(list))),
];

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

const main = el("main", { tabindex: -1 });
const KEY_HELP = [["j k", "next, previous"], ["Enter", "open"], ["/", "search"], [`1–${Math.min(TABS.length, 9)}`, "tabs"], ["t", "light or dark"]];
document.body.append(
  el("header", {}, el("b", {}, "dryworld"), el("nav", {}, TABS), el("button", { click: switchTheme }, "Light / dark")),
  main,
  el("footer.quiet", {},
    el("p.keys", {}, KEY_HELP.map(([keys, what]) => el("span", {}, el("kbd", {}, keys), ` ${what}`))),
    el("p", {}, `Made by dryworld ${DATA.dryworld} at ${formatTime(DATA.made)}.`)));

function showCurrentView() {
  const [name, rest] = location.hash.slice(1).split("?");
  const [view, query] = [VIEWS.has(name) ? name : "overview", new URLSearchParams(rest)];
  const menuInUse = document.activeElement.matches("select");
  main.replaceChildren(el("div", {}, VIEWS.get(view)(query)));
  const tab = ["checklist", "rows"].includes(view) ? viewUrl("checklist", { list: query.get("list") }) : viewUrl(view === "run" ? "runs" : view);
  TABS.forEach((node) => node.setAttribute("aria-current", node.getAttribute("href") === tab ? "page" : "false"));
  document.title = `${main.querySelector("h1")?.textContent ?? "Report"} · dryworld`;
  ((menuInUse && main.querySelector("select")) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Moves the focus `by` that many among the elements of class `stop`. */
function moveFocus(by) {
  const stops = [...main.querySelectorAll(".stop")];
  stops[Math.max(0, Math.min(stops.indexOf(document.activeElement) + by, stops.length - 1))]?.focus();
}

function focusSearch() {
  if (!main.querySelector("input")) {
    history.pushState(null, "", viewUrl("runs"));
    showCurrentView();
  }
  main.querySelector("input").focus();
}

const SHORTCUTS = new Map([
  ["j", () => moveFocus(1)],
  ["k", () => moveFocus(-1)],
  ["/", focusSearch],
  ["t", switchTheme],
  ...TABS.slice(0, 9).map((tab, index) => [String(index + 1), () => tab.click()]),
]);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  let action = SHORTCUTS.get(event.key);
  if (document.activeElement.matches("input, select")) {
    // In a field, keys are text. Only Escape acts, and leaves the field.
    action = event.key === "Escape" ? () => main.focus() : undefined;
  }
  if (action) {
    event.preventDefault();
    action();
  }
});
addEventListener("hashchange", showCurrentView);
showCurrentView();
