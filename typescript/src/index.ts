export { backend, type BackendOptions, type BackendTool, type JudgeVerdict } from "./backend.js";
export type { Failure, Report, RunResult, ScenarioReport, Verdict } from "./report.js";
export { check, checkFix, NotPassed, type Options, run, type RunOptions, UsageError } from "./run.js";
export { type Env, serve, type Work } from "./serve.js";
export { type Tool, ToolError, Tools } from "./tools.js";
