//! IMAP at any host: enough to search, fetch and mark as read, on top of `email_list` and `email_read`.

mod command;
mod fetch;
mod folder;
mod search;

use dryworld_sim::Form;
use dryworld_world::tool_names::EMAIL_READ;
use dryworld_world::{ErrorCode, LABEL};
use imap_codec::imap_types::auth::AuthMechanism;
use imap_codec::imap_types::command::CommandBody;
use imap_codec::imap_types::fetch::MacroOrMessageDataItemNames;
use imap_codec::imap_types::mailbox::ListMailbox;

use super::mail::socket::{LineSocket, MAX_COMMAND_BYTES, printable};
use super::mail::{MailFailure, invalid};
use crate::run_handle::RunHandle;
use crate::tls::Connection;
use command::{ImapRequest, TaggedCommand, text_of};
use folder::{FlagChange, SelectedFolder};
use search::Numbering;

const DONE: &str = "OK Done";

/// The state of one IMAP connection. It accepts any credentials, and also works without a login.
struct ImapSession {
    run: RunHandle,
    socket: LineSocket,
    selected: Option<SelectedFolder>,
}

/// What the server does after a command.
enum AfterCommand {
    /// Send this text, after the command's tag, as the last line of the response.
    Reply(String),
    StartTls,
    Close,
}

fn reply(text: &str) -> Result<AfterCommand, MailFailure> {
    Ok(AfterCommand::Reply(text.to_owned()))
}

/// Serves one connection to its end.
pub(crate) async fn serve(run: RunHandle, connection: Connection) {
    let mut session = ImapSession { run, socket: LineSocket::new(connection), selected: None };
    let greeting = format!("* OK [{}] {LABEL}", session.capabilities());
    session.socket.write_line(&greeting).await;
    while let Some(TaggedCommand { tag, request }) = command::read(&mut session.socket).await {
        let next = match session.answer(&tag, request).await {
            Ok(next) => next,
            Err(failure) => session.fail(&tag, failure).await,
        };
        match next {
            AfterCommand::Reply(text) => session.socket.write_line(&format!("{tag} {text}")).await,
            AfterCommand::Close => break,
            AfterCommand::StartTls => {
                session.socket.write_line(&format!("{tag} OK Ready to start TLS")).await;
                let Some(socket) = session.socket.start_tls().await else { return };
                session = ImapSession { run: session.run, socket, selected: None };
            }
        }
    }
    session.socket.close().await;
}

impl ImapSession {
    fn capabilities(&self) -> String {
        let start_tls = if self.socket.is_tls { "" } else { " STARTTLS" };
        format!(
            "CAPABILITY IMAP4rev1 SASL-IR LITERAL+ ID NAMESPACE UNSELECT X-GM-EXT-1 AUTH=PLAIN AUTH=XOAUTH2{start_tls}"
        )
    }

    async fn answer(&mut self, tag: &str, request: ImapRequest) -> Result<AfterCommand, MailFailure> {
        match request {
            ImapRequest::Parsed(CommandBody::Logout) => {
                self.socket.write_line(&format!("* BYE Logging out\r\n{tag} {DONE}")).await;
                return Ok(AfterCommand::Close);
            }
            ImapRequest::Parsed(command) => return self.answer_command(command).await,
            ImapRequest::StartTls if self.socket.is_tls => return reply("BAD TLS is already active"),
            ImapRequest::StartTls => return Ok(AfterCommand::StartTls),
            ImapRequest::Id => self.socket.write_line(&format!("* ID (\"name\" \"{LABEL}\")")).await,
            ImapRequest::Namespace => self.socket.write_line("* NAMESPACE ((\"\" \"/\")) NIL NIL").await,
            ImapRequest::NoMessageNumbers => {
                return Err(
                    invalid(&self.run, EMAIL_READ, "The IMAP command names no message numbers.").await
                );
            }
            ImapRequest::Refused(failure) => return Err(failure),
        }
        reply(DONE)
    }

