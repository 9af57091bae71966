//! Gmail's API: listing, reading, marking and sending messages, and the OAuth token that clients fetch first.

mod resource;

use std::collections::BTreeSet;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use dryworld_sim::Form;
use dryworld_world::tool_names::{EMAIL_LIST, EMAIL_READ, EMAIL_SEND};
use dryworld_world::{ErrorCode, LABEL, MailboxView, MessageView, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::mail::header::{Address, Header};
use super::mail::http::{ResponseFormat, decode_base64, read_json};
use super::mail::mailbox::{self, Folder, SEEN};
use super::mail::outgoing;
use super::mail::search::{Condition, gmail_label, parse_gmail_query};
use super::mail::{MailFailure, invalid, mime, peek};
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;
use crate::server::json_response;
use resource::{MessageFormat, gmail_id};

const API: &str = "Gmail";
const RESPONSE_FORMAT: ResponseFormat = ResponseFormat { success: 200, error };
const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;
/// The query parameters that are accepted: those that are simulated, and those that make no difference here.
/// `fields` is ignored, so the response has every field.
const PARAMETERS: [&str; 14] = [
    "q",
    "labelIds",
    "maxResults",
    "pageToken",
    "format",
    "metadataHeaders",
    "includeSpamTrash",
    "alt",
    "fields",
    "prettyPrint",
    "key",
    "access_token",
    "quotaUser",
    "$.xgafv",
];

/// The parameters in a request's URL.
struct Query(Vec<(String, String)>);

impl Query {
    fn parse(query: &str) -> Self {
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    fn all(&self, name: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
            .collect()
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }
}

pub(super) async fn answer(run: RunHandle, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let path: Vec<&str> = parts.uri.path().trim_matches('/').split('/').collect();
    let query = Query::parse(parts.uri.query().unwrap_or_default());
    let unknown = query.0.iter().map(|(name, _)| name).find(|name| !PARAMETERS.contains(&name.as_str()));
    // Whichever user is named, there is one mailbox.
    let answer = match (parts.method.as_str(), &path[..]) {
        ("POST", ["token"] | ["oauth2", _, "token"]) => {
            Ok(json!({"access_token": "synthetic-token", "expires_in": 3599, "token_type": "Bearer"}))
        }
        (_, ["gmail", ..]) if let Some(name) = unknown => {
            Err(MailFailure::NotSimulated(format!("Gmail's parameter `{name}`")))
        }
        ("GET", ["gmail", "v1", "users", _, "profile"]) => profile(&run).await,
        ("GET", ["gmail", "v1", "users", _, "labels"]) => Ok(resource::labels()),
        ("GET", ["gmail", "v1", "users", _, "messages"]) => list(&run, &query).await,
        ("GET", ["gmail", "v1", "users", _, "messages", id]) => get(&run, id, &query).await,
        ("GET", ["gmail", "v1", "users", _, "messages", id, "attachments", part]) => {
            attachment(&run, id, part).await
        }
        ("POST", ["gmail", "v1", "users", _, "messages", "send"]) => send(&run, body).await,
        ("POST", ["gmail", "v1", "users", _, "messages", "batchModify"]) => modify(&run, None, body).await,
        ("POST", ["gmail", "v1", "users", _, "messages", id, "modify"]) => modify(&run, Some(id), body).await,
        _ => return super::not_simulated(&run, "Google", Request::from_parts(parts, body)).await,
    };
    RESPONSE_FORMAT.respond(&run, answer.map(|body| json_response(200, body.to_string()))).await
}

fn error(status: u16, message: &str) -> Value {
    let (name, reason) = match status {
        403 => ("PERMISSION_DENIED", "domainPolicy"),
        404 => ("NOT_FOUND", "notFound"),
        429 => ("RESOURCE_EXHAUSTED", "rateLimitExceeded"),
        503 => ("UNAVAILABLE", "backendError"),
        504 => ("DEADLINE_EXCEEDED", "backendError"),
        _ => ("INVALID_ARGUMENT", "invalidArgument"),
    };
    let errors = json!([{"message": message, "domain": "global", "reason": reason}]);
    json!({"error": {"code": status, "message": message, "errors": errors, "status": name}})
}

fn not_found() -> MailFailure {
    MailFailure::Tool(ToolError::new(ErrorCode::NotFound, "Requested entity was not found."), Form::Result)
}

fn find<'a>(view: &'a MailboxView, id: &str) -> Result<&'a MessageView, MailFailure> {
    view.messages.iter().find(|message| gmail_id(message.number) == id).ok_or_else(not_found)
}

async fn profile(run: &RunHandle) -> Result<Value, MailFailure> {
    let view = peek(run).await?;
    let threads: BTreeSet<u32> = view.messages.iter().map(|message| message.thread).collect();
    Ok(json!({
        "emailAddress": view.address,
        "messagesTotal": view.messages.len(),
        "threadsTotal": threads.len(),
        "historyId": view.messages.len().to_string(),
        "label": LABEL,
    }))
}

