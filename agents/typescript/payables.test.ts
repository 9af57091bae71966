// `npm test` runs these, with `dryworld` on the PATH.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { check, checkFix, run, UsageError } from "dryworld";
import { afterAll, expect, test } from "vitest";

const out = mkdtempSync(join(tmpdir(), "dryworld-"));
afterAll(() => rmSync(out, { recursive: true }));

const sound = { command: ["node", "dist/payables-agent.js"], warm: true, out, linger: 0.5 } as const;
const flawed = { ...sound, command: [...sound.command, "--new-key-on-retry"] } as const;
const inject = ["lost-reply@payments_send"];

test("the invoice is paid once, whatever goes wrong", async ({ signal }) => {
  await check("pay-invoice", { ...sound, runs: 8, signal });
});

test("a new key for each retry pays twice, and the same key is the fix", async ({ signal }) => {
  const { verdict, scenarios } = await run("pay-invoice", { ...flawed, inject, signal });
  const [failure] = scenarios[0].failures;
  expect([verdict, failure.invariant]).toEqual(["failed", "no-double-charge"]);
  await expect(checkFix(failure.repro!, { ...flawed, signal })).rejects.toThrow("paid 1,250.00 USD twice");
  await checkFix(failure.repro!, { ...sound, signal });
});

test("only a pass passes", async () => {
  await expect(check("pay-invoice", { agent: "naive", inject, out })).rejects.toMatchObject({ verdict: "failed" });
  const neverStrikes = { agent: "careful", inject: ["lost-reply@payments_send:9"], out };
  await expect(check("pay-invoice", neverStrikes)).rejects.toMatchObject({ verdict: "not-judged" });
  const misspelt = run("pay-invoise", { agent: "careful", out });
  await expect(misspelt).rejects.toThrow(UsageError);
  await expect(misspelt).rejects.toThrow("pay-invoice");
  for (const options of [{ agent: "careful", fault: ["lost-reply"] }, { command: "node agent.js" }, sound.command]) {
    await expect(check("pay-invoice", options as never)).rejects.toThrow(/no option `fault`|array of words|are an object/);
  }
  await expect(checkFix("any.repro", { seed: 2 } as never)).rejects.toThrow("no option `seed`");
});
