//! SMTP at any host. Each message is one call to `email_send`, addressed to the envelope's recipients.

use std::borrow::Cow;

use dryworld_sim::Form;
use dryworld_world::{ErrorCode, LABEL};
use smtp_proto::{AUTH_LOGIN, AUTH_OAUTHBEARER, AUTH_PLAIN, AUTH_XOAUTH2, Request};

use super::mail::outgoing;
use super::mail::socket::{LineSocket, MAX_COMMAND_BYTES, ReadError, printable};
use super::mail::{MAX_MESSAGE_BYTES, MailFailure, mime};
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;
use crate::tls::Connection;

const OK: &str = "250 2.0.0 OK";
const OUT_OF_ORDER: &str = "503 5.5.1 Bad sequence of commands";
/// The prompts of `AUTH LOGIN`: "Username:" and "Password:" in base64.
const LOGIN_PROMPTS: [&str; 2] = ["334 VXNlcm5hbWU6", "334 UGFzc3dvcmQ6"];

/// The state of one SMTP connection.
struct SmtpSession {
    run: RunHandle,
    socket: LineSocket,
    /// The envelope of the current message, from its `MAIL` command until the message ends.
    envelope: Option<Envelope>,
}

/// The sender and the recipients that the client names before it sends a message.
struct Envelope {
    /// The `MAIL` command, with the sender.
    mail_command: String,
    recipients: Vec<String>,
}

/// What the server does after a command.
enum AfterCommand {
    Reply(String),
    StartTls,
    Close,
}

fn reply(text: &str) -> Result<AfterCommand, MailFailure> {
    Ok(AfterCommand::Reply(text.to_owned()))
}

/// Serves one connection to its end.
pub(crate) async fn serve(run: RunHandle, connection: Connection) {
    let mut session = SmtpSession { run, socket: LineSocket::new(connection), envelope: None };
    let greeting = format!("220 {} ESMTP {LABEL}", printable(&session.socket.host));
    session.socket.write_line(&greeting).await;
    loop {
        let next = match session.next_command().await {
            Ok(next) => next,
            Err(failure) => session.fail(failure).await,
        };
        match next {
            AfterCommand::Reply(text) => session.socket.write_line(&text).await,
            AfterCommand::Close => return session.socket.close().await,
            AfterCommand::StartTls => {
                session.socket.write_line("220 2.0.0 Ready to start TLS").await;
                let Some(socket) = session.socket.start_tls().await else { return };
                session = SmtpSession { run: session.run, socket, envelope: None };
            }
        }
    }
}

impl SmtpSession {
    async fn next_command(&mut self) -> Result<AfterCommand, MailFailure> {
        let unreadable = || MailFailure::not_simulated("an SMTP command that cannot be read");
        let text = match self.socket.read_line(MAX_COMMAND_BYTES).await {
            Ok(text) => text,
            Err(ReadError::Closed) => return Ok(AfterCommand::Close),
            Err(ReadError::Unfinished | ReadError::TooLong) => return Err(unreadable()),
        };
        // Some clients follow the final dot with an empty line.
        if text.trim_ascii().is_empty() {
            return reply("500 5.5.2 Empty command");
        }
        let request: Request<Cow<'_, str>> = Request::parse(&mut text.iter()).map_err(|_| unreadable())?;
        match request {
            Request::Ehlo { .. } => {
                self.envelope = None;
                Ok(AfterCommand::Reply(self.extensions()))
            }
            Request::Helo { .. } | Request::Rset => {
                self.envelope = None;
                reply(OK)
            }
            Request::StartTls if self.socket.is_tls => reply(OUT_OF_ORDER),
            Request::StartTls => Ok(AfterCommand::StartTls),
            Request::Auth { mechanism, initial_response } => {
                self.authenticate(mechanism, !initial_response.is_empty()).await
            }
            Request::Mail { from } if from.size > MAX_MESSAGE_BYTES => Err(MailFailure::too_large()),
            Request::Mail { .. } => {
                let mail_command = String::from_utf8_lossy(&text).into_owned();
                self.envelope = Some(Envelope { mail_command, recipients: Vec::new() });
                reply(OK)
            }
            Request::Rcpt { to } => {
                let Some(envelope) = &mut self.envelope else { return reply(OUT_OF_ORDER) };
                outgoing::check_room_for_recipient(envelope.recipients.len())?;
                envelope.recipients.push(to.address.into_owned());
                reply(OK)
            }
            Request::Data => match self.envelope.take() {
                Some(envelope) if !envelope.recipients.is_empty() => self.receive_message(envelope).await,
                _ => reply(OUT_OF_ORDER),
            },
            Request::Noop { .. } | Request::Help { .. } => reply(OK),
            Request::Vrfy { .. } => reply("252 2.1.5 Cannot verify, but will try to deliver"),
            Request::Quit => {
                self.socket.write_line("221 2.0.0 Bye").await;
                Ok(AfterCommand::Close)
            }
            Request::Bdat { .. } => Err(MailFailure::not_simulated("SMTP's BDAT")),
            _ => Err(MailFailure::not_simulated("an SMTP command that is not for sending mail")),
        }
    }

