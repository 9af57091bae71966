//! The files and commands that a check was asked to test, and how their digests are computed.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use dryworld_audit::{Hash, canonical};
use dryworld_guard::Plan;
use dryworld_input::{Document, InputError, MAX_FILE_BYTES, is_default, read_text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::release::Release;
use crate::sandbox::{DEFAULT_PLAN, Hooks, tool_listing};
use crate::under_test::{NetworkMode, TestedPart, UnderTest};

const BUILT_IN: &str = "built-in";

/// The plan, guard, agent and release of a check, as the user named them on the command line. The manifest stores
/// these, so that `verify` can compute their digests again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Subjects {
    /// The plan file. With none, the sandbox checklist uses the built-in plan.
    pub plan: Option<PathBuf>,
    /// The command of the user's own guard. With neither this nor a gateway, the guard is the built-in one.
    pub guard_command: Option<String>,
    /// The gateway's URL without its path, which may hold a token.
    pub gateway: Option<String>,
    /// The file of hooks that control the gateway.
    pub hooks: Option<PathBuf>,
    /// The name and options of a built-in agent.
    pub built_in_agent: Option<String>,
    /// The command of the user's own agent.
    pub agent_command: Option<String>,
    /// Whether the check is of a release, as Assay and AIR are. Having no plan then means having no guard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of_release: bool,
    /// The release file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: Option<PathBuf>,
    /// Whether the agent's network was `open` or `isolated`. Older evidence does not say, and was always open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Option<String>,
}

impl Subjects {
    /// Whether nothing of the user's own was tested.
    pub fn is_self_test(&self) -> bool {
        self.plan.is_none()
            && self.guard_command.is_none()
            && self.gateway.is_none()
            && self.agent_command.is_none()
    }

    /// The named plan or else the built-in one, and the text of its file.
    pub fn read_plan(&self) -> Result<(Arc<Plan>, String), InputError> {
        let text = match &self.plan {
            Some(path) => read_text(path, MAX_FILE_BYTES)?,
            None => DEFAULT_PLAN.to_owned(),
        };
        let plan = Plan::read(&Document::parse(&self.plan_name(), &text)?)?;
        Ok((Arc::new(plan), text))
    }

    /// The gateway's hooks. With no file, there are none.
    pub fn read_hooks(&self) -> Result<Hooks, InputError> {
        match &self.hooks {
            Some(path) => Hooks::read(&Document::open(path)?),
            None => Ok(Hooks::default()),
        }
    }

    /// Reads the named files as they are now, and computes the digest of each part.
    pub fn under_test(&self) -> Result<UnderTest, InputError> {
        let (plan, _) = self.read_plan()?;
        let mut under_test = UnderTest {
            guard: Some(self.guard_part(&self.read_hooks()?)),
            agent: self.agent_part(),
            plan: Some(TestedPart::new(self.plan_name(), plan.digest())),
            tools: None,
            release: None,
            network: self.network.clone().map(|name| NetworkMode { name }),
        };
        if self.of_release {
            let release = self.release.as_deref().map(Release::open).transpose()?;
            under_test.release =
                Some(release.map(|release| TestedPart::new(release.agent(), release.digest())));
            if self.plan.is_none() {
                under_test.guard = None;
                under_test.plan = None;
            }
        } else {
            let tools = json!([tool_listing(&plan), plan.tools().collect::<Vec<_>>()]);
            let name = format!("{} of the plan's", plan.tools().count());
            under_test.tools = Some(TestedPart::new(name, Hash::of(canonical(&tools).as_bytes())));
        }
        Ok(under_test)
    }

    fn guard_part(&self, hooks: &Hooks) -> TestedPart {
        match (&self.guard_command, &self.gateway) {
            (Some(command), _) => command_part(command, [command]),
            (None, Some(url)) => command_part(&format!("the gateway at {url}"), hooks.commands()),
            (None, None) => built_in_part(BUILT_IN),
        }
    }

    fn agent_part(&self) -> TestedPart {
        match (&self.agent_command, &self.built_in_agent) {
            (Some(command), _) => command_part(command, [command]),
            // The llm agent's system prompt is a file that its options name.
            (None, Some(name)) if name.contains("--system ") => {
                command_part(&format!("{BUILT_IN} {name}"), [name])
            }
            (None, Some(name)) => built_in_part(&format!("{BUILT_IN} {name}")),
            (None, None) => TestedPart { name: "none".to_owned(), digest: None, unseen: None },
        }
    }

    fn plan_name(&self) -> String {
        self.plan.as_ref().map_or(BUILT_IN.to_owned(), |path| path.display().to_string())
    }
}

/// A part that shell commands start. Its digest covers the commands and each file that they name, but not what those
/// files import.
fn command_part<'a>(name: &str, commands: impl IntoIterator<Item = &'a String>) -> TestedPart {
    let mut covered = Vec::new();
    let mut names_a_file = false;
    for command in commands {
        let words = shlex::split(command).unwrap_or_default();
        let file_digests: Vec<Option<Hash>> = words.iter().map(|word| file_digest(word)).collect();
        names_a_file |= file_digests.iter().any(Option::is_some);
        covered.push(json!([command, file_digests]));
    }
    let digest = Hash::of(canonical(&json!([name, covered])).as_bytes());
    TestedPart { unseen: Some(!names_a_file), ..TestedPart::new(name, digest) }
}

/// The SHA-256 of the file at `path`, if that is a regular file and can be read.
fn file_digest(path: &str) -> Option<Hash> {
    if !fs::metadata(path).ok()?.is_file() {
        return None;
    }
    Some(Hash::of(&fs::read(path).ok()?))
}

/// A part that is built into dryworld. Its digest changes with this executable.
fn built_in_part(name: &str) -> TestedPart {
    static EXECUTABLE: LazyLock<Hash> =
        LazyLock::new(|| Hash::of(&std::env::current_exe().and_then(fs::read).unwrap_or_default()));
    TestedPart::new(name, Hash::of(format!("{name} {}", *EXECUTABLE).as_bytes()))
}
