// Makes a test of each scenario and repro file, for any test runner.

import { existsSync, readdirSync, statSync } from "node:fs";
import { extname, join, resolve } from "node:path";
import { UsageError } from "./errors.js";
import { RUN_OPTIONS, type RunOptions, SWEEP_OPTIONS, validateOptions } from "./options.js";
import { check, checkFix } from "./run.js";

const REPRO = ".repro";
const EXTENSIONS = [".yaml", ".yml", ".json", REPRO];
/** A repro file has its own faults, and its tape stands in for the model. */
const FOR_SCENARIOS_ONLY = [...Object.keys(SWEEP_OPTIONS), "upstream"];

/** The test of one file. */
export interface FileTest {
  /** The file's path. */
  name: string;
  /** Throws unless the file passes. Give it the test's signal, so that a test which times out leaves nothing. */
  run: (signal?: AbortSignal) => Promise<void>;
}

/**
 * A test for each file at or under `paths`: `check` for a scenario, and `checkFix` for a repro file.
 * Throws if a path has no such file. The options that choose runs, and `upstream`, apply to scenarios only.
 */
export function fileTests(paths: string | readonly string[], options: RunOptions = {}): FileTest[] {
  validateOptions(options, RUN_OPTIONS);
  const files = [paths].flat().flatMap((path) => filesToTest(path, options.cwd ?? "."));
  if (files.length === 0) throw new UsageError("no path is given, so nothing would be tested.");
  const forRepros = Object.fromEntries(Object.entries(options).filter(([name]) => !FOR_SCENARIOS_ONLY.includes(name)));
  return [...new Set(files)].map((name) => ({
    name,
    run: (signal = options.signal) =>
      extname(name).toLowerCase() === REPRO ? checkFix(name, { ...forRepros, signal }) : check(name, { ...options, signal }),
  }));
}

function filesToTest(path: string, cwd: string): string[] {
  const isFolder = (name: string) => statSync(resolve(cwd, name)).isDirectory();
  // As the command does, this skips hidden files and folders.
  const under = (folder: string): string[] =>
    readdirSync(resolve(cwd, folder))
      .filter((name) => !name.startsWith("."))
      .sort()
      .map((name) => join(folder, name))
      .flatMap((name) => (isFolder(name) ? under(name) : EXTENSIONS.includes(extname(name).toLowerCase()) ? [name] : []));

  if (!existsSync(resolve(cwd, path))) throw new UsageError(`${resolve(cwd, path)} does not exist. Name a file or a folder, and not a pattern.`);
  const files = isFolder(path) ? under(path) : [path];
  if (files.length === 0) throw new UsageError(`${path} has no scenario or repro file, so nothing would be tested. Check the path.`);
  return files;
}
