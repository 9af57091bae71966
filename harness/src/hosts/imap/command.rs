//! Reads IMAP commands from a connection.
//!
//! The parser knows neither Gmail's extensions nor a few commands that need no mailbox. Gmail's attributes are
//! rewritten as headers of the same name before it sees them, and those commands are recognised here.

use std::sync::LazyLock;

use imap_codec::CommandCodec;
use imap_codec::decode::{CommandDecodeError, Decoder};
use imap_codec::imap_types::IntoStatic;
use imap_codec::imap_types::command::CommandBody;
use imap_codec::imap_types::core::LiteralMode;
use regex::bytes::{Captures, Regex};

use crate::hosts::mail::MailFailure;
use crate::hosts::mail::socket::{LineSocket, MAX_COMMAND_BYTES, ReadError};

/// An IMAP command, with the tag that its response must carry.
pub(super) struct TaggedCommand {
    pub(super) tag: String,
    pub(super) request: ImapRequest,
}

/// An IMAP command without its tag. The commands that the parser does not know have variants of their own.
pub(super) enum ImapRequest {
    Parsed(CommandBody<'static>),
    StartTls,
    Id,
    Namespace,
    /// A `FETCH` or `STORE` with something else where the message numbers belong, which any server would refuse.
    NoMessageNumbers,
    Refused(MailFailure),
}

/// Reads the next command. `None` once the client has closed the connection.
pub(super) async fn read(socket: &mut LineSocket) -> Option<TaggedCommand> {
    let mut text = match socket.read_line(MAX_COMMAND_BYTES).await {
        Ok(text) => text,
        Err(ReadError::Closed) => return None,
        Err(_) => return Some(TaggedCommand { tag: "*".to_owned(), request: unreadable() }),
    };
    let first_line = String::from_utf8_lossy(&text).into_owned();
    let mut words = first_line.split_whitespace();
    let tag = words.next().unwrap_or("*").to_owned();
    let name = words.find(|word| !word.eq_ignore_ascii_case("UID")).unwrap_or_default().to_uppercase();
    let has_numbers =
        words.next().is_some_and(|set| set.chars().all(|c| c.is_ascii_digit() || ":,*$".contains(c)));
    let request = match name.as_str() {
        "STARTTLS" => ImapRequest::StartTls,
        "ID" => ImapRequest::Id,
        "NAMESPACE" => ImapRequest::Namespace,
        "FETCH" | "STORE" if !has_numbers => ImapRequest::NoMessageNumbers,
        "APPEND" => ImapRequest::Refused(MailFailure::not_simulated("IMAP's APPEND")),
        _ => {
            text = rewrite_gmail_attributes(&name, &text);
            parse(socket, &name, text).await.map_or_else(unreadable, ImapRequest::Parsed)
        }
    };
    Some(TaggedCommand { tag, request })
}

fn unreadable() -> ImapRequest {
    ImapRequest::Refused(MailFailure::not_simulated("an IMAP command that cannot be read"))
}

/// Parses the command that starts with the line `text`, and reads the literals that it announces.
async fn parse(socket: &mut LineSocket, name: &str, mut text: Vec<u8>) -> Option<CommandBody<'static>> {
    loop {
        let (length, mode) = match CommandCodec::default().decode(&text) {
            Ok((_, command)) => return Some(command.body.into_static()),
            Err(CommandDecodeError::LiteralFound { length, mode, .. }) => (length as usize, mode),
            Err(_) => return None,
        };
        let remaining_bytes = MAX_COMMAND_BYTES.checked_sub(text.len() + length)?;
        if mode == LiteralMode::Sync {
            socket.write_line("+ Ready").await;
        }
        text.extend(socket.read_exactly(length).await.ok()?);
        text.extend(rewrite_gmail_attributes(name, &socket.read_line(remaining_bytes).await.ok()?));
    }
}

/// Rewrites Gmail's attributes as headers, which the parser accepts. For example, `SEARCH X-GM-THRID 7`
/// becomes `SEARCH HEADER X-GM-THRID 7`. Quoted strings are not changed.
fn rewrite_gmail_attributes(command: &str, text: &[u8]) -> Vec<u8> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)"(?:[^"\\]|\\.)*"|\b(X-GM-(?:THRID|MSGID|LABELS|RAW))\b"#)
            .expect("the pattern is sound")
    });
    let rewritten = ATTRIBUTE.replace_all(text, |found: &Captures<'_>| match (command, found.get(1)) {
        ("SEARCH", Some(name)) => [b"HEADER ", name.as_bytes()].concat(),
        ("FETCH", Some(name)) => [b"BODY.PEEK[HEADER.FIELDS (", name.as_bytes(), b")]"].concat(),
        _ => found[0].to_vec(),
    });
    rewritten.into_owned()
}

/// The text of a string in a command.
pub(super) fn text_of(string: &impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(string.as_ref()).into_owned()
}
