// The first view: the latest result for each scenario and agent, and what has become of each failure.

const MAX_DOUBT_CARDS = 30;
/** With more latest results than this, those that passed are folded away. */
const MAX_UNFOLDED_RESULTS = 10;

const LATEST = GROUPS.filter((group) => group.is_latest);
/** The latest results that count by themselves, and not through the verdict of a comparison. */
const LATEST_ALONE = LATEST.filter((group) => !group.is_compared);

function doubtCard(group, { reason, runs, shown_by }) {
  const run = RUNS[shown_by];
  const faulted = run?.timeline?.steps.filter((step) => step.fault).slice(-MAX_EXCERPT) ?? [];
  return el("section.card.doubt", {},
    el("h3", {}, badge("not-judged"), " ", group.scenario, el("span.quiet", {}, ` · ${group.agentLabel}`)),
    el("p.summary", {}, prose(reason)),
    faulted.length > 0 && timeline(faulted),
    run?.timeline && stderrBlock(run.timeline),
    el("p", {},
      run && [el("a.stop", { href: viewUrl("run", { id: run.id, at: run.position }) }, "Open the whole run"), " · "],
      link("runs", { command: group.started, subject: group.subject, verdict: "not-judged" }, shareOfRuns(runs, group))),
    el("p.quiet", {}, commandOf(group.started)),
    LATEST.some((other) => other.scenario === group.scenario && other.started > group.started) &&
      el("p", {}, prose("A later command ran this scenario with another agent. If this agent was a mistake, such as a misspelt path, make the report with `--last`, or delete `runs.sqlite` to start afresh.")),
    run && replayCommands(run)[run.group.agentArgs ? 0 : 1]);
}

function doubtCards() {
  const all = LATEST.flatMap((group) => group.doubts.map((doubt) => ({ group, doubt })));
  const rest = all.slice(MAX_DOUBT_CARDS).map(({ group, doubt }) =>
    el("li", {}, badge("not-judged"), ` ${group.subject} · `, prose(doubt.reason), ` (${shareOfRuns(doubt.runs, group)})`));
  return [all.slice(0, MAX_DOUBT_CARDS).map(({ group, doubt }) => doubtCard(group, doubt)), rest.length > 0 && el("ul", {}, rest)];
}

/** The latest commands that did not pass for a reason that no run shows, once for each agent. */
const UNSUCCESSFUL_COMMANDS = DATA.endings
  .filter((ending) => ending.is_current && ending.notes.length > 0)
  .map((ending) => ({ ...ending, verdict: ending.notes.some((note) => note.verdict === "failed") ? "failed" : "not-judged" }));
const commandsWith = (verdict) => UNSUCCESSFUL_COMMANDS.filter((command) => command.verdict === verdict);

function commandCard({ verdict, notes, agent, started }) {
  const texts = [...new Set(notes.map((note) => note.text))];
  return el(`section.card.${toneOf(verdict)}`, {},
    el("h3", {}, badge(verdict), " The command as a whole", el("span.quiet", {}, ` · ${agent}`)),
    texts.slice(0, MAX_EXCERPT).map((text) => el("p.summary", {}, prose(text))),
    texts.length > MAX_EXCERPT && el("p", {}, `And ${number(texts.length - MAX_EXCERPT)} more.`),
    el("p.quiet", {}, commandOf(started)));
}

/** Such as `50 runs, 42 passed, 8 failed`, as the terminal has it. */
function runCounts(group) {
  const counts = [[group.passed, "passed"], [group.failed, "failed"], [group.not_judged, "not judged"]];
  return [counted(group.total, "run"), ...counts.filter(([count]) => count > 0).map(([count, word]) => `${number(count)} ${word}`)].join(", ");
}

