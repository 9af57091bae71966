//! Recognises launchers by their command lines: programs such as `npm`, `uv` and `sh`, which start the agent and then
//! wait for it.
//!
//! Nothing else tells a launcher from an agent that waits for a worker. So a program that is not listed is an agent.

const SHELLS: &[&str] = &["ash", "bash", "dash", "ksh", "sh", "zsh"];

/// The names under which launchers are run, as programs or as scripts of Node or Python. Those that always replace
/// themselves with their command, such as `env`, need no entry.
const TOOLS: &[&str] = &[
    "cargo",
    "conda",
    "cross-env",
    "dotenv",
    "dotenvx",
    "go",
    "hatch",
    "npm",
    "npx",
    "pdm",
    "pipenv",
    "pipx",
    "pixi",
    "pnpm",
    "pnpx",
    "poetry",
    "time",
    "timeout",
    "tsx",
    "uv",
    "uvx",
    "yarn",
    "yarnpkg",
];

/// The ends of the paths of Node launchers, for when they are not run through their links.
const NODE_SCRIPTS: &[&str] = &[
    "/bin/cross-env.js",
    "/bin/npm-cli.js",
    "/bin/npx-cli.js",
    "/bin/pnpm.cjs",
    "/bin/pnpm.mjs",
    "/bin/yarn.js",
    "/dotenv-cli/cli.js",
    "/tsx/dist/cli.mjs",
];

/// What kind of launcher a program is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum LauncherKind {
    /// A shell, which may go on to other commands when the agent has ended.
    Shell,
    /// A tool that ends when the agent does.
    Tool,
}

impl LauncherKind {
    /// The kind of the program with this command line. `None` if it is no launcher.
    pub(super) fn of(command: &[String]) -> Option<Self> {
        let (program, arguments) = command.split_first()?;
        // npm replaces its command line with one word, such as `npm run start`.
        let name = if program.starts_with("npm ") { "npm" } else { file_name(program) };
        let is_tool = if matches!(name, "node" | "nodejs") {
            is_node_launcher(arguments)
        } else if name.starts_with("python") {
            let script = arguments.iter().find(|word| !word.starts_with('-'));
            script.is_some_and(|script| TOOLS.contains(&file_name(script)))
        } else {
            TOOLS.contains(&name)
        };
        if SHELLS.contains(&name) { Some(Self::Shell) } else { is_tool.then_some(Self::Tool) }
    }
}

/// Only the first argument counts, since in `node --import tsx agent.ts` the process is the agent itself.
fn is_node_launcher(arguments: &[String]) -> bool {
    let Some((script, rest)) = arguments.split_first() else { return false };
    // `tsx watch` outlives the agent, so it must get the stop itself. It passes that on.
    if script.contains("tsx") && rest.first().is_some_and(|word| word == "watch") {
        return false;
    }
    script == "--run"
        || TOOLS.contains(&file_name(script))
        || NODE_SCRIPTS.iter().any(|end| script.ends_with(end))
        || script.contains(".yarn/releases/")
}

/// The last part of `path`.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(line: &str) -> Option<LauncherKind> {
        LauncherKind::of(&shlex::split(line).unwrap())
    }

    #[test]
    fn launchers_are_known_however_they_are_started() {
        assert_eq!(kind("/bin/sh -c 'tsx a.ts'"), Some(LauncherKind::Shell));
        for line in [
            "'npm exec tsx src/a.ts'",
            "node /app/node_modules/.bin/tsx a.ts",
            "node /app/node_modules/.bin/../tsx/dist/cli.mjs a.ts",
            "node /app/.yarn/releases/yarn-4.9.1.cjs start",
            "/venv/bin/python3 -E /venv/bin/pdm run a.py",
            "python -m hatch run a",
            "/usr/bin/uv run a.py",
        ] {
            assert_eq!(kind(line), Some(LauncherKind::Tool), "{line}");
        }
    }

    #[test]
    fn an_agent_that_only_names_a_launcher_is_none() {
        for line in [
            "node --import tsx a.ts",
            "node a.js npm",
            "python hatch.py",
            "python a.py uv",
            "./npm-agent",
            "",
        ] {
            assert_eq!(kind(line), None, "{line}");
        }
    }
}
