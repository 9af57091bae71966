// The fields of `dryworld run --json` that programs may rely on.

export type Verdict = "passed" | "failed" | "not-judged";

/** The results of one `dryworld run` command. */
export interface Report {
  version: 1;
  /** From the exit code. It can be `not-judged` though every run passed, as when a named fault never struck. */
  verdict: Verdict;
  /** Reasons for `not-judged` that belong to no one run. */
  notes: string[];
  scenarios: ScenarioReport[];
}

/** The results of all the runs of one scenario. */
export interface ScenarioReport {
  name: string;
  runs: number;
  passed: number;
  failed: number;
  not_judged: number;
  /** The runs that met every intent. */
  finished: number;
  /** If it is `open`, what the agent did outside was not seen. */
  network: "isolated" | "open";
  digest: string;
  invariants: Record<string, { held: number; violated: number; not_exercised: number }>;
  /** Every run up to 1,000 of them, and past that the first 1,000 that did not pass. */
  results: RunResult[];
  failures: Failure[];
}

/** The result of one run. */
export interface RunResult {
  /** What `dryworld show` and `dryworld replay` take. */
  id: string;
  run: number;
  /** A string, because it is 64 bits wide. */
  seed: string;
  verdict: Verdict;
  violations: string[];
  faults: string[];
  head: string;
  /** Why it was not judged. */
  reason?: string;
}

/** A violation of an invariant, shrunk to the fewest faults that cause it. */
export interface Failure {
  invariant: string;
  /** What happened, in a sentence. */
  summary: string;
  /** The id of the shrunk run. */
  id: string;
  first_run: number;
  seed: string;
  /** The fewest faults that still cause it. */
  faults: string[];
  /** The path of its repro file, if one could be saved. */
  repro: string | null;
}
