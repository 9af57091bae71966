// The frame around the views: addresses, keys, colours and printing.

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
const KEYS = [["j k", "next, previous"], ["Enter", "open"], ["/", "search"], [`1–${Math.min(TABS.length, 9)}`, "tabs"], ["t", "light or dark"]];
document.body.append(
  el("header", {}, el("b", {}, "dryworld"), el("nav", {}, TABS), el("button", { click: switchTheme }, "Light / dark")),
  main,
  el("footer.quiet", {},
    el("p.keys", {}, KEYS.map(([keys, what]) => el("span", {}, el("kbd", {}, keys), ` ${what}`))),
    el("p", {}, `Made by dryworld ${DATA.dryworld} at ${when(DATA.made)}.`)));

function show() {
  const [name, rest] = location.hash.slice(1).split("?");
  const [view, query] = [VIEWS.has(name) ? name : "overview", new URLSearchParams(rest)];
  const menuInUse = document.activeElement.matches("select");
  main.replaceChildren(el("div", {}, VIEWS.get(view)(query)));
  const tab = ["checklist", "rows"].includes(view) ? address("checklist", { list: query.get("list") }) : address(view === "run" ? "runs" : view);
  TABS.forEach((node) => node.setAttribute("aria-current", node.getAttribute("href") === tab ? "page" : "false"));
  document.title = `${main.querySelector("h1")?.textContent ?? "Report"} · dryworld`;
  ((menuInUse && main.querySelector("select")) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function move(by) {
  const stops = [...main.querySelectorAll(".stop")];
  stops[Math.max(0, Math.min(stops.indexOf(document.activeElement) + by, stops.length - 1))]?.focus();
}

function search() {
  if (!main.querySelector("input")) {
    history.pushState(null, "", address("runs"));
    show();
  }
  main.querySelector("input").focus();
}

const ACTIONS = new Map([
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["/", search],
  ["t", switchTheme],
  ...TABS.slice(0, 9).map((tab, index) => [String(index + 1), () => tab.click()]),
]);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = document.activeElement.matches("input, select") ? event.key === "Escape" && (() => main.focus()) : ACTIONS.get(event.key);
  if (action) {
    event.preventDefault();
    action();
  }
});
addEventListener("hashchange", show);
show();
