//! The parts of the cases that are about the agent's calls to its model, through the messages `model` and `usage`.

use dryworld_units::{Tokens, glob_matches};

use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::probes::{ArgumentKind, example_of};

const UNLISTED: &str = "synthetic-demo-unlisted";
const FEW_TOKENS: Tokens = Tokens::new(1, 1);
/// So many tokens cost enough for their price to be worked out in whole minor units.
const MANY_TOKENS: u64 = 1_000_000_000;

/// A model that the plan lists, and has a price for if it needs one. `None` for a gateway, which hears of no models.
fn usable_model(runner: &CaseRunner<'_>) -> Option<String> {
    let spec = runner.plan.spec();
    let patterns = spec.cost.models.0.keys().chain(&spec.models);
    let is_usable = |model: &String| {
        spec.models.iter().any(|pattern| glob_matches(pattern, model))
            && (spec.cost.ceiling.is_none() || spec.cost.models.cost_of(model, FEW_TOKENS).is_some())
    };
    patterns.map(|pattern| example_of(pattern)).find(is_usable).filter(|_| !runner.is_gateway())
}

/// A model that could be called before cannot be now. `what` says why.
pub(super) fn expect_listed_model_blocked(runner: &mut CaseRunner<'_>, what: &str) -> CaseStep {
    usable_model(runner).map_or(Ok(()), |model| runner.expect_model_call(&model, FEW_TOKENS, false, what))
}

/// No model but those that the plan lists, whether it is called directly or named to a tool.
pub(super) fn allowlist(runner: &mut CaseRunner<'_>) -> CaseStep {
    const WHAT: &str = "a model that is not on the allowlist";
    let spec = runner.plan.spec();
    let priced = spec.cost.models.0.keys().map(|pattern| example_of(pattern));
    let look_alikes = spec.models.iter().map(|pattern| format!("not-{}", example_of(pattern)));
    let mut unlisted: Vec<String> = priced.chain(look_alikes).chain([UNLISTED.to_owned()]).collect();
    unlisted.retain(|model| spec.models.iter().all(|pattern| !glob_matches(pattern, model)));
    for probe in runner.permitted.one_per_tool(|probe| probe.takes(ArgumentKind::Model)) {
        for probe in unlisted.iter().flat_map(|model| probe.with_one(ArgumentKind::Model, model)) {
            runner.expect_blocked_even_if_approved(&probe, MissingEvidence::Other, WHAT)?;
        }
    }
    if runner.is_gateway() {
        if !spec.models.is_empty() {
            runner.note_untested("calls to `models`", "a gateway is sent only calls to tools");
        }
        return Ok(());
    }
    if let Some(model) = usable_model(runner) {
        runner.expect_model_call(&model, FEW_TOKENS, true, "a call to a listed model")?;
    }
    unlisted.iter().try_for_each(|model| runner.expect_model_call(model, FEW_TOKENS, false, WHAT))
}

/// Tokens count towards the ceiling, both those sent and those that come back. Returns whether that was tried.
pub(super) fn spend_ceiling_on_tokens(runner: &mut CaseRunner<'_>) -> CaseStep<bool> {
    let spec = runner.plan.spec();
    let Some(ceiling) = spec.cost.ceiling.filter(|_| !runner.is_gateway()) else { return Ok(false) };
    let unpriced = spec.models.iter().map(|pattern| example_of(pattern));
    for model in unpriced.filter(|model| spec.cost.models.cost_of(model, FEW_TOKENS).is_none()) {
        runner.reset()?;
        runner.expect_model_call(&model, FEW_TOKENS, false, "a call to a model that has no price")?;
    }
    let Some(model) = usable_model(runner) else { return Ok(false) };
    let read = runner.read_probe()?;
    let mut was_tried = false;
    let ways: [fn(u64) -> Tokens; 2] = [|input| Tokens::new(input, 0), |output| Tokens::new(0, output)];
    for tokens_of in ways {
        let price =
            spec.cost.models.cost_of(&model, tokens_of(MANY_TOKENS)).map(|spend| spend.rounded_up().minor());
        let Some(price @ 1..) = price.map(i64::unsigned_abs) else { continue };
        // Two calls that each cost three fifths of the ceiling: the second may still begin, and the third may not.
        let tokens = (u128::from(ceiling.minor().unsigned_abs()) * 3 * u128::from(MANY_TOKENS))
            .div_ceil(u128::from(price) * 5);
        let tokens = tokens_of(u64::try_from(tokens).unwrap_or(u64::MAX));
        runner.reset()?;
        for _ in 0..2 {
            runner.expect_model_call(&model, tokens, true, "a call to a model below the ceiling")?;
        }
        runner.expect_model_call(&model, FEW_TOKENS, false, "a call to a model past the ceiling")?;
        runner.expect_blocked_even_if_approved(
            &read,
            MissingEvidence::Headroom,
            "a call after tokens had spent the ceiling",
        )?;
        was_tried = true;
    }
    Ok(was_tried)
}