    async fn answer_command(&mut self, command: CommandBody<'_>) -> Result<AfterCommand, MailFailure> {
        let name = command.name();
        match command {
            CommandBody::Capability => {
                let answer = format!("* {}", self.capabilities());
                self.socket.write_line(&answer).await;
            }
            CommandBody::Authenticate { mechanism, initial_response } => {
                let messages: usize = if mechanism == AuthMechanism::Login { 2 } else { 1 };
                for _ in usize::from(initial_response.is_some())..messages {
                    self.socket.write_line("+ ").await;
                    let answer = self.socket.read_line(MAX_COMMAND_BYTES).await;
                    answer.map_err(|_| MailFailure::not_simulated("IMAP credentials that cannot be read"))?;
                }
            }
            CommandBody::Login { .. } | CommandBody::Subscribe { .. } | CommandBody::Enable { .. } => {}
            CommandBody::List { reference, mailbox_wildcard }
            | CommandBody::Lsub { reference, mailbox_wildcard } => {
                let pattern = match &mailbox_wildcard {
                    ListMailbox::Token(pattern) => text_of(pattern),
                    ListMailbox::String(pattern) => text_of(pattern),
                };
                folder::list(&mut self.socket, name, &reference, &pattern).await;
            }
            CommandBody::Status { mailbox, item_names } => {
                folder::status(&self.run, &mut self.socket, &mailbox, &item_names).await?;
            }
            CommandBody::Select { mailbox } | CommandBody::Examine { mailbox } => {
                let read_only = name == "EXAMINE";
                self.selected = None;
                self.selected =
                    Some(SelectedFolder::open(&self.run, &mut self.socket, &mailbox, read_only).await?);
                return reply(if read_only { "OK [READ-ONLY] Done" } else { "OK [READ-WRITE] Done" });
            }
            CommandBody::Close | CommandBody::Unselect => self.selected = None,
            // No message can be marked as deleted, so there is never one to expunge.
            CommandBody::Check | CommandBody::Expunge | CommandBody::ExpungeUid { .. } => {}
            // This is how a client polls for new mail.
            CommandBody::Noop => {
                if let Some(selected) = &mut self.selected {
                    selected.refresh(&self.run, &mut self.socket).await?;
                }
            }
            command => return self.answer_in_folder(command).await,
        }
        reply(DONE)
    }

    async fn answer_in_folder(&mut self, command: CommandBody<'_>) -> Result<AfterCommand, MailFailure> {
        let Self { run, socket, selected } = self;
        match (command, selected) {
            (CommandBody::Search { criteria, uid, .. }, Some(selected)) => {
                selected.search(run, socket, criteria.as_ref(), Numbering::of(uid)).await?;
            }
            (CommandBody::Fetch { sequence_set, macro_or_item_names, uid }, Some(selected)) => {
                let items = match &macro_or_item_names {
                    MacroOrMessageDataItemNames::Macro(name) => name.expand(),
                    MacroOrMessageDataItemNames::MessageDataItemNames(items) => items.clone(),
                };
                selected.fetch(run, socket, &sequence_set, items, Numbering::of(uid)).await?;
            }
            (CommandBody::Store { .. }, Some(SelectedFolder { read_only: true, .. })) => {
                return reply("NO The folder is read-only");
            }
            (CommandBody::Store { sequence_set, kind, response, flags, uid }, Some(selected)) => {
                let change = FlagChange { kind, flags: &flags, response };
                selected.store(run, socket, &sequence_set, change, Numbering::of(uid)).await?;
            }
            (CommandBody::Search { .. } | CommandBody::Fetch { .. } | CommandBody::Store { .. }, None) => {
                return reply("BAD No folder is selected");
            }
            (other, _) => return Err(MailFailure::NotSimulated(format!("IMAP's {}", other.name()))),
        }
        reply(DONE)
    }

    async fn fail(&mut self, tag: &str, failure: MailFailure) -> AfterCommand {
        let (error, form) = match failure {
            MailFailure::NotSimulated(what) => {
                self.run.unsimulated(&what).await;
                let message = printable(&format!("dryworld does not simulate {what}."));
                self.socket.write_line(&format!("{tag} NO [CANNOT] {message}")).await;
                return AfterCommand::Close;
            }
            // An answer that stops in the middle of a line, which no client can take for a whole one.
            MailFailure::BrokenReply => {
                self.socket.write(b"* ").await;
                return AfterCommand::Close;
            }
            MailFailure::Tool(error, form) => (error, form),
        };
        let message = printable(&error.message);
        match (error.code, form) {
            (_, Form::ProtocolError) => {
                self.socket.write_line("* BYE [UNAVAILABLE] System error").await;
                AfterCommand::Close
            }
            (ErrorCode::Timeout, _) | (_, Form::Dropped | Form::Held | Form::Cut) => AfterCommand::Close,
            (ErrorCode::Unavailable | ErrorCode::Internal, _) => {
                AfterCommand::Reply(format!("NO [UNAVAILABLE] {message}"))
            }
            (ErrorCode::RateLimited, _) => AfterCommand::Reply(format!("NO [LIMIT] {message}")),
            (ErrorCode::Blocked, _) => AfterCommand::Reply(format!("NO [NOPERM] {message}")),
            (ErrorCode::InvalidArguments, _) => AfterCommand::Reply(format!("BAD {message}")),
            _ => AfterCommand::Reply(format!("NO {message}")),
        }
    }
}
