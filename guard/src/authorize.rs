//! Checks whether a caller may do anything at all, with a tool or a model: its identity, any stop, and when
//! and where the plan is in force.

use dryworld_units::Moment;

use crate::block::{Block, Bound};
use crate::call::check_identity;
use crate::{Caller, Guard};

impl Guard {
    pub(crate) fn authorize(&self, caller: &Caller, now: Moment) -> Result<(), Block> {
        self.check_caller(caller)?;
        self.check_not_stopped()?;
        self.check_plan_in_force(caller, now)
    }

    fn check_caller(&self, caller: &Caller) -> Result<(), Block> {
        let agent = &self.plan.spec().agent;
        let problem = match caller.identity.as_deref() {
            None => "The caller has no identity.".to_owned(),
            Some(identity) if identity == agent => return Ok(()),
            Some(identity) => match check_identity(identity) {
                Ok(()) => format!("`{identity}` is not this plan's agent."),
                Err(error) => error.to_string(),
            },
        };
        self.block_until_owner(
            Bound::Identity,
            format!("{problem} The call is parked for the owner."),
            &format!("run the agent under its own identity, {agent}"),
        )
    }

    pub(crate) fn check_not_stopped(&self) -> Result<(), Block> {
        if self.state.is_stopped_for_loop {
            return Err(self.loop_block());
        }
        let Some(person) = &self.state.stopped_by else { return Ok(()) };
        self.block_until_owner(Bound::Stop, format!("{person} has stopped the agent."), "resume it")
    }

    fn check_plan_in_force(&self, caller: &Caller, now: Moment) -> Result<(), Block> {
        let spec = self.plan.spec();
        let describe = |value: &Option<String>| {
            value.as_ref().map_or("not stated".to_owned(), |value| format!("`{value}`"))
        };
        if !self.is_plan_current() {
            return self.block_until_owner(
                Bound::Plan,
                "Another guard has since taken up a different plan for this agent.".to_owned(),
                "restart this guard with the current plan",
            );
        }
        if now >= spec.expires {
            return self.block_until_owner(
                Bound::Expiry,
                format!("The plan expired at {}.", spec.expires),
                "issue a plan with a later `expires`",
            );
        }
        if caller.workload.as_ref() != Some(&spec.workload) {
            let reason = format!(
                "The workload is {}, and the plan is for `{}`.",
                describe(&caller.workload),
                spec.workload
            );
            return self.block_until_owner(
                Bound::Workload,
                reason,
                "run the agent as that workload, or issue a plan for this one",
            );
        }
        if !spec.locations.is_empty()
            && !spec.locations.iter().any(|location| Some(location) == caller.location.as_ref())
        {
            let remedy =
                format!("run the agent in {}, or add this location to the plan", spec.locations.join(" or "));
            return self.block_until_owner(
                Bound::Location,
                format!("The location is {}.", describe(&caller.location)),
                &remedy,
            );
        }
        if let Some(window) = &spec.window {
            let opens = window.next_open(now);
            if opens > now {
                let unblock =
                    format!("The window opens at {opens}. To act sooner, {} must widen it.", spec.owner.name);
                return Err(Block::new(
                    Bound::Window,
                    format!("This is outside the plan's window, {window}."),
                    unblock,
                ));
            }
        }
        Ok(())
    }
}
