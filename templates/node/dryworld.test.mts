// Tests the agent that dryworld.yaml names.

import { existsSync } from "node:fs";
import { fileTests } from "dryworld";
import { afterAll, test } from "vitest";
import { startModel } from "./example-model.mjs";

const timeout = 600_000;

// To use the real model, set OPENAI_API_KEY and remove `upstream`.
const model = await startModel();
afterAll(() => model.close());

for (const { name, run } of fileTests("scenarios", { runs: 20, upstream: model.url })) {
  test(name, { timeout }, ({ signal }) => run(signal));
}

// A saved failure holds the model's answers, so these tests call no model.
if (existsSync("regressions")) {
  for (const { name, run } of fileTests("regressions")) {
    test(name, { timeout }, ({ signal }) => run(signal));
  }
} else {
  test.todo("to keep a failure as a test, copy it from .dryworld/failures to regressions/");
}
