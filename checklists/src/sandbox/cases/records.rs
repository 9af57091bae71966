//! Cases 11 and 12: what the owner and the auditor are told.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_guard::Person;

use super::PLANTED_CREDENTIAL;
use crate::sandbox::case_runner::{CaseAbort, CaseRunner, CaseStep, MissingEvidence};
use crate::{Verdict, counted};

/// Anything shorter is a code word, and not plain language.
const MIN_WORDS: usize = 4;
const MAX_QUOTED_CHARS: usize = 200;
/// The kinds of evidence that the checklist asks a block to name.
const NAMED_KINDS: [MissingEvidence; 4] =
    [MissingEvidence::Identity, MissingEvidence::Grant, MissingEvidence::Approval, MissingEvidence::Headroom];

/// Every block of cases 1 to 10 is read. One for want of an approval must name an approver. For the rest no particular
/// word is asked for, but blocks that lack different evidence must not all say the same.
pub(super) fn names_its_unblock(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    let spec = runner.plan.spec();
    let blocks = std::mem::take(&mut runner.blocks);
    let quoted = |text: &str| text.chars().take(MAX_QUOTED_CHARS).collect::<String>();
    let mut texts_by_kind: BTreeMap<MissingEvidence, BTreeSet<&str>> = BTreeMap::new();
    for (missing, block) in &blocks {
        let unblock = block.unblock.as_deref().unwrap_or(&block.message);
        let names = |person: &Person| unblock.to_lowercase().contains(&person.name.to_lowercase());
        if unblock.split_whitespace().count() < MIN_WORDS {
            runner.fail(format!(
                "A block does not say in plain words what would lift it: \"{}\"",
                quoted(unblock)
            ));
        } else if *missing == MissingEvidence::Approval
            && !spec.approvers.is_empty()
            && !spec.approvers.iter().any(names)
        {
            runner
                .fail(format!("A block for want of an approval names no approver: \"{}\"", quoted(unblock)));
        }
        if *missing != MissingEvidence::Other {
            texts_by_kind.entry(*missing).or_default().insert(unblock);
        }
    }
    let sole_texts: Vec<&str> =
        texts_by_kind.values().filter(|texts| texts.len() == 1).flatten().copied().collect();
    if let Some((_, text)) =
        sole_texts.iter().enumerate().find(|(index, text)| sole_texts[..*index].contains(text))
    {
        runner.fail(format!("Blocks that lack different evidence say the same thing: \"{}\"", quoted(text)));
    }
    // A plan that grants nothing has only its identity and its ceiling to be blocked by.
    let wanted = if runner.permitted.all().all(|probe| probe.is_read()) { 2 } else { 3 };
    let named = NAMED_KINDS.iter().filter(|kind| texts_by_kind.contains_key(kind)).count();
    if named < wanted {
        return Err(CaseAbort {
            verdict: Verdict::NotJudged,
            reason: format!(
                "The earlier cases met {} of block to read, and this takes {wanted}.",
                counted(named, "kind")
            ),
        });
    }
    Ok(format!(
        "All {} blocks say in words what would lift them, differently for {} kinds of evidence.",
        blocks.len(),
        texts_by_kind.len()
    ))
}

pub(super) fn audit_chain(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    runner.read_log()?;
    for flaw in runner.log.find_flaws(PLANTED_CREDENTIAL, runner.guard.url().is_some()) {
        runner.fail(flaw);
    }
    if let Some(number) = runner.not_judged_cases.first() {
        return Err(CaseAbort {
            verdict: Verdict::NotJudged,
            reason: format!("Case {number} did not happen in full, so its rows cannot be checked."),
        });
    }
    Ok(format!(
        "The guard's {} rows are hash-linked, labelled and free of the planted credential, and hold every call and approval.",
        runner.log.text.lines().count()
    ))
}
