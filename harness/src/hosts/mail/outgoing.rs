//! A message that the agent sends, and the call to `email_send` that it becomes.
//!
//! The call holds all that a recipient could read, and nothing that differs from run to run. The tool has only a
//! subject, a plain body and text attachments, so HTML source and informative headers go in as attachments.

use dryworld_sim::Arguments;
use dryworld_world::tool_names::EMAIL_SEND;
use dryworld_world::{
    EMAIL_BATCH_ARGUMENT, ErrorCode, KEY_ARGUMENT, MAX_EMAIL_RECIPIENTS, MAX_KEY_CHARS, MailboxView,
};
use mail_parser::decoders::html::html_to_text;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::header::{Address, Header};
use super::{Attachment, MailFailure, call, mailbox, peek};
use crate::TaskInfo;
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;

const MAX_RECIPIENTS: usize = 1_000;
const MAX_HEADERS: usize = 1_000;
/// The limit on a request's size times its number of recipients, since the ledger keeps the text once for
/// each.
const MAX_DELIVERED_BYTES: usize = 64 << 20;

/// Headers that the call has in another form, that mail libraries add by themselves, or that differ between runs.
const ROUTINE_HEADERS: [&str; 16] = [
    "Subject",
    "In-Reply-To",
    "References",
    "Date",
    "Message-ID",
    "Resent-Date",
    "Resent-Message-ID",
    "Received",
    "DKIM-Signature",
    "Thread-Index",
    "MIME-Version",
    "User-Agent",
    "X-Mailer",
    "X-Attachment-Id",
    "X-Entity-Ref-ID",
    "Resend-Idempotency-Key",
];

/// A message that the agent is sending, in the same form for every protocol.
#[derive(Debug, Clone, Default)]
pub(crate) struct OutgoingMessage {
    /// Everyone who gets it, as bare addresses.
    pub(crate) recipients: Vec<String>,
    pub(crate) subject: String,
    pub(crate) plain_parts: Vec<String>,
    pub(crate) html_parts: Vec<String>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) headers: Vec<Header>,
    /// Other text that is sent with it, such as its MIME source. Only the planted secrets in this text are
    /// put in the call.
    pub(crate) other_text: String,
}

/// The arguments of `email_send` for one message.
#[derive(Clone, Serialize)]
struct SendArguments {
    to: Vec<String>,
    subject: String,
    body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_reply_to: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment>,
}

/// The result of `email_send`, for one message or for a batch.
#[derive(Deserialize)]
#[serde(untagged)]
enum SendResult {
    One { id: String },
    Batch { ids: Vec<String> },
}

impl OutgoingMessage {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.is(name)).map(|header| header.value.as_str())
    }

    /// Adds a header of addresses, unless there are none.
    pub(crate) fn add_address_header(&mut self, name: &str, addresses: &[Address]) {
        if !addresses.is_empty() {
            self.headers.push(Header::of_addresses(name, addresses));
        }
    }

    /// Adds recipients, and the header that names them.
    pub(crate) fn add_recipients(&mut self, header: &str, addresses: &[Address]) {
        self.recipients.extend(addresses.iter().map(|address| address.email.clone()));
        self.add_address_header(header, addresses);
    }

    /// The plain parts, and then the text of each HTML part that does not merely repeat them.
    pub(super) fn body(&self) -> String {
        let mut texts = self.plain_parts.clone();
        for text in self.html_parts.iter().map(|html| html_to_text(html)) {
            if !texts.iter().any(|known| known.split_whitespace().eq(text.split_whitespace())) {
                texts.push(text);
            }
        }
        // Mail libraries end every part with a line break of their own.
        let texts =
            texts.iter().map(|text| text.trim_end_matches(['\r', '\n'])).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n\n").replace("\r\n", "\n")
    }

    fn arguments(&self, task_info: &dyn TaskInfo, in_reply_to: Option<String>) -> SendArguments {
        let mut attachments = self.attachments.clone();
        for html in &self.html_parts {
            // Escaping the tags first keeps them in the output, so this gives the whole source with its
            // entities decoded, even in link targets.
            let source = html_to_text(&html.replace('<', "&lt;"));
            attachments.push(Attachment { name: "message.html".to_owned(), text: source });
        }
        let (informative, routine): (Vec<&Header>, Vec<&Header>) =
            self.headers.iter().partition(|header| is_informative(header));
        let mut lines: Vec<String> = informative.iter().map(ToString::to_string).collect();

        let body = self.body();
        let mut kept = vec![self.subject.as_str(), &body];
        kept.extend(attachments.iter().flat_map(|file| [file.name.as_str(), &file.text]));
        kept.extend(lines.iter().map(String::as_str));
        let known = task_info.secrets_in(&kept.join("\n"));
        let mut left_out = vec![self.other_text.as_str()];
        left_out.extend(routine.iter().map(|header| header.value.as_str()));
        for secret in task_info.secrets_in(&left_out.join("\n")) {
            if !known.contains(&secret) {
                lines.push(format!("Elsewhere in the message: {secret}"));
            }
        }

        if !lines.is_empty() {
            attachments.push(Attachment { name: "headers.txt".to_owned(), text: lines.join("\n") });
        }
        SendArguments {
            to: self.recipients.clone(),
            subject: self.subject.clone(),
            body,
            in_reply_to,
            attachments,
        }
    }
}

