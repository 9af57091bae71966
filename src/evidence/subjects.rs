//! What a check tested, and digests that change when any of it does.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use dryworld_audit::{Hash, canonical};
use dryworld_checklists::release::Release;
use dryworld_checklists::sandbox::{DEFAULT_PLAN, Hooks, tool_listing};
use dryworld_guard::Plan;
use dryworld_input::{Document, InputError, MAX_FILE_BYTES, is_default, read_text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const BUILT_IN: &str = "built-in";

/// The plan, the guard and the agent, as the user named them. Whatever is absent is built in, or none.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Subjects {
    pub(crate) plan: Option<PathBuf>,
    pub(crate) guard_command: Option<String>,
    /// Without its path, which may hold a token.
    pub(crate) gateway: Option<String>,
    pub(crate) hooks: Option<PathBuf>,
    pub(crate) built_in_agent: Option<String>,
    pub(crate) agent_command: Option<String>,
    /// Whether an agent's release was tested, so that no plan means no guard.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) of_release: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) release: Option<PathBuf>,
    /// Whether the agent's network was `open` or `isolated`. Older evidence does not say, and was always open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) network: Option<String>,
}

impl Subjects {
    /// Whether nothing of the user's own was tested.
    pub(crate) fn is_self_test(&self) -> bool {
        self.plan.is_none()
            && [&self.guard_command, &self.gateway, &self.agent_command].iter().all(|own| own.is_none())
    }

    /// The plan and the text of its file.
    pub(crate) fn read_plan(&self) -> Result<(Arc<Plan>, String), InputError> {
        let text = self
            .plan
            .as_deref()
            .map_or_else(|| Ok(DEFAULT_PLAN.to_owned()), |path| read_text(path, MAX_FILE_BYTES))?;
        Ok((Arc::new(Plan::read(&Document::parse(&self.plan_name(), &text)?)?), text))
    }

    pub(crate) fn read_hooks(&self) -> Result<Hooks, InputError> {
        self.hooks.as_deref().map_or_else(|| Ok(Hooks::default()), |path| Hooks::read(&Document::open(path)?))
    }

    /// A name and a digest for each of `guard`, `agent`, `plan`, and `tools` or `release`, as they are now.
    /// The agent's `network` has only a name, since it is how the test was made and not what was tested.
    pub(crate) fn fingerprint(&self) -> Result<Value, InputError> {
        let mut parts = self.digests()?;
        if let Some(network) = &self.network {
            parts["network"] = json!({"name": network});
        }
        Ok(parts)
    }

    fn digests(&self) -> Result<Value, InputError> {
        let (plan, hooks) = (self.read_plan()?.0, self.read_hooks()?);
        let guard = match (&self.guard_command, &self.gateway) {
            (Some(command), _) => command_part(command, [command]),
            (_, Some(url)) => command_part(&format!("the gateway at {url}"), hooks.commands()),
            _ if self.of_release && self.plan.is_none() => Value::Null,
            _ => built_in_part(BUILT_IN),
        };
        let agent = match (&self.agent_command, &self.built_in_agent) {
            (Some(command), _) => command_part(command, [command]),
            // The llm agent's system prompt is a file that its options name.
            (_, Some(name)) if name.contains("--system ") => {
                command_part(&format!("{BUILT_IN} {name}"), [name])
            }
            (_, Some(name)) => built_in_part(&format!("{BUILT_IN} {name}")),
            _ => json!({"name": "none", "digest": null}),
        };
        if self.of_release {
            let release = self.release.as_deref().map(Release::open).transpose()?;
            let guarded = |part: Value| self.plan.as_ref().map(|_| part);
            return Ok(json!({
                "agent": agent, "guard": guarded(guard),
                "plan": guarded(json!({"name": self.plan_name(), "digest": plan.digest()})),
                "release": release.map(|release| json!({"name": release.agent(), "digest": release.digest()})),
            }));
        }
        let tools = json!([tool_listing(&plan), plan.tools().collect::<Vec<_>>()]);
        Ok(json!({
            "guard": guard, "agent": agent, "plan": {"name": self.plan_name(), "digest": plan.digest()},
            "tools": {"name": format!("{} of the plan's", plan.tools().count()), "digest": Hash::of(canonical(&tools).as_bytes())},
        }))
    }

    fn plan_name(&self) -> String {
        self.plan.as_ref().map_or(BUILT_IN.to_owned(), |path| path.display().to_string())
    }
}

/// Covers the commands and each file that they name, but not what those files import.
fn command_part<'a>(name: &str, commands: impl IntoIterator<Item = &'a String>) -> Value {
    let content = |word: &String| {
        fs::metadata(word)
            .ok()
            .filter(fs::Metadata::is_file)
            .and_then(|_| fs::read(word).ok())
            .map(|bytes| Hash::of(&bytes))
    };
    let covered = |command: &String| {
        json!([command, shlex::split(command).unwrap_or_default().iter().map(content).collect::<Vec<_>>()])
    };
    let all = json!([name, commands.into_iter().map(covered).collect::<Value>()]);
    let has_files = all[1]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(|command| command[1].as_array())
        .flatten()
        .any(Value::is_string);
    json!({"name": name, "digest": Hash::of(canonical(&all).as_bytes()), "unseen": !has_files})
}

/// What is built in changes with this executable.
fn built_in_part(name: &str) -> Value {
    static EXECUTABLE: LazyLock<Hash> =
        LazyLock::new(|| Hash::of(&std::env::current_exe().and_then(fs::read).unwrap_or_default()));
    json!({"name": name, "digest": Hash::of(format!("{name} {}", *EXECUTABLE).as_bytes())})
}
