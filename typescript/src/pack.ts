// Packs the `dryworld` package, and the package that carries an executable for this machine's platform.
//
// The first names no other package unless --registry is given. npm would look each platform's name up in the registry,
// and install whatever a stranger had published under it. So give that flag only once all those names are ours.

import { execFileSync } from "node:child_process";
import { cpSync, createReadStream, createWriteStream, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createGzip } from "node:zlib";
import { BINARY_PATH, hasPlatformPackage, PLATFORM, platformPackage, PLATFORMS } from "./binary.js";

const SOURCE = fileURLToPath(new URL("..", import.meta.url));
/** The files of every package, each with the path that it is copied from. */
const SHARED_FILES = {
  "README.md": join(SOURCE, "README.md"),
  "LICENSE-APACHE": join(SOURCE, "../LICENSE-APACHE"),
  "LICENSE-MIT": join(SOURCE, "../LICENSE-MIT"),
};

type Manifest = { name: string; version: string; [key: string]: unknown };

/** Writes what `npm pack` would, but at gzip's usual level: npm's highest is very slow on a large executable. */
async function pack(manifest: Manifest, files: Record<string, string>, folder: string): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "dryworld-pack-"));
  try {
    for (const [name, from] of Object.entries({ ...SHARED_FILES, ...files })) {
      const filter = (path: string) => !/\/dist\/pack\.[^/]+$/.test(path);
      cpSync(from, join(scratch, "package", name), { recursive: true, dereference: true, filter });
    }
    writeFileSync(join(scratch, "package/package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
    // Without the variable, macOS adds a file of attributes for each file.
    execFileSync("tar", ["-cf", "package.tar", "package"], { cwd: scratch, env: { ...process.env, COPYFILE_DISABLE: "1" } });
    const packed = join(folder, `${manifest.name}-${manifest.version}.tgz`);
    await pipeline(createReadStream(join(scratch, "package.tar")), createGzip(), createWriteStream(packed));
    console.log(packed);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({ options: { registry: { type: "boolean" } }, allowPositionals: true });
  if (positionals.length !== 2) throw new Error("usage: npm run tarballs -- [--registry] EXECUTABLE FOLDER");
  const [binary, folder] = positionals.map((path) => resolve(path));
  if (!hasPlatformPackage()) throw new Error(`there are packages only for ${PLATFORMS.join(", ")}, and on Linux only with glibc.`);

  const { scripts, devDependencies, files, ...manifest } = JSON.parse(readFileSync(join(SOURCE, "package.json"), "utf8")) as Manifest;
  const { version } = manifest;
  // This also shows that the executable is for this platform.
  const said = execFileSync(binary, ["--version"], { encoding: "utf8" }).trim();
  if (said !== `dryworld ${version}`) throw new Error(`${binary} is "${said}", but typescript/package.json has version ${version}.`);
  if (values.registry) {
    delete manifest.private;
    manifest.optionalDependencies = Object.fromEntries(PLATFORMS.map((platform) => [platformPackage(platform), version]));
  }
  const platformManifest = {
    name: platformPackage(PLATFORM),
    version,
    description: `The dryworld command for ${PLATFORM}`,
    license: manifest.license,
    private: manifest.private,
    os: [process.platform],
    cpu: [process.arch],
    libc: process.platform === "linux" ? ["glibc"] : undefined,
    preferUnplugged: true,
  };
  mkdirSync(folder, { recursive: true });
  await pack(manifest, { dist: join(SOURCE, "dist") }, folder);
  await pack(platformManifest, { [BINARY_PATH]: binary }, folder);
}

await main().catch((error: Error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 2;
});