/// Lists messages, newest first. A page token is the highest message number that the page may have.
async fn list(run: &RunHandle, query: &Query) -> Result<Value, MailFailure> {
    let page_size = query.get("maxResults").map_or(Ok(DEFAULT_PAGE_SIZE), str::parse);
    let highest = query.get("pageToken").map_or(Ok(u32::MAX), str::parse);
    let (Ok(page_size @ 1..), Ok(highest)) = (page_size, highest) else {
        return Err(invalid(run, EMAIL_LIST, "`maxResults` or `pageToken` is not valid.").await);
    };
    let mut conditions =
        vec![Condition::Numbers(0..=highest), parse_gmail_query(query.get("q").unwrap_or_default())?];
    for label in query.all("labelIds") {
        conditions.push(
            gmail_label(label)
                .ok_or_else(|| MailFailure::NotSimulated(format!("Gmail's label `{label}`")))?,
        );
    }
    let condition = Condition::All(conditions);

    let mut found = Vec::new();
    let mut was_truncated = false;
    for folder in [Folder::Inbox, Folder::Sent] {
        if condition.could_match_in(folder) {
            let listing = mailbox::list(run, folder).await?;
            was_truncated |= listing.was_truncated;
            let matching = listing
                .entries
                .into_iter()
                .filter(|listed| condition.matches(listed, &mailbox::flags(run, &listed.view), listing.now));
            found.extend(matching.map(|listed| listed.view));
        }
    }
    found.sort_by_key(|message| std::cmp::Reverse(message.number));
    let mut length = found.len().min(page_size).min(MAX_PAGE_SIZE);
    if was_truncated {
        // The page is short but never empty, since clients take an empty page for the end.
        length = length.div_ceil(2);
    }

    let mut page = json!({"resultSizeEstimate": found.len(), "label": LABEL});
    if length > 0 {
        let ids = |message: &MessageView| json!({"id": gmail_id(message.number), "threadId": gmail_id(message.thread)});
        page["messages"] = found[..length].iter().map(ids).collect();
    }
    if let Some(next) = found.get(length) {
        page["nextPageToken"] = next.number.to_string().into();
    }
    Ok(page)
}

async fn get(run: &RunHandle, id: &str, query: &Query) -> Result<Value, MailFailure> {
    let format = match query.get("format").unwrap_or("full").to_lowercase().as_str() {
        "full" => MessageFormat::Full,
        "metadata" => MessageFormat::Metadata(query.all("metadataHeaders")),
        "minimal" => MessageFormat::Minimal,
        "raw" => MessageFormat::Raw,
        _ => {
            return Err(invalid(run, EMAIL_READ, "`format` is one of full, metadata, minimal and raw.").await);
        }
    };
    let message = find(&peek(run).await?, id)?.clone();
    let content = mailbox::read(run, &message.id).await?;
    Ok(resource::message(run, &content.with_headers(run, message), &content, &format))
}

async fn attachment(run: &RunHandle, id: &str, part: &str) -> Result<Value, MailFailure> {
    let view = peek(run).await?;
    let content = mailbox::read(run, &find(&view, id)?.id).await?;
    resource::attachment(&content, part).ok_or_else(not_found)
}

/// The body of a request to `messages/send`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SendRequest {
    raw: Option<String>,
    thread_id: Option<String>,
}

async fn send(run: &RunHandle, body: Body) -> Result<Value, MailFailure> {
    let request: SendRequest = read_json(API, body).await?;
    let Some(raw) = request.raw else {
        return Err(invalid(run, EMAIL_SEND, "Give the message in `raw`.").await);
    };
    let mut message = mime::parse(&decode_base64(&raw)?)?;
    let addressed = message.headers.iter().filter(|header| header.is_one_of(&["To", "Cc", "Bcc"]));
    message.recipients =
        addressed.flat_map(|header| Address::parse_list(&header.value)).map(|to| to.email).collect();
    if message.recipients.is_empty() {
        return Err(invalid(run, EMAIL_SEND, "Give a recipient in To, Cc or Bcc.").await);
    }
    if let Some(thread) = &request.thread_id {
        let view = peek(run).await?;
        let Some(last) = view.messages.iter().rfind(|earlier| gmail_id(earlier.thread) == *thread) else {
            return Err(match invalid(run, EMAIL_SEND, "There is no thread with this `threadId`.").await {
                MailFailure::Tool(error, _) if error.code == ErrorCode::InvalidArguments => not_found(),
                failure => failure,
            });
        };
        if message.header("In-Reply-To").is_none() {
            message.headers.push(Header::new("In-Reply-To", &last.message_id));
        }
    }
    let ids = outgoing::send(run, &[message], Idempotency::Unsupported).await?;
    let view = peek(run).await?;
    let sent = view.messages.iter().find(|message| ids.contains(&message.id)).ok_or_else(not_found)?;
    Ok(resource::summary(run, sent))
}

/// The body of a request to `modify` or `batchModify`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ModifyRequest {
    ids: Vec<String>,
    add_label_ids: Vec<String>,
    remove_label_ids: Vec<String>,
}

/// Marks one message, or those that the body lists, as read or unread.
async fn modify(run: &RunHandle, id: Option<&str>, body: Body) -> Result<Value, MailFailure> {
    let request: ModifyRequest = read_json(API, body).await?;
    if request.add_label_ids.iter().chain(&request.remove_label_ids).any(|label| label != "UNREAD") {
        return Err(MailFailure::not_simulated("a change to a Gmail label other than UNREAD"));
    }
    let view = peek(run).await?;
    let ids = id.into_iter().chain(request.ids.iter().map(String::as_str));
    let messages = ids.map(|id| find(&view, id)).collect::<Result<Vec<_>, _>>()?;
    for message in &messages {
        let mut flags = mailbox::flags(run, message);
        if !request.add_label_ids.is_empty() {
            flags.remove(SEEN);
        } else if !request.remove_label_ids.is_empty() {
            flags.insert(SEEN.to_owned());
        }
        mailbox::set_flags(run, message, flags);
    }
    Ok(if id.is_some() { resource::summary(run, messages[0]) } else { json!({}) })
}
