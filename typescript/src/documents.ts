// The JSON of `dryworld run` and `dryworld replay`. Do not edit: it is generated from report/src/json by
// INSTA_UPDATE=always cargo test --test suite typescript_types

export type Verdict = "passed" | "failed" | "not-judged";

export interface RunDocument {
  /** The command's exit code. It replaces any that the document has. */
  exit_code: number;
  /** Reasons for `not-judged` that belong to no one run. */
  notes: string[];
  scenarios: ScenarioReport[];
  version: 1;
}

export interface ReplayDocument {
  /** The command's exit code. It replaces any that the document has. */
  exit_code: number;
  model: ModelUsage;
  replays: Replay[];
  version: 1;
}

/** The first row at which two runs differ, and the fields that differ in it. */
export interface Divergence {
  fields: string[];
  row: number;
}

/** A measured value with its 95% interval. */
export interface Estimate {
  /** Null if the sample cannot bound it. */
  high: number | null;
  low: number;
  value: number;
}

/** One distinct failure, described by its smallest run. */
export interface Failure {
  /** The fewest faults that still cause it. */
  faults: string[];
  first_run: number;
  /** The id of the shrunk run. */
  id: string;
  invariant: string;
  minimal: boolean;
  records_dropped: number;
  replay: string;
  /** The path of its repro file, if one could be saved. */
  repro: string | null;
  rows: number[] | null;
  runs: number;
  seed: string;
  shrink_runs: number;
  /** What happened, in a sentence. */
  summary: string;
  unsteady: Divergence | null;
  world: string[];
}

/** The counts of runs by what they showed of one invariant. */
export interface Invariant {
  held: number;
  not_exercised: number;
  violated: number;
}

/** The calls, tokens and cost of a language model. */
export interface ModelUsage {
  calls_made: number;
  /** The calls that were answered from the tape. */
  calls_saved: number;
  /** Null unless every model has a price. */
  cost: string | null;
  /** Whether `cost` rests on guessed tokens, or on cached tokens that have no price. */
  cost_estimated: boolean;
  independent_samples: number;
  tokens: Tokens;
  tokens_estimated: boolean;
}

/** A destination that an isolated agent was refused. */
export interface Refused {
  cure: string;
  place: string;
  runs: number;
}

/** The result of one replay. */
export interface Replay {
  departure: Divergence | null;
  /** The code that the command would exit with, if this were its only replay. */
  exit_code: number;
  finding: string;
  /** The invariants that must hold for a fix to be proved. */
  invariants: string[];
  network: "isolated" | "open";
  recorded_head: string;
  result: RunResult;
  /** How many runs the verdict rests on. */
  runs: number;
  scenario: string;
  source: string;
}

/** One run that the command has just made. */
export interface RunResult {
  faults: string[];
  head: string;
  /** What `dryworld show` and `dryworld replay` take. */
  id: string;
  /** Why it was not judged. Left out if it was. */
  reason?: string;
  run: number;
  /** A string, because it is 64 bits wide. */
  seed: string;
  verdict: Verdict;
  violations: string[];
}

/** The result of one scenario. */
export interface ScenarioReport {
  allowed: string[];
  /** How many calls each bound of the plan blocked. */
  blocked: Record<string, number>;
  complete: boolean;
  crash: string | null;
  digest: string;
  dropped: string[];
  /** The judged runs in which the agent exited with an error. */
  errored: number;
  failed: number;
  failures: Failure[];
  fault_free: RunResult | null;
  /** The runs that met every intent. */
  finished: number;
  /** Whether a grader read what the agent said. */
  graded: boolean;
  invariants: Record<string, Invariant>;
  label: string;
  model: ModelUsage;
  name: string;
  /** If it is `open`, what the agent did outside was not seen. */
  network: "isolated" | "open";
  not_judged: number;
  passed: number;
  refused: Refused[];
  /** Every run up to 1,000 of them, and past that the first 1,000 that did not pass. */
  results: RunResult[];
  runs: number;
  search: Search | null;
  /** How an external agent was stopped, and how it was crashed. Both are null for an agent in this process. */
  stop: string | null;
  /** How often each kind of fault struck. */
  struck: Record<string, number>;
}

/** What a search covered, and why it ended. */
export interface Search {
  /** By tool, and then by kind of fault: how often it struck. */
  coverage: Record<string, Record<string, number>>;
  ended_by: string;
  not_retried: number;
  paths: number;
  singles: Singles;
  unguided: Unguided;
  worlds: Record<string, number>;
}

/** How many of the single faults a search has tried. */
export interface Singles {
  complete: boolean;
  total: number;
  tried: number;
}

/** Counts of tokens. */
export interface Tokens {
  input: number;
  output: number;
}

/** The rates among the runs of a search whose faults were drawn at random. */
export interface Unguided {
  failed: number;
  failure_rate: Estimate | null;
  /** By k: the chance that k runs all pass. */
  pass_k: Record<string, Estimate>;
  passed: number;
  runs: number;
}
