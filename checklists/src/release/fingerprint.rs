//! The fingerprint of a release: what was declared and started, with what the proxy saw, and where those differ.

use dryworld_audit::Hash;
use dryworld_harness::MASKED;
use dryworld_units::glob_matches;
use dryworld_world::built_in_tools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{ObservedRelease, Release, digest};
use crate::tool_name::refers_to_tool;
use crate::under_test::{PartKind, UnderTest};

const MAX_QUOTED_CHARS: usize = 60;

/// The identity of a release: a digest of what its owner declared, of the commands that were started, and of what the
/// model proxy observed. A pilot record holds only for one fingerprint.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Fingerprint {
    /// The SHA-256 of `parts`.
    #[schemars(with = "String")]
    pub digest: Hash,
    /// A digest for each thing that it covers.
    pub parts: FingerprintParts,
    /// Each model, as its server named it.
    pub models: Vec<String>,
    /// Whether the agent's network was `open` or `isolated`. No digest covers it.
    pub network: String,
    /// Each way in which what was observed differs from what was declared, with its remedy.
    pub differences: Vec<String>,
}

/// The digests that make up a [`Fingerprint`], from which a reader can tell what has changed between two releases.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FingerprintParts {
    /// The commands of the agent and the guard, with the files that they name.
    #[schemars(with = "String")]
    code: Hash,
    /// The release file.
    #[schemars(with = "String")]
    declaration: Hash,
    /// The permissions, the limits and the plan.
    #[schemars(with = "String")]
    limits: Hash,
    /// The models that were observed.
    #[schemars(with = "String")]
    models: Hash,
    /// The system prompts, both declared and observed.
    #[schemars(with = "String")]
    prompts: Hash,
    /// The files that configure retrieval.
    #[schemars(with = "String")]
    sources: Hash,
    /// The tools, both declared and observed.
    #[schemars(with = "String")]
    tools: Hash,
}

impl FingerprintParts {
    /// Each digest after its name, in alphabetical order.
    pub fn by_name(&self) -> [(&'static str, Hash); 7] {
        let Self { code, declaration, limits, models, prompts, sources, tools } = *self;
        [
            ("code", code),
            ("declaration", declaration),
            ("limits", limits),
            ("models", models),
            ("prompts", prompts),
            ("sources", sources),
            ("tools", tools),
        ]
    }
}

impl Fingerprint {
    pub(crate) fn new(release: &Release, observed: &ObservedRelease, under_test: &UnderTest) -> Self {
        let spec = &release.spec;
        let parts = FingerprintParts {
            code: digest(&json!([under_test.digest(PartKind::Agent), under_test.digest(PartKind::Guard)])),
            declaration: release.digest(),
            limits: digest(&json!([spec.permissions, spec.limits, under_test.digest(PartKind::Plan)])),
            models: digest(&json!(observed.models)),
            prompts: digest(&json!([release.prompts, observed.prompts])),
            sources: digest(&json!(release.sources)),
            tools: digest(&json!([spec.tools, spec.own_tools, observed.tools])),
        };
        let mut models = Vec::new();
        for (requested, reported) in &observed.models {
            if reported.is_empty() {
                models.push(requested.clone());
            }
            models.extend(reported.iter().cloned());
        }
        Self {
            digest: digest(&json!(parts)),
            parts,
            models,
            network: under_test.network.as_ref().map(|network| network.name.clone()).unwrap_or_default(),
            differences: if release.file.is_some() { differences(release, observed) } else { Vec::new() },
        }
    }
}

fn differences(release: &Release, observed: &ObservedRelease) -> Vec<String> {
    let spec = &release.spec;
    let mut found = Vec::new();
    let names = |asked: &String| std::iter::once(asked.clone()).chain(observed.models[asked].clone());
    for (asked, versions) in &observed.models {
        if !names(asked).any(|name| spec.models.contains(&name)) {
            found.push(format!("The agent called the model `{asked}`. Add it to `models`."));
        }
        if versions.len() > 1 {
            let versions = versions.iter().cloned().collect::<Vec<_>>().join(" and ");
            found.push(format!("`{asked}` answered as {versions}. Ask for one version by its name."));
        }
    }
    for model in
        spec.models.iter().filter(|model| !observed.models.keys().flat_map(names).any(|name| name == **model))
    {
        found.push(format!(
            "No call to `{model}` passed the proxy. Send its calls there, or take it out of `models`."
        ));
    }
    if !spec.prompts.is_empty() && observed.prompts.is_empty() && spec.models.is_empty() {
        found.push(
            "No system prompt passed the proxy. Send the agent's model calls there, or take out `prompts`."
                .to_owned(),
        );
    }
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let declared: Vec<String> = release.prompts.iter().map(|text| squeezed(text)).collect();
    let mut pieces = observed
        .prompts
        .iter()
        .flat_map(|prompt| prompt.lines())
        .flat_map(|line| line.split(MASKED))
        .map(squeezed);
    if let Some(piece) =
        pieces.find(|piece| !piece.is_empty() && !declared.iter().any(|text| text.contains(piece)))
    {
        let piece: String = piece.chars().take(MAX_QUOTED_CHARS).collect();
        found.push(format!(
            "A system prompt says \"{piece}\", and no file in `prompts` does. List its file, or hide what varies with --mask."
        ));
    }
    for name in observed.tools.keys() {
        // One of our own names is never another with a server's name in front.
        let is_ours = built_in_tools().iter().any(|ours| ours.name() == name && !ours.is_opt_in());
        let is_it = |bound: &str| if is_ours { name == bound } else { refers_to_tool(name, bound) };
        let is_declared = release.tools.iter().any(|tool| is_it(tool.name()))
            || spec.wraps.contains_key(name)
            || spec.local_tools.iter().any(|pattern| glob_matches(pattern, name));
        if !is_declared {
            found.push(format!(
                "The model was offered the tool `{name}`. Add it to `own_tools`, `wraps` or `local_tools`."
            ));
        }
    }
    found
}
