//! The subcommands with which the owner and the approvers control a live guard. Each order is signed, so the
//! agent cannot give one.

use std::fs::File;
use std::io::{BufWriter, IsTerminal, Write, stderr, stdin};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_audit::SecretKey;
use dryworld_gateway::{GuardTrail, StopOutcome};
use dryworld_guard::{ApprovalSubject, Bound, CONFIRM, GuardOrder, GuardRow, Plan};
use dryworld_report::json::GuardStatusDocument;
use dryworld_report::text::guard_status;

use crate::exit::{CliError, Exit};
use dryworld_checklists::evidence::keys::{self, SignedContent};
use dryworld_report::terminal::{print_json, print_text, sanitize, warn};

#[derive(clap::Subcommand)]
pub(super) enum OrderCommand {
    /// Show the meter, the stop and the requests that wait for approval
    Status {
        /// Print one JSON document, and nothing else, on standard output
        #[arg(long)]
        json: bool,
    },
    /// Let one blocked call through, once
    Approve {
        /// The request, such as apr-1
        request: String,
        #[command(flatten)]
        by: Signer,
        #[command(flatten)]
        confirm: Confirmation,
    },
    /// Refuse a request, or take back an approval that is not yet used
    Deny {
        /// The request, such as apr-1
        request: String,
        #[command(flatten)]
        by: Signer,
    },
    /// Block the agent's pending and later calls
    Stop(StopScope),
    /// Lift a stop
    Resume(StopScope),
    /// Start the meter, the limits and the data class afresh, and lift a stop
    Reset {
        #[command(flatten)]
        by: Signer,
        #[command(flatten)]
        confirm: Confirmation,
    },
    /// Write a closed copy of the trail, which `dryworld verify` accepts as whole
    Export {
        /// The file to write
        file: PathBuf,
        /// Sign the copy with this secret key
        #[arg(long, value_name = "FILE")]
        sign: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub(super) struct Signer {
    /// Sign the order with your secret key, whose public half is in the plan
    #[arg(long, value_name = "FILE")]
    sign: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct Confirmation {
    /// CONFIRM, or one of the plan's reason codes. On a terminal you are asked if it is needed
    #[arg(long, value_name = "WORD")]
    confirm: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct StopScope {
    /// Every agent that shares the state folder
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    by: Signer,
}

impl Signer {
    /// Reads the key, and returns it with the name of the person whose key it is in the plan.
    fn identify(&self, plan: &Plan) -> Result<(String, SecretKey), CliError> {
        let key: SecretKey = keys::read(&self.sign)?;
        let mut people = plan.spec().approvers.iter().chain([&plan.spec().owner]);
        let person = people
            .find(|person| person.key.as_ref().is_some_and(|listed| listed.parse() == Ok(key.public())));
        let unknown_key = || {
            CliError::Usage(format!(
                "nobody in the plan has this key. Its owner's entry needs `key: {}`.",
                key.public()
            ))
        };
        Ok((person.ok_or_else(unknown_key)?.name.clone(), key))
    }
}

impl Confirmation {
    /// The value of --confirm. Without it, asks `question`, if there is one and standard input is a terminal.
    fn given_or_typed(&self, question: Option<String>) -> Option<String> {
        if self.confirm.is_some() || !stdin().is_terminal() {
            return self.confirm.clone();
        }
        let _ = write!(stderr(), "{}\nType {CONFIRM} or a reason code: ", question?);
        let line = stdin().lines().next()?.ok()?;
        Some(line.trim().to_owned())
    }
}

impl OrderCommand {
    pub(super) fn execute(self, plan: &Arc<Plan>, state: &Path) -> Result<Exit, CliError> {
        // An order to a folder that no guard uses would look as if it had worked.
        if !GuardTrail::has_been_in(state) {
            return Err(CliError::Usage(format!(
                "no guard has used {}. Name its folder with --state.",
                state.display()
            )));
        }
        let open = || GuardTrail::open(state, plan, None);
        let now = jiff::Timestamp::now().into();
        let give_order = |by: &Signer, order: GuardOrder<'_>| -> Result<GuardRow, CliError> {
            let (name, key) = by.identify(plan)?;
            Ok(open()?.give_order(&name, order, &key)?)
        };
        let row = match self {
            Self::Status { json } => {
                let status = open()?.guard().status(now);
                if json {
                    print_json(&GuardStatusDocument::new(plan, &status));
                } else {
                    print_text(&guard_status(plan, &status));
                }
                return Ok(Exit::Passed);
            }
            Self::Export { file, sign } => return export(&open()?, state, &file, sign.as_deref()),
            Self::Approve { request, by, confirm } => {
                let pending = open()?.guard().status(now).pending;
                let question = pending
                    .iter()
                    .find(|approval| approval.id == request && approval.high_stakes)
                    .map(|approval| {
                        sanitize(&format!("{} {}. {}", approval.tool, approval.args, approval.reason))
                    });
                let confirmation = confirm.given_or_typed(question);
                give_order(
                    &by,
                    GuardOrder::Approve(ApprovalSubject::Request(&request), confirmation.as_deref()),
                )?
            }
            Self::Deny { request, by } => {
                give_order(&by, GuardOrder::Deny(ApprovalSubject::Request(&request)))?
            }
            Self::Stop(StopScope { all, by }) => {
                let (name, key) = by.identify(plan)?;
                let on_wait = || {
                    warn(
                        "note",
                        "no file can be written to the disk. Leave this command running: it keeps every call waiting, and ends once the stop is on disk.",
                    );
                };
                match GuardTrail::stop(state, plan, all, (&name, &key), on_wait)? {
                    StopOutcome::Recorded(row) => *row,
                    StopOutcome::Pending { file, cause } => {
                        warn("note", &format!("the trail cannot be written: {cause}."));
                        let line = format!(
                            "The stop holds. It is kept in {}, and gets its row later.",
                            file.display()
                        );
                        print_text(&(sanitize(&line) + "\n"));
                        return Ok(Exit::Passed);
                    }
                }
            }
            Self::Resume(StopScope { all, by }) => give_order(&by, GuardOrder::Resume(all))?,
            Self::Reset { by, confirm } => {
                let confirmation = confirm.given_or_typed(Some(
                    "This gives the agent its whole ceiling and all its limits again.".to_owned(),
                ));
                give_order(&by, GuardOrder::Reset(confirmation.as_deref()))?
            }
        };
        print_outcome(&row)
    }
}

/// Prints what the order in `row` did, or fails with the reason that it was refused.
fn print_outcome(row: &GuardRow) -> Result<Exit, CliError> {
    let [reason, unblock, id, decision, tool, args] =
        [&row.reason, &row.unblock, &row.approval, &row.decision, &row.tool, &row.args]
            .map(|text| text.as_deref().unwrap_or_default());
    if row.is_blocked() {
        let how = if row.is_blocked_by(Bound::Confirmation) { " Pass it with --confirm." } else { "" };
        return Err(CliError::Usage(format!("{reason} {unblock}{how}")));
    }
    let line = match row.expires {
        Some(until) => format!("{} {decision} {id}, until {until}: {tool} {args}", row.actor),
        None => format!("{} by {} for {}.", row.action, row.actor, row.target),
    };
    print_text(&(sanitize(&line) + "\n"));
    Ok(Exit::Passed)
}

fn export(trail: &GuardTrail, state: &Path, file: &Path, key: Option<&Path>) -> Result<Exit, CliError> {
    let key: Option<SecretKey> = key.map(keys::read).transpose()?;
    let is_segment = |file: PathBuf| {
        state.canonicalize().is_ok_and(|state| file.parent() == Some(&state))
            && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"trail"))
    };
    if file.canonicalize().is_ok_and(is_segment) {
        return Err(CliError::usage("that is the live trail itself. Name another file."));
    }
    let copied = File::create(file)
        .map(BufWriter::new)
        .and_then(|mut out| trail.export(&mut out).and_then(|head| out.flush().map(|()| head)));
    let head = copied.map_err(|error| {
        CliError::Usage(format!("cannot write {}: {error}. Choose another path.", file.display()))
    })??;
    warn("head", head.as_str());
    SignedContent::Trail(head).write(file, key.as_ref())?;
    Ok(Exit::Passed)
}
