// What `run` and `replay` return: the command's JSON, and a verdict for the whole.

import type { Replay, ReplayDocument, RunDocument, Verdict } from "./documents.js";

/** The results of one `dryworld run` command. */
export interface Report extends RunDocument {
  /** From the exit code. It can be `not-judged` though every run passed, as when a named fault never struck. */
  verdict: Verdict;
}

/** The results of one `dryworld replay` command. */
export interface ReplayReport extends ReplayDocument {
  /** From the exit code. It can be `not-judged` though every run passed, as when that proves no fix. */
  verdict: Verdict;
  /** Read each replay's own `verdict`. That of its `result` says only whether the run violated something. */
  replays: (Replay & { verdict: Verdict })[];
}
