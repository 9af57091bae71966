// The view of what was tried: a table of fault kinds by tools, and the invariants.

/** For each subject and each site (`kind@tool`), how many runs a fault struck there, and how they ended. */
const RUNS_BY_SITE = new Map(SUBJECTS.map((subject) => [subject, new Map()]));
for (const run of RUNS.filter((run) => !run.isShrunkCopy)) {
  const cells = RUNS_BY_SITE.get(run.group.subject);
  for (const site of new Set(run.faults?.map(faultSite))) {
    if (!cells.has(site)) cells.set(site, { runs: 0, passed: 0, failed: 0 });
    const cell = cells.get(site);
    cell.runs += 1;
    cell.passed += run.verdict === "passed";
    cell.failed += run.verdict === "failed";
  }
}

const groupsOf = (subject) => GROUPS.filter((group) => group.subject === subject);

/**
 * `cells` are the sites where a fault could strike or did, and `struck` those where one did. The model's sites are
 * left out for an agent that called no model.
 */
function coverageOf(subject) {
  const [groups, struck] = [groupsOf(subject), RUNS_BY_SITE.get(subject)];
  const hasModel = groups.some((group) => group.has_model);
  const possible = groups.flatMap((group) =>
    Object.entries(group.places).flatMap(([kind, tools]) =>
      tools.filter((tool) => hasModel || tool !== "model").map((tool) => faultSite(`${kind}@${tool}`))));
  const cells = new Set([...possible, ...struck.keys()]);
  return { cells, struck, untried: cells.size - struck.size };
}

/** In how many runs each invariant held and was violated: the most violated first, then those never exercised. */
function invariantsOf(subject) {
  const found = new Map();
  const entry = (name) => found.get(name) ?? found.set(name, { name, held: 0, violated: 0 }).get(name);
  for (const group of groupsOf(subject)) {
    for (const [name, runs] of Object.entries(group.held)) entry(name).held += runs;
    for (const [name, { runs }] of Object.entries(group.violated)) entry(name).violated += runs;
  }
  return [...found.values()].sort((a, b) => b.violated - a.violated || (a.held > 0) - (b.held > 0));
}

function faultMap(subject) {
  const { cells, struck } = coverageOf(subject);
  const smallest = groupsOf(subject).flatMap((group) => Object.values(group.violated).map(({ shown_by }) => RUNS[shown_by]));
  const causes = new Set(smallest.flatMap((run) => run?.faults ?? []).map(faultSite));
  const toolOf = (site) => site.slice(site.indexOf("@") + 1);
  // Tools that caused a failure come first, then those struck most, since a phone shows only the first few.
  const weight = (tool, sites) => [...sites].filter((site) => toolOf(site) === tool).length;
  const tools = [...new Set([...cells].map(toolOf))].sort().sort((a, b) =>
    weight(b, causes) - weight(a, causes) || weight(b, struck.keys()) - weight(a, struck.keys()));
  const heading = (tool) => tool.split(/(?<=_)/).map((word) => [word, el("wbr")]);
  const cell = (fault) => {
    if (!cells.has(fault)) return el("td");
    if (!struck.has(fault)) return el("td.untried", { title: `Try it with --inject ${fault}` }, "untried");
    const { runs, passed, failed } = struck.get(fault);
    const [tone, words] =
      failed > 0 ? ["failed", `✕ ${number(failed)} of ${number(runs)}`]
      : passed < runs ? ["doubt", `? ${number(runs - passed)} of ${number(runs)}`]
      : ["passed", `✓ ${number(runs)}`];
    return el(`td.${tone}.${failed > 0 && causes.has(fault) ? "cause" : ""}`, {}, el("a.stop", { href: viewUrl("runs", { subject, fault }) }, words));
  };
  const rows = DATA.kinds
    .filter(([kind]) => tools.some((tool) => cells.has(`${kind}@${tool}`)))
    .map(([kind, about]) => el("tr", {}, el("th", { scope: "row", title: about }, kind), tools.map((tool) => cell(`${kind}@${tool}`))));
  return el("div.wide", { tabindex: 0 }, table("map", ["Fault", ...tools.map(heading)], rows));
}

function coverageView(query) {
  if (SUBJECTS.length === 0) return el("p", {}, "The store has no runs.");
  const subject = SUBJECTS.includes(query.get("subject")) ? query.get("subject") : SUBJECTS[0];
  const { cells, untried } = coverageOf(subject);
  const [examined, total] = ["examined", "total"].map((field) => sum(groupsOf(subject).map((group) => group[field])));
  const invariant = ({ name, held, violated }) =>
    el("tr", {},
      el("td", {}, violated > 0 ? badge("failed", "violated") : held > 0 ? badge("passed", "held") : badge("never-exercised")),
      el("td", {}, name),
      el("td", {},
        violated > 0 && [link("runs", { subject, invariant: name }, `violated in ${counted(violated, "run")}`), held > 0 && ", "],
        held > 0 && `held in ${counted(held, "run")}`));
  const choose = ({ target }) => (location.hash = viewUrl("coverage", { subject: target.value }));
  return [
    el("h1", {}, "Faults by tools"),
    el("div.filters", {}, menu("Scenario", "subject", SUBJECTS.map((value) => [value, value]), subject, choose)),
    el("p", {}, `${number(untried)} of ${counted(cells.size, "cell")} untried.`,
      groupsOf(subject).length > 1 && ` This adds up ${groupsOf(subject).length} commands, between which the agent may have changed.`,
      examined < total && ` Only ${number(examined)} of ${counted(total, "run")} were examined for this page.`),
    faultMap(subject),
    el("p.quiet", {},
      "A cell counts the runs in which that fault struck that tool: ✓ all passed, ✕ some failed, ? some were not judged. ",
      "A run may have several faults, and counts in the cell of each, so look first at the solid cells: those are the faults ",
      "of the smallest run that shows each failure. A cell is blank if the fault has no place there, or if the task needs no such call."),
    el("h2", {}, "Invariants"),
    table("list", ["Result", "Invariant", "Runs"], invariantsOf(subject).map(invariant)),
  ];
}