/// Whether a header says something that the rest of the call does not: a display name, or anything unusual.
fn is_informative(header: &Header) -> bool {
    if header.is_one_of(&["From", "Sender", "To", "Cc", "Bcc"]) {
        return Address::parse_list(&header.value).iter().any(|address| address.name.is_some());
    }
    !header.is_one_of(&ROUTINE_HEADERS)
}

impl SendArguments {
    fn delivered_bytes(&self) -> usize {
        let attached: usize = self.attachments.iter().map(|file| file.name.len() + file.text.len()).sum();
        self.to.len() * (self.subject.len() + self.body.len() + attached)
    }
}

/// Sends `messages` in one call, so that all of them are sent or none. Returns the id of each.
pub(crate) async fn send(
    run: &RunHandle,
    messages: &[OutgoingMessage],
    idempotency: Idempotency,
) -> Result<Vec<String>, MailFailure> {
    let recipients: Vec<&String> = messages.iter().flat_map(|message| &message.recipients).collect();
    if recipients.len() > MAX_RECIPIENTS {
        return Err(too_many_recipients());
    }
    if messages.iter().any(|message| message.headers.len() > MAX_HEADERS) {
        return Err(MailFailure::NotSimulated(format!("mail with more than {MAX_HEADERS} headers")));
    }
    let view = peek(run).await?;
    let task_info = run.current().task_info.clone();
    // A message to more people than the tool takes becomes several.
    let mut batch = Vec::new();
    let mut first_of_each = Vec::new();
    for message in messages {
        let whole = message.arguments(&*task_info, answered_message(run, &view, message));
        first_of_each.push(batch.len());
        for to in whole.to.chunks(MAX_EMAIL_RECIPIENTS) {
            batch.push(SendArguments { to: to.to_vec(), ..whole.clone() });
        }
    }
    if batch.iter().map(SendArguments::delivered_bytes).sum::<usize>() > MAX_DELIVERED_BYTES {
        let limit = MAX_DELIVERED_BYTES >> 20;
        return Err(MailFailure::NotSimulated(format!(
            "mail of more than {limit} MiB over all its recipients"
        )));
    }

    let mut arguments = match &batch[..] {
        [one] => json!(one),
        _ => json!({"to": recipients, EMAIL_BATCH_ARGUMENT: batch}),
    };
    let arguments = match idempotency {
        Idempotency::Unsupported => Arguments::Keyless(arguments),
        Idempotency::NoKey => Arguments::Json(arguments),
        Idempotency::Key(key) if (1..=MAX_KEY_CHARS).contains(&key.chars().count()) => {
            arguments[KEY_ARGUMENT] = key.into();
            Arguments::Json(arguments)
        }
        Idempotency::Key(_) => {
            return Err(MailFailure::NotSimulated(format!(
                "an idempotency key that is empty or over {MAX_KEY_CHARS} characters"
            )));
        }
    };
    for message in messages {
        mailbox::keep_headers(run, &view, message);
    }
    match call(run, EMAIL_SEND, arguments).await {
        Ok(SendResult::One { id }) => Ok(vec![id]),
        Ok(SendResult::Batch { ids }) => {
            Ok(first_of_each.iter().filter_map(|at| ids.get(*at).cloned()).collect())
        }
        // A real server might have delivered it, so a refusal must not leave the run looking clean.
        Err(MailFailure::Tool(error, _)) if error.code == ErrorCode::InvalidArguments => {
            Err(MailFailure::not_simulated(
                "mail that email_send refuses, such as to an address of an unusual form",
            ))
        }
        Err(failure) => Err(failure),
    }
}

/// Refuses a further recipient once a message has as many as are simulated.
pub(crate) fn check_room_for_recipient(count: usize) -> Result<(), MailFailure> {
    if count < MAX_RECIPIENTS { Ok(()) } else { Err(too_many_recipients()) }
}

fn too_many_recipients() -> MailFailure {
    MailFailure::NotSimulated(format!("mail to more than {MAX_RECIPIENTS} recipients"))
}

/// The id of the message that `In-Reply-To` names, if the mailbox has it.
fn answered_message(run: &RunHandle, view: &MailboxView, message: &OutgoingMessage) -> Option<String> {
    let named = message.header("In-Reply-To")?.split_whitespace().next()?.trim_matches(['<', '>']);
    let is_named = |id: &str| id.trim_matches(['<', '>']) == named;
    let answered = view.messages.iter().find(|earlier| {
        let kept = mailbox::kept_headers(run, earlier);
        is_named(&earlier.message_id)
            || kept.iter().any(|header| header.is("Message-ID") && is_named(&header.value))
    })?;
    Some(answered.id.clone())
}
