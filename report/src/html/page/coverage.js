// The view of what the latest sweep or search of a scenario tried: a table of fault kinds by tools, and the invariants.

/** For each group and each site (`kind@tool`), how many listed runs a fault struck there, and how they ended. */
const RUNS_BY_SITE = new Map(GROUPS.map((group) => [group, new Map()]));
for (const run of RUNS.filter((run) => !run.isShrunkCopy)) {
  const cells = RUNS_BY_SITE.get(run.group);
  for (const site of new Set(run.faults?.map(faultSite))) {
    if (!cells.has(site)) cells.set(site, { runs: 0, passed: 0, failed: 0 });
    const cell = cells.get(site);
    cell.runs += 1;
    cell.passed += run.verdict === "passed";
    cell.failed += run.verdict === "failed";
  }
}

/** The latest sweep or search of each subject. A subject that has only been replayed has its latest replay. */
const COVERED_GROUPS = SUBJECTS.map((subject) => {
  const groups = GROUPS.filter((group) => group.subject === subject);
  return groups.find((group) => group.is_latest_sweep) ?? groups[0];
});

/**
 * `strikes` has each site where a fault could strike or did, with how often it did. A search counted those itself.
 * `runs` has the listed runs at each site.
 */
function coverageOf(group) {
  const runs = RUNS_BY_SITE.get(group);
  const strikes = new Map(Object.entries(group.possible_faults ?? {}).flatMap(([tool, kinds]) =>
    Object.entries(kinds).map(([kind, count]) => [faultSite(`${kind}@${tool}`), count])));
  if (!group.search_coverage) runs.forEach((cell, site) => strikes.set(site, cell.runs));
  return { strikes, runs, untried: [...strikes.values()].filter((count) => count === 0).length };
}

function faultMap(group) {
  const { strikes, runs: runsAt } = coverageOf(group);
  const itsFailures = FAILURES.filter((failure) => failure.events.some(({ event, test }) => event === "failed" && test === group.index));
  const causes = new Set(itsFailures.flatMap((failure) => failure.faults).map(faultSite));
  const struck = [...strikes.keys()].filter((site) => strikes.get(site) > 0);
  const toolOf = (site) => site.slice(site.indexOf("@") + 1);
  // Tools that caused a failure come first, then those struck most, since a phone shows only the first few.
  const sitesAt = (tool, sites) => [...sites].filter((site) => toolOf(site) === tool).length;
  const tools = [...new Set([...strikes.keys()].map(toolOf))].sort().sort((a, b) =>
    sitesAt(b, causes) - sitesAt(a, causes) || sitesAt(b, struck) - sitesAt(a, struck));
  const heading = (tool) => [
    tool.split(/(?<=_)/).map((word) => [word, el("wbr")]),
    group.possible_faults && el("div.tried", {}, ` ${sitesAt(tool, struck)}/${sitesAt(tool, strikes.keys())}`),
  ];
  const cell = (fault) => {
    if (!strikes.has(fault)) return el("td");
    if (strikes.get(fault) === 0) return el("td.untried", { title: `Try it with --inject ${fault}` }, "untried");
    if (!runsAt.has(fault)) return el("td.quiet", {}, "not listed");
    const { runs, passed, failed } = runsAt.get(fault);
    const [tone, words] =
      failed > 0 ? ["failed", `✕ ${number(failed)} of ${number(runs)}`]
      : passed < runs ? ["doubt", `? ${number(runs - passed)} of ${number(runs)}`]
      : ["passed", `✓ ${number(runs)}`];
    const href = viewUrl("runs", { command: group.started, subject: group.subject, fault });
    return el(`td.${tone}.${failed > 0 && causes.has(fault) ? "cause" : ""}`, {}, el("a.stop", { href }, words));
  };
  const rows = DATA.kinds
    .filter(([kind]) => tools.some((tool) => strikes.has(`${kind}@${tool}`)))
    .map(([kind]) => el("tr", {}, el("th", { scope: "row", title: FAULT_DESCRIPTIONS.get(kind) }, kind), tools.map((tool) => cell(`${kind}@${tool}`))));
  return el("div.wide", { tabindex: 0 }, table("map", ["Fault", ...tools.map(heading)], rows));
}

/** In how many runs each invariant held and was violated: the most violated first, then those never exercised. */
function invariantTable(group) {
  const invariants = Object.entries(group.invariants).map(([name, counts]) => ({ name, ...counts }));
  invariants.sort((a, b) => b.violated - a.violated || (a.held > 0) - (b.held > 0));
  const row = ({ name, held, violated }) => {
    const isApart = held + violated === 0 && !group.never_exercised.includes(name);
    const result = violated > 0 ? badge("failed", "violated") : held > 0 ? badge("passed", "held") : badge(isApart ? "counted-apart" : "never-exercised");
    return el("tr.invariant", {},
      el("td", {}, result),
      el("td", {}, name),
      el("td", {},
        violated > 0 && [link("runs", { command: group.started, subject: group.subject, invariant: name }, `violated in ${counted(violated, "run")}`), held > 0 && ", "],
        held > 0 && `held in ${counted(held, "run")}`,
        isApart && "Only the extra fault-free run exercises it."));
  };
  return table("list", ["Result", "Invariant", "Runs"], invariants.map(row));
}

function coverageView(query) {
  if (COVERED_GROUPS.length === 0) return el("p", {}, "The store has no runs.");
  const group = COVERED_GROUPS.find(({ subject }) => subject === query.get("subject")) ?? COVERED_GROUPS[0];
  const { strikes, untried } = coverageOf(group);
  const listed = RUNS.filter((run) => run.group === group && !run.isShrunkCopy && run.faults).length;
  const choose = ({ target }) => (location.hash = viewUrl("coverage", { subject: target.value }));
  return [
    el("h1", {}, "Faults by tools"),
    el("div.filters", {}, menu("Scenario", "subject", SUBJECTS.map((value) => [value, value]), group.subject, choose)),
    el("p.quiet", {}, commandOf(group.started)),
    el("p", {},
      group.possible_faults ? `${number(untried)} of ${counted(strikes.size, "cell")} untried.` : "Only the faults that struck are shown.",
      !group.is_latest && " The agent has been replayed since, so a failure here may be mended.",
      listed < group.total && ` The cells count only ${number(listed)} of ${counted(group.total, "run")}.`),
    strikes.size > 0 && faultMap(group),
    group.never_struck.length > 0 && el("p.never-struck", {}, `Never struck: ${group.never_struck.join(", ")}.`),
    el("p.quiet", {},
      "A cell counts the runs in which that fault struck that tool: ✓ all passed, ✕ some failed, ? some were not judged. ",
      "A run may have several faults, and counts in the cell of each, so look first at the solid cells: those are the faults ",
      "of the smallest run that shows each failure. A cell is blank if this command could not put the fault there. ",
      "Under each tool is how many of its kinds of fault struck."),
    el("h2", {}, "Invariants"),
    invariantTable(group),
  ];
}
