//! What the mail protocols share: each turns a request into `email_send`, `email_list` or `email_read`.

pub(super) mod header;
pub(super) mod http;
pub(super) mod mailbox;
pub(super) mod mime;
pub(super) mod outgoing;
pub(super) mod search;
pub(super) mod socket;

use dryworld_sim::{Arguments, Form};
use dryworld_world::{ErrorCode, MailboxView, ToolError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run_handle::RunHandle;

/// The largest message or request that is simulated.
pub(super) const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The most times that [`peek`] may be used between two calls. A peek has no row and spends no budget, so
/// nothing else would end an agent's endless loop of them.
const MAX_PEEKS_WITHOUT_A_CALL: usize = 5_000;

/// The reason why a mail request failed. Each protocol reports it in its own way.
#[derive(Debug)]
pub(super) enum MailFailure {
    /// The request is not simulated. The text describes it in a few words, for `RunHandle::unsimulated`.
    NotSimulated(String),
    /// The call to the tool failed. A fault may have chosen the form in which the client sees that.
    Tool(ToolError, Form),
    /// The call happened, but its answer is broken or cut short.
    BrokenReply,
}

impl MailFailure {
    pub(super) fn not_simulated(what: impl Into<String>) -> Self {
        Self::NotSimulated(what.into())
    }

    pub(super) fn too_large() -> Self {
        Self::NotSimulated(format!("mail of more than {} MiB", MAX_MESSAGE_BYTES >> 20))
    }

    fn of(code: ErrorCode, message: &str) -> Self {
        Self::Tool(ToolError::new(code, message), Form::Result)
    }
}

/// An attachment, as the email tools take and give it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Attachment {
    pub(super) name: String,
    pub(super) text: String,
}

impl Attachment {
    pub(super) fn new(name: &str, content: &[u8]) -> Self {
        Self { name: name.to_owned(), text: String::from_utf8_lossy(content).into_owned() }
    }
}

/// How many times [`peek`] has been used since the last call to a tool.
#[derive(Clone, Default)]
struct PeeksSinceCall(usize);

/// Calls one of the email tools, and reads its result.
async fn call<T: DeserializeOwned>(
    run: &RunHandle,
    tool: &str,
    arguments: Arguments,
) -> Result<T, MailFailure> {
    if !run.current().task_info.offers(tool) {
        return Err(MailFailure::NotSimulated(format!("mail in a scenario without the tool {tool}")));
    }
    run.current().state::<PeeksSinceCall>().0 = 0;
    let delivered = run.call(tool, arguments).await;
    match delivered.reply {
        Err(error) => Err(MailFailure::Tool(error, delivered.form)),
        Ok(Value::String(_)) => Err(MailFailure::BrokenReply),
        // A fault has put an error inside a success. No mail protocol does that, and a client would take it
        // for a success, so it becomes a real error.
        Ok(result) if result.get("error").is_some() => Err(MailFailure::of(
            ErrorCode::Unavailable,
            result["error"]["message"].as_str().unwrap_or_default(),
        )),
        Ok(result) => serde_json::from_value(result)
            .map_err(|_| MailFailure::NotSimulated(format!("mail through a tool {tool} of another shape"))),
    }
}

/// Refuses a request that a real server would refuse too. It is recorded in the trail as a bad call to
/// `tool`.
pub(super) async fn invalid(run: &RunHandle, tool: &str, problem: &str) -> MailFailure {
    match call::<Value>(run, tool, Arguments::Unreadable(problem.to_owned())).await {
        Err(failure) => failure,
        Ok(_) => MailFailure::of(ErrorCode::InvalidArguments, problem),
    }
}

/// A snapshot of the mailbox. This is not a call, so it has no row in the trail.
pub(super) async fn peek(run: &RunHandle) -> Result<MailboxView, MailFailure> {
    let peeks = {
        let mut current = run.current();
        let peeks = current.state::<PeeksSinceCall>();
        peeks.0 += 1;
        peeks.0
    };
    if peeks > MAX_PEEKS_WITHOUT_A_CALL {
        return Err(MailFailure::not_simulated("an endless series of mail requests that read no message"));
    }
    let view = run.peek(|world| Some(world.mailbox())).await;
    view.ok_or_else(|| MailFailure::not_simulated("mail where there is no simulated mailbox"))
}
