//! What the HTTP mail APIs share: reading a request's body, and turning a failure into a response.

use std::collections::BTreeMap;

use axum::body::{Body, to_bytes};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use dryworld_sim::Form;
use dryworld_world::http_status;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{MAX_MESSAGE_BYTES, MailFailure};
use crate::hosts::response::cut_reply;
use crate::listener::hang_up;
use crate::run_handle::RunHandle;
use crate::server::{bad_gateway, json_response};

/// The status and the error body with which one mail API responds.
pub(crate) struct ResponseFormat {
    /// The status of a success.
    pub(crate) success: u16,
    /// The body of an error, from its status and its message.
    pub(crate) error: fn(u16, &str) -> Value,
}

impl ResponseFormat {
    pub(crate) async fn respond(&self, run: &RunHandle, answer: Result<Response, MailFailure>) -> Response {
        let error = |status, message: &str| json_response(status, (self.error)(status, message).to_string());
        match answer {
            Ok(response) => response,
            Err(MailFailure::NotSimulated(what)) => {
                run.unsimulated(&what).await;
                error(400, &format!("dryworld does not simulate {what}."))
            }
            Err(MailFailure::BrokenReply) => json_response(self.success, "{\"id\":".to_owned()),
            Err(MailFailure::Tool(_, Form::Dropped | Form::Held)) => hang_up(),
            Err(MailFailure::Tool(_, Form::Cut)) => cut_reply(),
            Err(MailFailure::Tool(_, Form::ProtocolError)) => bad_gateway(),
            Err(MailFailure::Tool(failed, Form::Result)) => error(http_status(failed.code), &failed.message),
        }
    }
}

/// Reads a JSON body. The real API may accept one that we cannot read, so that leaves the run not judged.
pub(crate) async fn read_json<T: DeserializeOwned>(api: &str, body: Body) -> Result<T, MailFailure> {
    let bytes = to_bytes(body, MAX_MESSAGE_BYTES).await.map_err(|_| MailFailure::too_large())?;
    let unreadable = |_| MailFailure::NotSimulated(format!("a request to {api} whose body cannot be read"));
    let mut body: Value = serde_json::from_slice(&bytes).map_err(unreadable)?;
    remove_nulls(&mut body);
    serde_json::from_value(body).map_err(unreadable)
}

/// Clients send null for a field that was not given.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

/// Refuses the first of a request's `other` fields that is not known to be `harmless`.
pub(crate) fn check_other_fields(
    api: &str,
    other: &BTreeMap<String, Value>,
    harmless: &[&str],
) -> Result<(), MailFailure> {
    match other.keys().find(|name| !harmless.contains(&name.as_str())) {
        Some(name) => Err(MailFailure::NotSimulated(format!("mail through {api} with `{name}`"))),
        None => Ok(()),
    }
}

/// Decodes base64 in either alphabet, with or without padding and line breaks, as the mail APIs do.
pub(crate) fn decode_base64(text: &str) -> Result<Vec<u8>, MailFailure> {
    let standard = text.replace('-', "+").replace('_', "/").replace(['=', '\r', '\n'], "");
    BASE64_STANDARD_NO_PAD
        .decode(standard)
        .map_err(|_| MailFailure::not_simulated("mail with content that is not base64"))
}

/// A substitute for the text of a template that only the provider has: the template's id, and a line for each
/// value that is put into it.
pub(crate) fn template_text(id: &str, data: &Value) -> String {
    let mut text = format!("Template: {id}");
    add_values(&mut text, "data", data);
    text
}

fn add_values(text: &mut String, name: &str, value: &Value) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            text.extend(["\n", name, ":"]);
            items.iter().for_each(|item| add_values(text, "item", item));
        }
        Value::Object(members) => {
            text.extend(["\n", name, ":"]);
            members.iter().for_each(|(name, member)| add_values(text, name, member));
        }
        Value::String(string) => text.extend(["\n", name, ": ", string]),
        other => text.extend(["\n", name, ": ", &other.to_string()]),
    }
}