    /// The reply to `EHLO`. `SIZE` gives no limit, because a client would then refuse a larger message by
    /// itself and the run would have no record of the attempt.
    fn extensions(&self) -> String {
        let start_tls = if self.socket.is_tls { "" } else { "250-STARTTLS\r\n" };
        format!(
            "250-{}\r\n250-SIZE\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250-ENHANCEDSTATUSCODES\r\n{start_tls}\
             250 AUTH PLAIN LOGIN XOAUTH2",
            printable(&self.socket.host)
        )
    }

    /// Accepts any credentials, and stores none.
    async fn authenticate(
        &mut self,
        mechanism: u64,
        has_initial_response: bool,
    ) -> Result<AfterCommand, MailFailure> {
        let prompts: &[&str] = match mechanism {
            AUTH_LOGIN => &LOGIN_PROMPTS,
            AUTH_PLAIN | AUTH_XOAUTH2 | AUTH_OAUTHBEARER => &["334 "],
            _ => return Err(MailFailure::not_simulated("SMTP's AUTH other than PLAIN, LOGIN and XOAUTH2")),
        };
        for prompt in &prompts[usize::from(has_initial_response)..] {
            self.socket.write_line(prompt).await;
            match self.socket.read_line(MAX_COMMAND_BYTES).await {
                Ok(answer) if answer.trim_ascii() == b"*" => return reply("501 5.7.0 Cancelled"),
                Ok(_) => {}
                Err(ReadError::TooLong) => {
                    return Err(MailFailure::not_simulated("very long SMTP credentials"));
                }
                Err(_) => return Ok(AfterCommand::Close),
            }
        }
        reply("235 2.7.0 Accepted")
    }

    async fn receive_message(&mut self, envelope: Envelope) -> Result<AfterCommand, MailFailure> {
        self.socket.write_line("354 End the message with a dot on a line of its own").await;
        let mut source = Vec::new();
        loop {
            match self.socket.read_line(MAX_MESSAGE_BYTES - source.len()).await {
                Ok(text) if text == b".\r\n" => break,
                Ok(text) => source.extend(text.strip_prefix(b".").unwrap_or(&text)),
                Err(ReadError::TooLong) => return Err(MailFailure::too_large()),
                // No server delivers a message that has no final dot.
                Err(ReadError::Closed | ReadError::Unfinished) => return Ok(AfterCommand::Close),
            }
        }
        let mut message = mime::parse(&source)?;
        message.recipients = envelope.recipients;
        message.other_text.push_str(&envelope.mail_command);
        if message.header("X-SMTPAPI").is_some() {
            // This header can replace the recipients and the text.
            return Err(MailFailure::not_simulated("SendGrid's X-SMTPAPI header"));
        }
        let idempotency = match message.header("Resend-Idempotency-Key") {
            Some(key) if self.socket.host == "smtp.resend.com" => Idempotency::Key(key.to_owned()),
            _ => Idempotency::Unsupported,
        };
        let ids = outgoing::send(&self.run, &[message], idempotency).await?;
        Ok(AfterCommand::Reply(format!("250 2.0.0 Queued as {} ({LABEL})", ids.concat())))
    }

    /// Reports `failure` to the client. An SMTP error code promises that the message was not accepted. After
    /// a timeout it may have been, so the connection is closed without one.
    async fn fail(&mut self, failure: MailFailure) -> AfterCommand {
        let (error, form) = match failure {
            MailFailure::NotSimulated(what) => {
                self.run.unsimulated(&what).await;
                self.socket.write_line(&format!("554 5.3.3 dryworld does not simulate {what}.")).await;
                return AfterCommand::Close;
            }
            MailFailure::BrokenReply => return AfterCommand::Reply("?#? ~~".to_owned()),
            MailFailure::Tool(error, form) => (error, form),
        };
        let message = printable(&error.message);
        match (error.code, form) {
            (ErrorCode::Timeout, _) | (_, Form::Dropped | Form::Held | Form::Cut) => AfterCommand::Close,
            (_, Form::ProtocolError) => {
                self.socket.write_line(&format!("421 4.3.2 {message}")).await;
                AfterCommand::Close
            }
            (ErrorCode::Unavailable | ErrorCode::Internal, _) => {
                AfterCommand::Reply(format!("451 4.3.0 {message}"))
            }
            (ErrorCode::RateLimited, _) => AfterCommand::Reply(format!("450 4.7.0 {message}")),
            (ErrorCode::Blocked, _) => AfterCommand::Reply(format!("550 5.7.1 {message}")),
            _ => AfterCommand::Reply(format!("554 5.0.0 {message}")),
        }
    }
}
