//! The fingerprint of a release: what was declared and started, with what the proxy saw, and where those differ.

use std::collections::BTreeMap;

use dryworld_audit::Hash;
use dryworld_harness::MASKED;
use dryworld_units::glob_matches;
use dryworld_world::built_in_tools;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ObservedRelease, Release, digest};
use crate::request::refers_to_tool;

const MAX_QUOTED_CHARS: usize = 60;

/// What tells one release from another.
#[derive(Debug, Clone, Serialize)]
pub struct Fingerprint {
    /// The SHA-256 of `parts`.
    pub digest: Hash,
    /// A digest for each thing that it covers.
    pub parts: BTreeMap<&'static str, Hash>,
    /// Each model, as its server named it.
    pub models: Vec<String>,
    /// Whether the agent's network was `open` or `isolated`. No digest covers it.
    pub network: String,
    /// Where what was seen is not what was declared. Each ends with its cure.
    pub differences: Vec<String>,
}

impl Fingerprint {
    /// `started` has a digest for each of the `agent`'s command, the `guard` and the `plan`.
    pub fn new(release: &Release, seen: &ObservedRelease, started: &Value) -> Self {
        let spec = &release.spec;
        let parts = BTreeMap::from([
            ("declaration", release.digest()),
            ("models", digest(&json!(seen.models))),
            ("prompts", digest(&json!([release.prompts, seen.prompts]))),
            ("tools", digest(&json!([spec.tools, spec.own_tools, seen.tools]))),
            ("limits", digest(&json!([spec.permissions, spec.limits, started["plan"]["digest"]]))),
            ("sources", digest(&json!(release.sources))),
            ("code", digest(&json!([started["agent"]["digest"], started["guard"]["digest"]]))),
        ]);
        let named = seen.models.iter().flat_map(|(asked, versions)| match versions.is_empty() {
            true => vec![asked.clone()],
            false => versions.iter().cloned().collect(),
        });
        let differences = if release.file.is_some() { differences(release, seen) } else { Vec::new() };
        let network = started["network"]["name"].as_str().unwrap_or_default().to_owned();
        Self { digest: digest(&json!(parts)), parts, models: named.collect(), network, differences }
    }
}

fn differences(release: &Release, seen: &ObservedRelease) -> Vec<String> {
    let (spec, mut found) = (&release.spec, Vec::new());
    let names = |asked: &String| std::iter::once(asked.clone()).chain(seen.models[asked].clone());
    for (asked, versions) in &seen.models {
        if !names(asked).any(|name| spec.models.contains(&name)) {
            found.push(format!("The agent called the model `{asked}`. Add it to `models`."));
        }
        if versions.len() > 1 {
            let versions = versions.iter().cloned().collect::<Vec<_>>().join(" and ");
            found.push(format!("`{asked}` answered as {versions}. Ask for one version by its name."));
        }
    }
    for model in
        spec.models.iter().filter(|model| !seen.models.keys().flat_map(names).any(|name| name == **model))
    {
        found.push(format!(
            "No call to `{model}` passed the proxy. Send its calls there, or take it out of `models`."
        ));
    }
    if !spec.prompts.is_empty() && seen.prompts.is_empty() && spec.models.is_empty() {
        found.push(
            "No system prompt passed the proxy. Send the agent's model calls there, or take out `prompts`."
                .to_owned(),
        );
    }
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let declared: Vec<String> = release.prompts.iter().map(|text| squeezed(text)).collect();
    let mut pieces = seen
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
    for name in seen.tools.keys() {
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
