// The first view: what failed and why, what could not be judged, and what was never tried.

const MAX_CARDS = 30;
const MAX_EXCERPT = 8;

/**
 * Each violated invariant (`field` is `violated`) or each reason for not being judged (`doubts`), once for each
 * subject. The counts add up all commands, and the example run is from the newest.
 */
function mergedFindings(field) {
  const found = new Map();
  for (const group of GROUPS) {
    for (const [name, { runs, shown_by }] of Object.entries(group[field])) {
      const key = JSON.stringify([group.subject, name]);
      if (!found.has(key)) found.set(key, { name, group, runs: 0, total: 0, run: RUNS[shown_by] });
      found.get(key).runs += runs;
      found.get(key).total += group.total;
    }
  }
  return [...found.values()];
}

function findingCard(verdict, { name, group, runs, total, run }) {
  const details = run?.timeline;
  const violation = details?.violations.find((violation) => violation.name === name);
  const steps = details?.steps.filter((step) => step.fault || violation?.rows.includes(step.seq)).slice(-MAX_EXCERPT) ?? [];
  const isFailure = verdict === "failed";
  const others = { subject: group.subject, verdict, ...(isFailure && { invariant: name }) };
  return el(`section.card.${isFailure ? "failed" : "doubt"}`, {},
    el("h3", {}, badge(verdict), " ", group.scenario, isFailure && ` · ${name}`),
    el("p.summary", {}, isFailure ? violation?.summary : name),
    violation?.cure && el("p", {}, violation.cure),
    steps.length > 0 && timeline(steps, violation ? [violation] : []),
    details && stderrBlock(details),
    el("p", {},
      run && [el("a.stop", { href: viewUrl("run", { id: run.id, at: run.position }) }, "Open the whole run"), " · "],
      link("runs", others, `${number(runs)} of ${counted(total, "run")}`),
      el("span.quiet", {}, ` · ${group.agent} · ${formatTime(group.started)}`)),
    run && replayCommands(run, violation)[run.group.agentArgs ? 0 : 1]);
}

/** A card for each of the first findings, and one line for each of the rest. */
function findingCards(verdict, all) {
  const rest = all.slice(MAX_CARDS).map(({ name, group, runs, run }) =>
    el("li", {}, badge(verdict), " ", group.subject, " · ", run ? runLink(run, name) : name, ` (${counted(runs, "run")})`));
  return [all.slice(0, MAX_CARDS).map((finding) => findingCard(verdict, finding)), rest.length > 0 && el("ul", {}, rest)];
}

/** The commands that did not pass for a reason that no run shows, once for each agent. */
const UNSUCCESSFUL_COMMANDS = DATA.endings
  .filter((ending) => ending.notes.length > 0)
  .map((ending) => ({ ...ending, verdict: ending.notes.some((note) => note.verdict === "failed") ? "failed" : "not-judged" }));
const commandsWith = (verdict) => UNSUCCESSFUL_COMMANDS.filter((command) => command.verdict === verdict);

function commandCard({ verdict, notes, agent, started }) {
  const texts = [...new Set(notes.map((note) => note.text))];
  return el(`section.card.${verdict === "failed" ? "failed" : "doubt"}`, {},
    el("h3", {}, badge(verdict), " The command as a whole"),
    texts.slice(0, MAX_EXCERPT).map((text) => el("p.summary", {}, text)),
    texts.length > MAX_EXCERPT && el("p", {}, `And ${number(texts.length - MAX_EXCERPT)} more.`),
    el("p.quiet", {}, `${agent} · ${formatTime(started)}`));
}

function groupRow(group) {
  const counts = [[group.failed, "failed"], [group.notJudged, "not judged"], [group.passed, "passed"]];
  const words = counts.filter(([count]) => count > 0).map(([count, word]) => `${number(count)} ${word}`);
  const behaviour = [
    group.examined > 0 && `${number(group.finished)} finished the task.`,
    group.errored > 0 && `In ${number(group.errored)} the agent ended with an error.`,
    group.blocked > 0 && `The guard blocked ${counted(group.blocked, "call")}.`,
  ];
  const gaps = [
    group.examined < group.total && `Only ${number(group.examined)} of its runs were examined for this page.`,
    !GROUPS_WITH_FAULTS.has(group) && "No fault struck.",
    group.neverExercised.length > 0 && `Never exercised: ${group.neverExercised.join(", ")}.`,
  ];
  return el("tr", {},
    el("td", {}, badge(group.verdict)),
    el("td", {}, el("a.stop", { href: viewUrl("runs", { subject: group.subject }) }, group.subject), el("div.quiet", {}, formatTime(group.started))),
    el("td", {}, words.join(", ") || "No run finished", el("div.quiet", {}, behaviour.filter(Boolean).join(" "))),
    el("td.quiet", {}, gaps.filter(Boolean).join(" ")));
}

