// Finds the dryworld executable: $DRYWORLD_BIN, or else the one in this platform's package, or else the one on the PATH.

import { accessSync, constants, readFileSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The platforms for which a package is built. Those for Linux need glibc. */
export const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];
export const PLATFORM = `${process.platform}-${process.arch}`;
/** Where the executable is in a platform's package. */
export const BINARY_PATH = "bin/dryworld";

export function platformPackage(platform: string): string {
  return `dryworld-${platform}`;
}

/** Whether this machine can run one of the packages of `PLATFORMS`. */
export function hasPlatformPackage(): boolean {
  if (process.platform !== "linux") return PLATFORMS.includes(PLATFORM);
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return PLATFORMS.includes(PLATFORM) && header.glibcVersionRuntime !== undefined;
}

/** The path of the executable itself, and never that of the launcher. If there is none, the error says how to get it. A relative DRYWORLD_BIN starts at `cwd`. */
export function findBinary(cwd: string = "."): string {
  const named = process.env.DRYWORLD_BIN;
  if (named) {
    const found = named.includes("/") ? [resolve(cwd, named)].find(isBinary) : onPath(named);
    if (!found) throw new Error(`DRYWORLD_BIN is ${named}, which is not the dryworld executable. Mend it, or unset it.`);
    return found;
  }
  const found = inPlatformPackage() ?? onPath("dryworld");
  if (!found) throw new Error(whyMissing());
  return found;
}

function inPlatformPackage(): string | undefined {
  const name = platformPackage(PLATFORM);
  let manifest: string;
  try {
    manifest = createRequire(import.meta.url).resolve(`${name}/package.json`);
  } catch {
    return undefined;
  }
  if (versionIn(manifest) !== ownVersion()) {
    throw new Error(`dryworld is version ${ownVersion()}, but ${name} is ${versionIn(manifest)}. Install the same version of both.`);
  }
  return join(dirname(manifest), BINARY_PATH);
}

function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isBinary);
}

/** A launcher does not count: npm puts it first on the PATH of a script, and it would start itself for ever. */
function isBinary(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    const isLauncher = path.endsWith("/node_modules/.bin/dryworld") || realpathSync(path).endsWith("/dist/launcher.js");
    return statSync(path).isFile() && !isLauncher;
  } catch {
    return false;
  }
}

function whyMissing(): string {
  if (process.platform === "win32") return "dryworld does not run on Windows. Use Linux under WSL.";
  if (!hasPlatformPackage()) {
    return (
      `dryworld has no package for this machine (${PLATFORM}), only for macOS and for Linux with glibc, on x64 and arm64. ` +
      "Build the command with Cargo, and put it on the PATH or name it in DRYWORLD_BIN."
    );
  }
  const name = platformPackage(PLATFORM);
  return (
    `the package ${name}, which carries the dryworld command, is not installed. Install its file, like this:\n\n` +
    `  npm install --save-optional ./vendor/${name}-${ownVersion()}.tgz\n\n` +
    "If package.json already names it, install again without --omit=optional. Or name an executable in DRYWORLD_BIN."
  );
}

function ownVersion(): string {
  return versionIn(fileURLToPath(new URL("../package.json", import.meta.url)));
}

function versionIn(manifest: string): string {
  return (JSON.parse(readFileSync(manifest, "utf8")) as { version: string }).version;
}