function resultBadge(group, unmended) {
  const comparison = DATA.comparisons.find(({ started }) => started === group.started);
  const isBaseline = comparison?.releases.filter(({ agent }) => agent === group.agent).every(({ verdict }) => verdict === null);
  if (isBaseline && unmended.every((failure) => failure.is_allowed)) return badge("baseline");
  if (group.standing === "passed" && group.errored > 0) return badge("passed", "passed with errors");
  return group.standing === group.verdict ? badge(group.verdict) : badge(group.standing, group.standing === "failed" ? "still open" : "run again");
}

function resultRow(group) {
  const isExamined = group.recounted_runs !== 0;
  const unmended = FAILURES.filter((failure) => failure.group.subject === group.subject && failure.state !== "mended");
  const untried = unmended.filter((failure) => failure.not_tried_again).length;
  const behaviour = [
    group.isolated && `${["It was isolated", ...group.isolated.map((place) => `passing ${place} through`)].join(", ")}.`,
    isExamined && `${number(group.finished)} finished the task.`,
    group.errored > 0 && `In ${number(group.errored)} the agent ended with an error.`,
    group.blocked > 0 && `The guard blocked ${counted(group.blocked, "call")}.`,
    group.extra_runs.includes("failed") && "The run with no fault failed.",
    group.extra_runs.includes("not-judged") && "The run with no fault was not judged.",
    group.incomplete && "It was cut short.",
  ];
  const gaps = [
    untried > 0 && `No fix is proved for ${counted(untried, "earlier failure")}.`,
    group.recounted_runs !== null && group.recounted_runs < group.total && `Only ${number(group.recounted_runs)} of its runs could be judged again for this page.`,
    !GROUPS_WITH_FAULTS.has(group) && "No fault struck.",
    group.is_replay ? "This replayed only saved runs. Run all the seeds again." : group.never_exercised.length > 0 && `Never exercised: ${group.never_exercised.join(", ")}.`,
  ];
  return el("tr.result", {},
    el("td", {}, resultBadge(group, unmended)),
    el("td", {}, el("a.stop", { href: viewUrl("runs", { subject: group.subject }) }, group.subject),
      el("div.quiet", {}, group.is_compared ? "Part of a comparison" : commandOf(group.started))),
    el("td", {}, el("span.counts", {}, runCounts(group)), el("div.quiet", {}, behaviour.filter(Boolean).join(" "))),
    el("td.quiet", {}, gaps.filter(Boolean).join(" ")));
}

const GROUPS_WITH_FAULTS = new Set(RUNS.filter((run) => run.faults?.length > 0).map((run) => run.group));

/** The latest result for each scenario and agent, the worst first. */
function latestResults() {
  const [failed, notJudged, passed] = ["failed", "not-judged", "passed"].map((verdict) => LATEST.filter((group) => group.standing === verdict));
  const results = (groups) => groups.length > 0 && table("list.results", ["Verdict", "Scenario and agent", "Latest result", "Not tested"], groups.map(resultRow));
  if (LATEST.length <= MAX_UNFOLDED_RESULTS) return results([...failed, ...notJudged, ...passed]);
  return [
    results([...failed, ...notJudged]),
    passed.length > 0 && el("details", { open: passed.length === LATEST.length && "" }, el("summary", {}, `${number(passed.length)} that passed`), results(passed)),
  ];
}