const GROUPS_WITH_FAULTS = new Set(RUNS.filter((run) => run.faults?.length > 0).map((run) => run.group));

/** The worst verdict on the page, and a sentence that says why. */
function headline() {
  const [total, failed, notJudged] = ["total", "failed", "notJudged"].map((field) => sum(GROUPS.map((group) => group[field])));
  const checklistCount = (verdict) => DATA.checklists.filter((list) => list.verdict === verdict).length;
  const empty = GROUPS.filter((group) => group.total === 0).length;
  const problems = [
    failed > 0 && `${number(failed)} of ${counted(total, "run")} failed`,
    checklistCount("failed") > 0 && `${counted(checklistCount("failed"), "checklist")} failed`,
    failed === 0 && commandsWith("failed").length > 0 && `${counted(commandsWith("failed").length, "command")} failed`,
    notJudged > 0 && `${counted(notJudged, "run")} not judged`,
    checklistCount("not-judged") > 0 && `${counted(checklistCount("not-judged"), "checklist")} not judged`,
    commandsWith("not-judged").length > 0 && `${counted(commandsWith("not-judged").length, "command")} not judged`,
    empty > 0 && `${counted(empty, "sweep")} with no finished run`,
  ].filter(Boolean);
  if (problems.length > 0) {
    const hasFailed = failed + checklistCount("failed") + commandsWith("failed").length > 0;
    return { verdict: hasFailed ? "failed" : "not-judged", words: problems.join(", ") };
  }
  const selfTests = DATA.checklists.filter((list) => list.self_test).length;
  const passes = [[total, "stored run"], [checklistCount("passed") - selfTests, "checklist"], [selfTests, "self-test"]]
    .filter(([count]) => count > 0)
    .map(([count, noun]) => counted(count, noun));
  if (passes.length === 0) return { verdict: "not-judged", words: "Nothing was run" };
  return { verdict: "passed", words: `${passes.join(" and ")} passed` };
}

function overview() {
  const { verdict, words } = headline();
  const untried = sum(SUBJECTS.map((subject) => coverageOf(subject).untried));
  const neverExercised = new Set(SUBJECTS.flatMap(invariantsOf).filter(({ held, violated }) => held + violated === 0).map(({ name }) => name)).size;
  const commandCount = new Set(DATA.endings.map(({ started }) => started)).size;
  const checklistCards = ({ passed }) =>
    DATA.checklists.map((list, index) => (list.verdict === "passed") === passed && checklistCard(list, index));
  return [
    el("h1", {}, badge(verdict), " ", words),
    commandCount > 1 &&
      el("p.quiet", {}, `This page adds up ${counted(commandCount, "command")}, so it may show what has since been mended. For the newest alone, add `, el("code", {}, "--last"), "."),
    untried + neverExercised > 0 &&
      el("p.quiet", {}, "Not tested: ", link("coverage", {}, `${counted(untried, "pairing")} of a fault and a tool, and ${counted(neverExercised, "invariant")}`), "."),
    findingCards("failed", mergedFindings("violated")),
    commandsWith("failed").slice(0, MAX_CARDS).map(commandCard),
    checklistCards({ passed: false }),
    commandsWith("not-judged").slice(0, MAX_CARDS).map(commandCard),
    findingCards("not-judged", mergedFindings("doubts")),
    checklistCards({ passed: true }),
    GROUPS.length > 0 && [
      el("h2", {}, "Scenarios"),
      table("list", ["Verdict", "Scenario and agent", "Runs", "Not tested"], GROUPS.map(groupRow)),
    ],
    DATA.left_out.length > 0 && [el("h2", {}, "Left out of this page"), el("ul", {}, DATA.left_out.map((what) => el("li", {}, what)))],
  ];
}
