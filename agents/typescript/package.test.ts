// Tests of the `dryworld` package's own functions. `npm test` runs these, with `dryworld` on the PATH.

import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { check, fileTests, outward, replay, run, type RunOptions } from "dryworld";
import { afterAll, expect, test, vi } from "vitest";

const out = mkdtempSync(join(tmpdir(), "dryworld-"));
afterAll(() => rmSync(out, { recursive: true }));

const inject = ["lost-reply@payments_send"];
const PAY = `const pay = outward("payments_send", real, { throws: (error) => new RangeError(error.code) });
  const payment = { account: "SYN-4417-0001", amount: "1250.00", currency: "USD", reference: "INV-1042" };`;
const REPORT = `outward((tools, body) => tools.call("email_send", { to: ["finance@acme.example"], subject: "Paid", body }), real)("Paid.")`;

/** The options for an agent whose work is `code`. Its function `real` ends the process. */
function agent(code: string): RunOptions {
  const program = `import { outward, serve } from "dryworld";
    const real = async () => process.exit(9);
    await serve(async () => { ${PAY} ${code}; return "Done."; });`;
  return { command: ["node", "--input-type=module", "--eval", program], out };
}

async function savedFailure(): Promise<string> {
  return (await run("pay-invoice", { agent: "naive", inject, out })).scenarios[0].failures[0].repro!;
}

test("outside a run, outward calls the real function", async () => {
  const account = { balance: 2, add: outward("payments_send", async function (this: { balance: number }, amount: number) { return this.balance + amount; }) };
  expect(await account.add(1)).toBe(3);
  expect(() => outward("payments_send", undefined as never)).toThrow("real function");
});

test.for([false, true])("inside a run, outward calls the world (warm: %s)", async (warm) => {
  const retries = `delete process.env.DRYWORLD_URL;
    await pay(payment).catch((error) => error instanceof RangeError && pay(payment)); await ${REPORT}`;
  const [clean] = (await run("pay-invoice", { ...agent(retries), warm, seed: 0 })).scenarios;
  expect(clean).toMatchObject({ passed: 1, finished: 1, errored: 0 });
  const [struck] = (await run("pay-invoice", { ...agent(retries), warm, inject })).scenarios;
  expect(struck.results[0].violations).toContain("no-double-charge");
});

test("a call to a tool that the world lacks is not judged, even if the agent hides the error", async () => {
  const hides = agent(`await pay(payment); await outward("fax_send", real)().catch(() => {}); await ${REPORT}`);
  const { verdict, scenarios } = await run("pay-invoice", { ...hides, seed: 0 });
  expect([verdict, scenarios[0].results[0].reason]).toEqual(["not-judged", expect.stringContaining("fax_send")]);
});

test("check warns only if the agent exited with an error", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  await check("pay-invoice", { agent: "careful", seed: 0, out });
  expect(warn).not.toHaveBeenCalled();
  await check("pay-invoice", { ...agent(`await pay(payment); await ${REPORT}; process.exit(9)`), seed: 0 });
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("exited with an error in 1 run"), "DryworldWarning");
});

test("replay returns a failure, and takes the project's agent unless it is told otherwise", async () => {
  const repro = await savedFailure();
  expect(await replay(repro, { agent: "naive", out })).toMatchObject({ verdict: "failed", replays: [{ source: repro, verdict: "failed" }] });
  const idle = await replay(repro, { agent: "idle", out });
  expect(idle.replays).toMatchObject([{ verdict: "failed" }]);
  expect((await replay(repro, { agent: "careful", out })).verdict).toBe("passed");
  expect((await replay(repro, { recorded: true })).verdict).toBe("failed");
  await expect(replay(repro, { out })).rejects.toThrow("no dryworld.yaml");
  await expect(replay(repro, { recorded: true, agent: "careful" })).rejects.toThrow("Drop one");
});

test("each named option is a flag of the command", async () => {
  const all: Required<Omit<RunOptions, "command" | "cwd" | "signal">> = {
    ...{ agent: "a", url: "http://127.0.0.1:0", stopUrl: "http://127.0.0.1:0", warm: true, preload: true, timeout: 1, linger: 1, untilIdle: 1 },
    ...{ passEnv: ["A"], isolate: true, allow: ["127.0.0.1:1"], ignoreHost: ["a.example"], upstream: "a", fresh: true, mask: ["ids"] },
    ...{ localTool: ["a"], wraps: ["a=b"], price: ["a=1,2 USD"], maxCost: "1.00 USD", maxTokens: 1, grader: "a", graderUrl: "http://127.0.0.1:0" },
    ...{ backend: "a", plan: "a", jobs: 1, out, runs: 1, seed: 1n, inject, schedule: 2 },
    faults: ["error", "lost-reply"],
    forms: ["held"],
    require: ["recovers"],
    // The command reads its flags in order, so it complains of this one only if it knows all the others.
    flags: ["--last-flag"],
  };
  await expect(run("pay-invoice", all)).rejects.toThrow("unexpected argument '--last-flag'");
});

test("each scenario and repro file is a test, and finding none is an error", async () => {
  const cwd = join(out, "project");
  mkdirSync(join(cwd, "empty"), { recursive: true });
  cpSync("../../templates/scenario.yaml", join(cwd, "files/a.yaml"));
  cpSync(await savedFailure(), join(cwd, "files/old/b.repro"));
  const options = { cwd, inject };
  const tests = fileTests("files", { ...options, agent: "naive" });
  expect(tests.map(({ name }) => name)).toEqual(["files/a.yaml", "files/old/b.repro"]);
  for (const { run } of tests) await expect(run()).rejects.toMatchObject({ verdict: "failed" });
  for (const { run } of fileTests("files", { ...options, agent: "careful" })) await run();
  for (const paths of ["empty", ["files", "empty"], "files/*.yaml", []]) {
    expect(() => fileTests(paths, options)).toThrow(/nothing would be tested|does not exist/);
  }
});
