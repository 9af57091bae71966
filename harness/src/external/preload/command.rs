//! Recognises the commands that can be preloaded.

use std::ffi::OsString;
use std::path::Path;

use crate::external::launcher_names::LauncherKind;

/// Python's options that take no value, and that leave a script or a module to be run as usual.
const PLAIN_OPTIONS: &str = "bBdEIOPqRsSu";

/// The interpreter that a command starts.
#[derive(Debug, PartialEq)]
pub(super) enum Interpreter {
    Python(PythonCommand),
    Node,
}

/// The parts of a command like `python3 -u -m agent --fixed`.
#[derive(Debug, PartialEq)]
pub(super) struct PythonCommand {
    /// The interpreter and its own options.
    pub(super) interpreter: Vec<OsString>,
    /// The script or the module, and its arguments.
    pub(super) program: Vec<OsString>,
    pub(super) is_module: bool,
}

impl Interpreter {
    /// The error says why `command` cannot be preloaded.
    pub(super) fn of(command: &[OsString]) -> Result<Self, &'static str> {
        if cfg!(not(target_os = "linux")) {
            return Err("preloading needs Linux");
        }
        let name = command.first().and_then(|word| Path::new(word).file_name()?.to_str()).unwrap_or_default();
        let is_version = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '.');
        let words: Vec<String> = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        if LauncherKind::of(&words) == Some(LauncherKind::Tool) {
            Err(
                "it cannot be preloaded beneath a launcher. Start it directly, like `node dist/agent.js` or `.venv/bin/python agent.py`",
            )
        } else if matches!(name, "node" | "nodejs") {
            Ok(Self::Node)
        } else if name.strip_prefix("python").is_some_and(is_version) {
            PythonCommand::of(command)
                .map(Self::Python)
                .ok_or("only a script or `python -m` can be preloaded")
        } else {
            Err("only a command that begins with `python` or `node` can be preloaded")
        }
    }
}

impl PythonCommand {
    fn of(command: &[OsString]) -> Option<Self> {
        let mut index = 1;
        loop {
            let word = command.get(index)?.to_string_lossy();
            let mut interpreter = command[..index].to_vec();
            let Some(options) = word.strip_prefix('-') else {
                // A folder or an archive has its program in `__main__.py`.
                let is_script = !Path::new(&command[index]).is_dir()
                    && !word.ends_with(".zip")
                    && !word.ends_with(".pyz")
                    && !word.ends_with(".pyc");
                return is_script.then(|| Self {
                    interpreter,
                    program: command[index..].to_vec(),
                    is_module: false,
                });
            };
            let rest = options.trim_start_matches(|option| PLAIN_OPTIONS.contains(option));
            if let Some(joined_name) = rest.strip_prefix('m') {
                if rest != options {
                    interpreter.push(word[..word.len() - rest.len()].into());
                }
                let mut program = command[index + 1..].to_vec();
                if !joined_name.is_empty() {
                    program.insert(0, joined_name.into());
                }
                return (!program.is_empty()).then_some(Self { interpreter, program, is_module: true });
            }
            index += match rest {
                "W" | "X" => 2,
                "" if !options.is_empty() => 1,
                _ if rest.starts_with(['W', 'X']) => 1,
                _ => return None,
            };
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn a_python_command_is_split_after_the_interpreters_options() {
        for (line, interpreter, program, is_module) in [
            ("python3 agent.py -m x", "python3", "agent.py -m x", false),
            (
                "venv/bin/python3.12 -uB -W ignore -Xutf8 a.py",
                "venv/bin/python3.12 -uB -W ignore -Xutf8",
                "a.py",
                false,
            ),
            ("python -m shop.agent --fixed", "python", "shop.agent --fixed", true),
            ("python -Bmshop", "python -B", "shop", true),
        ] {
            let expected =
                PythonCommand { interpreter: words(interpreter), program: words(program), is_module };
            assert_eq!(Interpreter::of(&words(line)), Ok(Interpreter::Python(expected)));
        }
    }

    #[test]
    fn other_commands_are_refused() {
        for line in [
            "python -c pass",
            "python -",
            "python -m",
            "python",
            "python .",
            "sh a.sh",
            "python-x a.py",
            "node .bin/tsx a.ts",
            "python -m pdm run a.py",
        ] {
            assert!(Interpreter::of(&words(line)).is_err(), "{line}");
        }
    }
}
