// The views of the checklists' evidence: each item's verdict, and the rows behind it.

const TITLES = new Map([["sandbox", "Sandbox checklist"], ["assay", "Assay Standard"], ["air", "AIR checklist"]]);
const MAX_ITEMS_ON_CARD = 5;

const titleOf = (list) => TITLES.get(list.name) ?? list.name;
const listBadge = (list) => [badge(list.verdict), list.state !== "current" && [" ", badge(list.state)], list.self_test && [" ", badge("self-test", "self-test")]];

/** Whether the item passed in evidence that is no longer current. Such a pass is not shown in green. */
const isOutdatedPass = (list, item) => item.verdict === "passed" && list.state !== "current";
const itemBadge = (list, item) => (isOutdatedPass(list, item) ? badge("out-of-date", "passed then") : badge(item.verdict));
const withReadableTime = (note) => note.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/, formatTime);

/** What the check concluded. If what it tested has changed since, that is said first. */
function conclusionOf({ conclusion: [first, ...rest], state }) {
  return first !== undefined && el("div.conclusion", {},
    el("p.summary", {}, state !== "current" && "When it was checked: ", prose(first)),
    rest.map((line) => el("p", {}, prose(line))));
}

function checklistCard(list, index) {
  const notPassed = ["failed", "not-judged"].flatMap((verdict) => list.items.filter((item) => item.verdict === verdict));
  const line = (item) => el("li", {}, itemBadge(list, item), " ", el("b", {}, item.title), " · ", prose(item.finding));
  const more = notPassed.length - MAX_ITEMS_ON_CARD;
  return el(`section.card.checklist.${toneOf(list.verdict)}`, {},
    el("h3", {}, listBadge(list), " ", titleOf(list)),
    conclusionOf(list),
    notPassed.length > 0 && el("ul.plain", {}, notPassed.slice(0, MAX_ITEMS_ON_CARD).map(line)),
    list.items.length > 0 &&
      el("p", {}, el("a.stop", { href: viewUrl("checklist", { list: index }) }, "Open the checklist"), more > 0 && ` · ${number(more)} more did not pass`),
    el("p.quiet", {}, prose(withReadableTime(list.notes[0]))));
}

function checklistView(query) {
  const list = DATA.checklists[Number(query.get("list"))];
  if (!list) return el("p", {}, "This page has no such checklist.");
  const row = (item, index) => {
    const rows = ({ label, key }, nth) =>
      el("div", {}, Object.hasOwn(list.timelines, key)
        ? el("a.stop", { href: viewUrl("rows", { list: Number(query.get("list")), item: index, nth }) }, label)
        : el("span.quiet", {}, `${label}: left out for want of room`));
    return el("tr", {},
      el("td", {}, itemBadge(list, item)),
      el("td", {}, el("b", {}, item.title), el("div.quiet", {}, item.id)),
      el("td", {}, prose(item.finding)),
      el("td", {}, item.links.map(rows)));
  };
  return [
    el("h1", {}, listBadge(list), " ", titleOf(list)),
    conclusionOf(list),
    el("ul.quiet", {}, [...list.notes, `The whole evidence is in ${list.folder}.`].map((note) => el("li", {}, prose(withReadableTime(note))))),
    list.items.length > 0 && table("list.checks", ["Verdict", "Check", "Finding", "Rows"], list.items.map(row)),
  ];
}

function rowsView(query) {
  const list = DATA.checklists[Number(query.get("list"))];
  const item = list?.items[Number(query.get("item"))];
  const { label, key, finding, replay } = item?.links[Number(query.get("nth"))] ?? {};
  if (key === undefined || !Object.hasOwn(list.timelines, key)) return el("p", {}, "This page has no such rows.");
  // A run's last row has the verdict of its invariants, which may differ from the checklist's, so it is
  // hidden.
  const steps = list.timelines[key].steps.filter((step) => step.action !== "run.end");
  const violated = item.verdict === "failed" ? list.timelines[key].steps.at(-1)?.row.violations : [];
  return [
    el("h1", {}, itemBadge(list, item), " ", item.title),
    el("p.quiet", {}, link("checklist", { list: query.get("list") }, titleOf(list)), ` · ${item.id} · ${label}`),
    el("p.summary", {}, prose(finding ?? item.finding)),
    timeline(steps, violated?.map(({ invariant, rows }) => ({ name: invariant, rows }))),
    replay && commandBox("Run the agent again", replay),
  ];
}