/** The words beside the page's verdict: what keeps it from passing, or else what passed. */
function headline() {
  const listed = (phrases) => phrases.filter(([count]) => count > 0).map(([count, noun, rest]) => `${counted(count, noun)} ${rest}`).join(", ");
  const checklists = (verdict) => DATA.checklists.filter((list) => list.verdict === verdict);
  const comparisons = (verdict) => DATA.comparisons.filter((comparison) => comparison.current_verdict === verdict).length;
  if (DATA.verdict === "passed") {
    const selfTests = checklists("passed").filter((list) => list.self_test).length;
    const runs = (isReplay) => sum(LATEST_ALONE.filter((group) => group.is_replay === isReplay).map((group) => group.total));
    return listed([
      [comparisons("passed"), "comparison", "passed"],
      [runs(false), "run", "passed"],
      [runs(true), "replay", "passed"],
      [sum(LATEST_ALONE.map((group) => group.errored)), "run", "with an error in the agent"],
      [checklists("passed").length - selfTests, "checklist", "passed"],
      [selfTests, "self-test", "passed"],
      [failuresThatAre("mended").length, "failure", "mended"],
      [ALLOWED_FAILURES.length, "known failure", "allowed"],
    ]);
  }
  const problems = listed([
    [failuresThatAre("back").length, "failure", "back again"],
    [failuresThatAre("open").length, "failure", "open"],
    [comparisons("failed"), "comparison", "failed"],
    [checklists("failed").length, "checklist", "failed"],
    [commandsWith("failed").length, "command", "failed"],
    [sum(LATEST_ALONE.map((group) => group.not_judged + group.extra_runs.filter((verdict) => verdict === "not-judged").length)), "run", "not judged"],
    [comparisons("not-judged"), "comparison", "not judged"],
    [checklists("not-judged").length, "checklist", "not judged"],
    [commandsWith("not-judged").length, "command", "not judged"],
    [LATEST_ALONE.filter((group) => group.total === 0).length, "sweep", "with no finished run"],
    [LATEST.filter((group) => group.standing === "not-judged" && group.verdict === "passed").length, "scenario", "to run again with all its seeds"],
  ]);
  return problems || (GROUPS.length === 0 ? "Nothing was run" : "The latest results are no pass");
}

/** What the latest sweeps and searches left untried, as a link to the coverage. */
function notTested() {
  const sweeps = GROUPS.filter((group) => group.is_latest_sweep);
  const untried = sum(sweeps.map((group) => coverageOf(group).untried));
  const isExercised = (name) => sweeps.some((group) => Object.hasOwn(group.invariants, name) && !group.never_exercised.includes(name));
  const unexercised = new Set(sweeps.flatMap((group) => group.never_exercised).filter((name) => !isExercised(name))).size;
  const phrases = [
    untried > 0 && `${counted(untried, "pairing")} of a fault and a tool`,
    unexercised > 0 && `${counted(unexercised, "invariant")} that no scenario exercised`,
  ].filter(Boolean);
  return phrases.length > 0 && el("p.quiet.not-tested", {}, "Not tested: ", link("coverage", {}, phrases.join(", and ")), ".");
}

function overview() {
  const checklistCards = ({ passed }) =>
    DATA.checklists.map((list, index) => (list.verdict === "passed") === passed && checklistCard(list, index));
  const comparisonCards = ({ current }) =>
    DATA.comparisons.filter((comparison) => (comparison.current_verdict !== null) === current).map(comparisonCard);
  const section = (title, cards) => cards.length > 0 && [el("h2", {}, title), cards];
  return [
    el("h1", {}, badge(DATA.verdict), " ", headline()),
    comparisonCards({ current: true }),
    latestResults(),
    notTested(),
    [...failuresThatAre("back"), ...failuresThatAre("open")].map(failureCard),
    commandsWith("failed").slice(0, MAX_DOUBT_CARDS).map(commandCard),
    checklistCards({ passed: false }),
    commandsWith("not-judged").slice(0, MAX_DOUBT_CARDS).map(commandCard),
    doubtCards(),
    checklistCards({ passed: true }),
    section("Mended", failuresThatAre("mended").map(failureCard)),
    ALLOWED_FAILURES.length > 0 && [
      el("h2", {}, "Failures that the comparison allows"),
      el("p.quiet", {}, "These belong to the baseline, or to a release that was not found to be worse. They do not count in the page's verdict."),
      ALLOWED_FAILURES.map(failureCard),
    ],
    section("Earlier comparisons", comparisonCards({ current: false })),
    DATA.left_out.length > 0 && [el("h2", {}, "Left out of this page"), el("ul", {}, DATA.left_out.map((what) => el("li", {}, what)))],
  ];
}
