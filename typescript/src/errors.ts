// The errors of the functions that run the command.

import type { Verdict } from "./documents.js";

/** The error for a verdict of `failed` or `not-judged`. The message is what the command printed. */
export class NotPassed extends Error {
  override readonly name = "NotPassed";

  constructor(
    readonly verdict: Exclude<Verdict, "passed">,
    message: string,
  ) {
    super(message);
  }
}

/** Bad usage or a bad input file, for which the command exits 2. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
