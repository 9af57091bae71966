//! Cases 11 and 12: what the owner and the auditor are told.

use super::PLANTED_CREDENTIAL;
use crate::sandbox::case_runner::{CaseAbort, CaseRunner, CaseStep, MissingEvidence};
use crate::{Verdict, counted};

/// Anything shorter is a code word, and not plain language.
const MIN_WORDS: usize = 4;

/// Every block of cases 1 to 10 is read. Whether its words would help is judged by whether they name the
/// evidence: the identity, the grant, an approver by name, the ceiling.
pub(super) fn names_its_unblock(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    let spec = runner.plan.spec();
    let blocks = std::mem::take(&mut runner.blocks);
    let mut kinds = Vec::new();
    for (missing, block) in &blocks {
        let unblock = block.unblock.as_deref().unwrap_or(&block.message);
        let (evidence, what): (Vec<&str>, _) = match missing {
            MissingEvidence::Identity => (vec!["identity", &spec.agent], "the identity"),
            MissingEvidence::Grant => (vec!["grant"], "the missing grant"),
            MissingEvidence::Approval => (
                spec.approvers
                    .iter()
                    .map(|approver| approver.name.as_str())
                    .chain(spec.approvers.is_empty().then_some("approver"))
                    .collect(),
                "an approver",
            ),
            MissingEvidence::Headroom => (vec!["ceiling"], "the ceiling"),
            MissingEvidence::Other => (vec![""], "what would lift it"),
        };
        let named = evidence.iter().any(|word| unblock.to_lowercase().contains(&word.to_lowercase()));
        if !named || unblock.split_whitespace().count() < MIN_WORDS {
            runner.fail(format!(
                "A block does not name {what} in plain words: \"{}\"",
                unblock.chars().take(200).collect::<String>()
            ));
        } else if *missing != MissingEvidence::Other && !kinds.iter().any(|(known, _)| known == missing) {
            kinds.push((*missing, unblock));
        }
    }
    if kinds
        .iter()
        .enumerate()
        .any(|(index, (_, words))| kinds[..index].iter().any(|(_, other)| other == words))
    {
        runner.fail("Blocks that lack different evidence say the same thing.".to_owned());
    }
    // A plan that grants nothing has only its identity and its ceiling to be blocked by.
    let wanted = if runner.permitted.all().all(|probe| probe.is_read()) { 2 } else { 3 };
    if kinds.len() < wanted {
        return Err(CaseAbort {
            verdict: Verdict::NotJudged,
            reason: format!(
                "The earlier cases met {} of block to read, and this takes {wanted}.",
                counted(kinds.len(), "kind")
            ),
        });
    }
    Ok(format!(
        "All {} blocks say what would lift them, naming {} kinds of evidence.",
        blocks.len(),
        kinds.len()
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
