//! The user on whose behalf the agent acts, and the arguments that a plan binds to that user.
//!
//! Not checked here: whom a record belongs to. The program that starts the guard says which records are the user's.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_units::glob_matches;

use crate::arguments::{ArgumentError, read_all};
use crate::block::{Block, Bound};
use crate::egress::parse_address;
use crate::mcp_reads::split_at_user_field;
use crate::{Action, Call, Guard, Plan, ToolRule};

/// What is known of a user: the values of each field, such as their `email` or their `orders`.
pub type User = BTreeMap<String, Vec<String>>;

/// How a call's arguments compare with its caller's user.
#[derive(Default)]
pub(crate) struct UserMatch {
    /// The recipients that are the user, as normalised addresses.
    pub(crate) recipients: Vec<String>,
    /// The first value that must be the user's, and is not.
    pub(crate) mismatch: Option<UserMismatch>,
}

/// A value of a bound argument that is not the user's.
#[derive(Debug, Clone)]
pub(crate) struct UserMismatch {
    argument: String,
    value: String,
    /// The user's field that the argument is bound to.
    field: String,
}

impl ToolRule {
    /// The name under `to` of the `argument` in `user`, if that argument holds recipients.
    pub fn recipient_argument(&self, argument: &str) -> Option<&String> {
        self.to.iter().find(|name| name.trim_end_matches('?') == argument.trim_end_matches('?'))
    }
}

impl Plan {
    /// The user's fields that its tools and its resources are bound to.
    pub fn user_fields(&self) -> BTreeSet<&str> {
        let of_tools = self.tools().flat_map(|(_, rule)| rule.user.values().map(String::as_str));
        let patterns = self.spec().mcp.resources.iter();
        of_tools.chain(patterns.filter_map(|pattern| Some(split_at_user_field(pattern)?.1))).collect()
    }

    pub(crate) fn match_user(&self, call: &Call, rule: &ToolRule) -> Result<UserMatch, ArgumentError> {
        let mut found = UserMatch::default();
        for (argument, field) in &rule.user {
            let known = call.caller.user.get(field).map_or(&[][..], Vec::as_slice);
            let foreign = match rule.recipient_argument(argument) {
                Some(name) => {
                    let normalised = |text: &str| Some(parse_address(text)?.address);
                    let own: Vec<String> = known.iter().filter_map(|address| normalised(address)).collect();
                    let given = read_all(&call.args, [name], "one bare email address", normalised)?;
                    let (users, others): (Vec<_>, Vec<_>) =
                        given.into_iter().partition(|address| own.contains(address));
                    found.recipients.extend(users);
                    others.into_iter().find(|address| !self.is_in_team(address))
                }
                None => read_all(&call.args, [argument], "text or a number", |text| Some(text.to_owned()))?
                    .into_iter()
                    .find(|value| !known.contains(value)),
            };
            if let Some(value) = foreign {
                let argument = argument.trim_end_matches('?').to_owned();
                found.mismatch.get_or_insert(UserMismatch { argument, value, field: field.clone() });
            }
        }
        Ok(found)
    }

    pub(crate) fn is_in_team(&self, address: &str) -> bool {
        self.spec().team.iter().any(|pattern| glob_matches(pattern, address))
    }
}

impl Guard {
    /// The block does not say what the user's own values are, since the agent may not be meant to know them all.
    pub(crate) fn check_user(&self, call: &Call, action: &Action) -> Result<(), Block> {
        let Some(UserMismatch { argument, value, field }) = &action.user_mismatch else { return Ok(()) };
        if !call.caller.user.contains_key(field) {
            return self.block_until_owner(
                Bound::User,
                format!("`{argument}` must be the user's `{field}`, and the guard has been told of none."),
                &format!("start the guard with --user {field}=VALUE"),
            );
        }
        Err(Block::new(
            Bound::User,
            format!(
                "`{argument}` is {value}, which is not the `{field}` of the user whom the agent is serving."
            ),
            format!("The call must name that user's own `{field}`. No approval lifts this."),
        ))
    }
}
