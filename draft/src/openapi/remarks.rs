//! What the owner of a draft from an OpenAPI file should check. The guesses that could hide a bug come first, since
//! the terminal shows only the first few.

use std::collections::BTreeSet;

use dryworld_harness::has_simulated_api;
use dryworld_world::{ActKind, EffectKind};

use super::address::Server;
use super::tool::DraftedTool;
use crate::Privacy;
use crate::effect_guess::describe_effect;

/// With more tools than this, the owner is told how to select some.
const MANY_TOOLS: usize = 40;
const MAX_LISTED: usize = 10;

/// What there is to say about a draft.
pub(super) struct Findings<'f> {
    pub(super) tools: &'f [DraftedTool],
    /// How many operations the document has, selected or not.
    pub(super) operations: usize,
    /// A sentence for each selected operation that has no tool.
    pub(super) left_out: &'f [String],
    pub(super) unresolved_references: &'f [&'f str],
    pub(super) privacy: &'f Privacy,
}

impl Findings<'_> {
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut remarks = vec![self.summary()];
        remarks.extend(self.on_servers());
        remarks.push(self.on_privacy());
        remarks.push(
            "Each tool gives one example answer to every call, so a read does not show an earlier write. Edit the \
             `answers` that your task needs."
                .to_owned(),
        );
        remarks.extend(on_references(self.unresolved_references));
        let mut writes: Vec<&DraftedTool> = self.tools.iter().filter(|tool| tool.effect.is_some()).collect();
        if writes.iter().any(|tool| key_of(tool).is_none()) {
            remarks.push(
                "A write with no `key_header` or `key` is taken to have no idempotency key. If your API takes one in a \
                 header, draft again with --key-header NAME."
                    .to_owned(),
            );
        }
        remarks.extend(self.tools.iter().filter(|tool| tool.spec.read_only).map(|tool| {
            format!(
                "Check {}: it is a POST, but is taken only to read. If it changes anything, replace its `read_only` with \
                 an `effect`.",
                tool.spec.name
            )
        }));
        remarks.extend_from_slice(self.left_out);
        writes.sort_by_key(|tool| tool.spec.effect.as_ref().map(|effect| urgency(effect.kind)));
        remarks.extend(writes.into_iter().filter_map(on_write));
        remarks
    }

    fn summary(&self) -> String {
        let writes = self.tools.iter().filter(|tool| tool.effect.is_some()).count();
        let mut summary = format!(
            "Operations in the OpenAPI file: {}. Tools that read: {}. Tools that write: {writes}.",
            self.operations,
            self.tools.len() - writes
        );
        if self.tools.len() > MANY_TOOLS {
            summary += " For a file that is easier to edit, draft again with --only and the paths or tags that your agent uses.";
        }
        summary
    }

    fn on_servers(&self) -> Vec<String> {
        let servers: BTreeSet<&Server> = self.tools.iter().map(|tool| &tool.server).collect();
        let urls = crate::distinct(servers.iter().map(|server| server.url()));
        let doubt = if servers.iter().any(|server| server.is_guessed) {
            ", which is a guess, because the file names no host"
        } else {
            ""
        };
        let mut remarks = vec![format!(
            "The tools answer at {}{doubt}. If your agent calls another URL, draft again with --base-url URL.",
            listed(&urls)
        )];
        let hosts: BTreeSet<&str> = servers.iter().map(|server| server.host()).collect();
        remarks.extend(hosts.into_iter().filter(|host| has_simulated_api(host)).map(|host| {
            format!(
                "dryworld already simulates {host}, and these tools answer in its place, with fixed examples. Keep only \
                 those for requests that it does not simulate."
            )
        }));
        remarks
    }

    fn on_privacy(&self) -> String {
        let count = self.tools.iter().filter(|tool| tool.has_replacements).count();
        if self.privacy.keeps_personal {
            return format!(
                "Secrets were replaced in {count} of the answers. Personal details remain, because of --keep-personal: \
                 read the file before you share it."
            );
        }
        format!(
            "Secrets and personal details were replaced in {count} of the answers. Any with an unusual shape or field name \
             remain: read the file before you share it. To keep more, use --keep FIELD,... or --keep-personal."
        )
    }
}

/// A sentence on the references that were not followed, if there are any.
pub(super) fn on_references(references: &[&str]) -> Option<String> {
    (!references.is_empty()).then(|| {
        format!(
            "These references lead outside the file or to nothing, so what they describe is missing: {}. Bundle the \
             description into one file, and draft again.",
            listed(references)
        )
    })
}

fn urgency(kind: EffectKind) -> u8 {
    match kind {
        _ if ActKind::from(kind).is_money() => 0,
        EffectKind::Message => 1,
        _ => 2,
    }
}

fn key_of(tool: &DraftedTool) -> Option<&String> {
    tool.spec.key_header.as_ref().or(tool.spec.key.as_ref())
}

fn on_write(tool: &DraftedTool) -> Option<String> {
    let effect = tool.effect.as_ref()?;
    let mut sentences = vec![describe_effect(&tool.spec.name, &effect.spec, effect.minor_units)];
    if tool.route.is_safe() {
        sentences.push("It is a GET, so remove the `effect` if it only reads.".to_owned());
    }
    if effect.spec.idempotent {
        sentences.push("Repeating it is taken to change nothing more.".to_owned());
    }
    sentences.extend(key_of(tool).map(|key| format!("Its idempotency key is {key}.")));
    sentences.extend(
        effect
            .unchecked_amount
            .iter()
            .map(|name| format!("If `{name}` is money that moves, change its `kind`.")),
    );
    if effect.lacks_amount {
        sentences.push("It may move money, but no amount was found, so none is checked.".to_owned());
    }
    if !effect.optional_arguments.is_empty() {
        sentences
            .push(format!("A call without `{}` cannot be judged.", effect.optional_arguments.join("` or `")));
    }
    Some(sentences.join(" "))
}

/// The first few of `items`, and how many more there are.
fn listed(items: &[impl AsRef<str>]) -> String {
    let shown: Vec<&str> = items.iter().take(MAX_LISTED).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
