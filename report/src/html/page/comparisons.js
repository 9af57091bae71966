// The card of a comparison: its verdict, each release's rates, and the checks behind each verdict.

const RELEASE_RATES = [["succeeded", "Succeeded"], ["finished", "Finished"], ["violated", "Violated"], ["critical", "Critical"], ["not_judged", "Not judged"]];

/** A count of runs, and below it the rate with its 95% interval. */
function rateCell([field, heading], release) {
  const { count, total, rate } = release[field];
  const percent = (share) => (share * 100).toFixed(1);
  return el(`td.${field}`, { "data-label": heading },
    el("span", {}, `${number(count)} of ${number(total)}`),
    rate && el("div.quiet", {}, `${percent(rate.value)}% (${percent(rate.low)} to ${percent(rate.high)})`));
}

function releaseConclusion({ name, verdict }, baseline) {
  const phrases = baseline === null
    ? { passed: "violated nothing", failed: "violated an invariant", "not-judged": "could not be judged" }
    : { passed: `is no worse than ${baseline}`, failed: `is worse than ${baseline}`, "not-judged": `could not be judged against ${baseline}` };
  return `${name} ${phrases[verdict]}.`;
}

function comparisonCard({ started, verdict, current_verdict, baseline, releases }) {
  const isReplaced = current_verdict !== verdict;
  const row = (release) =>
    el("tr.release", {},
      el("td", {}, release.verdict ? badge(release.verdict) : badge("baseline")),
      el("td", {}, el("b", {}, release.name)),
      RELEASE_RATES.map((rate) => rateCell(rate, release)));
  const check = ({ name, verdict, finding }) => el("li", {}, badge(verdict), " ", el("b", {}, name), " · ", el("span.finding", {}, prose(finding)));
  const judged = releases.filter((release) => release.verdict);
  return el(`section.card.comparison.${isReplaced ? "untried" : toneOf(verdict)}`, {},
    el("h3", {}, isReplaced ? badge("out-of-date", `${verdict.replaceAll("-", " ")} then`) : badge(verdict), " Comparison"),
    isReplaced && el("p", {}, "Later commands have tested these releases again, and their results count in its place."),
    judged.map((release) => el("p.summary", {}, releaseConclusion(release, baseline))),
    table("list.rates", ["Verdict", "Release", ...RELEASE_RATES.map(([, heading]) => heading)], releases.map(row)),
    judged.map((release) => [judged.length > 1 && el("p.label", {}, release.name), el("ul.plain", {}, release.checks.map(check))]),
    el("p.quiet", {}, commandOf(started)));
}
