//! The IMAP commands that work on folders and their messages.

use std::collections::BTreeSet;

use dryworld_units::glob_matches;
use dryworld_world::SimTime;
use imap_codec::imap_types::fetch::MessageDataItemName as Item;
use imap_codec::imap_types::flag::{Flag, StoreResponse, StoreType};
use imap_codec::imap_types::mailbox::Mailbox;
use imap_codec::imap_types::search::SearchKey;
use imap_codec::imap_types::sequence::SequenceSet;
use imap_codec::imap_types::status::StatusDataItemName;

use super::command::text_of;
use super::search::Numbering;
use super::{fetch, search};
use crate::hosts::mail::mailbox::{self, Folder, FolderListing, ListedMessage, MessageContent, SEEN};
use crate::hosts::mail::socket::LineSocket;
use crate::hosts::mail::{MailFailure, peek};
use crate::run_handle::RunHandle;

/// What providers call the sent folder.
const SENT_NAMES: [&str; 7] = [
    "Sent",
    "Sent Items",
    "Sent Mail",
    "Sent Messages",
    "INBOX.Sent",
    "[Gmail]/Sent Mail",
    "[Google Mail]/Sent Mail",
];
const FLAGS: &str = "\\Answered \\Flagged \\Draft \\Seen";
const MAX_FLAGS: usize = 100;

/// The folder that a connection has selected, with the messages that the client has been told about.
pub(super) struct SelectedFolder {
    folder: Folder,
    pub(super) read_only: bool,
    /// Nothing is ever removed, so a message keeps its sequence number.
    entries: Vec<ListedMessage>,
}

/// The change to flags that a `STORE` command asks for.
pub(super) struct FlagChange<'a> {
    pub(super) kind: StoreType,
    pub(super) flags: &'a [Flag<'a>],
    pub(super) response: StoreResponse,
}

fn name_of(mailbox: &Mailbox<'_>) -> String {
    match mailbox {
        Mailbox::Inbox => "INBOX".to_owned(),
        Mailbox::Other(name) => text_of(name),
    }
}

fn folder_of(mailbox: &Mailbox<'_>) -> Result<Folder, MailFailure> {
    let name = name_of(mailbox);
    if name == "INBOX" {
        Ok(Folder::Inbox)
    } else if SENT_NAMES.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
        Ok(Folder::Sent)
    } else {
        Err(MailFailure::NotSimulated(format!("the IMAP folder `{name}`")))
    }
}

/// Lists `folder`. IMAP has no pagination, so a truncated listing is a broken reply.
async fn whole_listing(run: &RunHandle, folder: Folder) -> Result<FolderListing, MailFailure> {
    let listing = mailbox::list(run, folder).await?;
    if listing.was_truncated { Err(MailFailure::BrokenReply) } else { Ok(listing) }
}

fn count_unseen(run: &RunHandle, entries: &[ListedMessage]) -> usize {
    entries.iter().filter(|entry| !mailbox::flags(run, &entry.view).contains(SEEN)).count()
}

fn next_uid(entries: &[ListedMessage]) -> u32 {
    entries.last().map_or(1, |entry| entry.view.number + 1)
}

/// Answers `LIST` or `LSUB`, which `command` names.
pub(super) async fn list(socket: &mut LineSocket, command: &str, reference: &Mailbox<'_>, pattern: &str) {
    if pattern.is_empty() {
        return socket.write_line(&format!("* {command} (\\Noselect) \"/\" \"\"")).await;
    }
    let pattern = (name_of(reference) + pattern).replace('%', "*").to_lowercase();
    if glob_matches(&pattern, "inbox") {
        socket.write_line(&format!("* {command} (\\HasNoChildren) \"/\" \"INBOX\"")).await;
    }
    if let Some(name) = SENT_NAMES.iter().find(|name| glob_matches(&pattern, &name.to_lowercase())) {
        socket.write_line(&format!("* {command} (\\HasNoChildren \\Sent) \"/\" \"{name}\"")).await;
    }
}

pub(super) async fn status(
    run: &RunHandle,
    socket: &mut LineSocket,
    mailbox: &Mailbox<'_>,
    items: &[StatusDataItemName],
) -> Result<(), MailFailure> {
    let entries = whole_listing(run, folder_of(mailbox)?).await?.entries;
    let value = |item: &StatusDataItemName| match item {
        StatusDataItemName::Messages => format!("MESSAGES {}", entries.len()),
        StatusDataItemName::Recent => format!("RECENT {}", count_unseen(run, &entries)),
        StatusDataItemName::Unseen => format!("UNSEEN {}", count_unseen(run, &entries)),
        StatusDataItemName::UidNext => format!("UIDNEXT {}", next_uid(&entries)),
        StatusDataItemName::UidValidity => "UIDVALIDITY 1".to_owned(),
        StatusDataItemName::Deleted => "DELETED 0".to_owned(),
        StatusDataItemName::DeletedStorage => "DELETED-STORAGE 0".to_owned(),
    };
    let values = items.iter().map(value).collect::<Vec<_>>().join(" ");
    socket.write_line(&format!("* STATUS \"{}\" ({values})", name_of(mailbox))).await;
    Ok(())
}

impl SelectedFolder {
    /// Answers `SELECT`, or `EXAMINE` if `read_only`.
    pub(super) async fn open(
        run: &RunHandle,
        socket: &mut LineSocket,
        mailbox: &Mailbox<'_>,
        read_only: bool,
    ) -> Result<Self, MailFailure> {
        let folder = folder_of(mailbox)?;
        let entries = whole_listing(run, folder).await?.entries;
        let lines = [
            format!("* FLAGS ({FLAGS})"),
            format!("* OK [PERMANENTFLAGS ({FLAGS} \\*)] Flags are kept"),
            format!("* {} EXISTS", entries.len()),
            format!("* {} RECENT", count_unseen(run, &entries)),
            "* OK [UIDVALIDITY 1] UIDs are valid".to_owned(),
            format!("* OK [UIDNEXT {}] Predicted", next_uid(&entries)),
        ];
        socket.write_line(&lines.join("\r\n")).await;
        Ok(Self { folder, read_only, entries })
    }

    /// Lists the folder again, and tells the client if it has grown. Returns the simulated time.
    pub(super) async fn refresh(
        &mut self,
        run: &RunHandle,
        socket: &mut LineSocket,
    ) -> Result<SimTime, MailFailure> {
        let listing = whole_listing(run, self.folder).await?;
        if listing.entries.len() > self.entries.len() {
            socket.write_line(&format!("* {} EXISTS", listing.entries.len())).await;
        }
        // A stale listing lacks the newest messages, but those that the client knows of keep their numbers.
        let newer = self.entries.split_off(listing.entries.len().min(self.entries.len()));
        self.entries = listing.entries;
        self.entries.extend(newer);
        Ok(listing.now)
    }

    pub(super) async fn search(
        &mut self,
        run: &RunHandle,
        socket: &mut LineSocket,
        keys: &[SearchKey<'_>],
        numbering: Numbering,
    ) -> Result<(), MailFailure> {
        let now = self.refresh(run, socket).await?;
        let condition = search::all_of(keys, &self.entries)?;
        let mut answer = "* SEARCH".to_owned();
        for (index, entry) in self.entries.iter().enumerate() {
            if condition.matches(entry, &mailbox::flags(run, &entry.view), now) {
                answer += &format!(" {}", numbering.number(&self.entries, index));
            }
        }
        socket.write_line(&answer).await;
        Ok(())
    }

    pub(super) async fn fetch(
        &self,
        run: &RunHandle,
        socket: &mut LineSocket,
        set: &SequenceSet,
        mut items: Vec<Item<'_>>,
        numbering: Numbering,
    ) -> Result<(), MailFailure> {
        if numbering == Numbering::Uid && !items.contains(&Item::Uid) {
            items.insert(0, Item::Uid);
        }
        let needs_content = items.iter().any(fetch::needs_content);
        let marks_seen = !self.read_only && items.iter().any(fetch::marks_seen);
        let mut answers = Vec::new();
        for index in numbering.select(&self.entries, set) {
            let entry = &self.entries[index];
            let content = if needs_content {
                mailbox::read(run, &entry.view.id).await?
            } else {
                MessageContent::default()
            };
            let mut flags = mailbox::flags(run, &entry.view);
            if marks_seen {
                flags.insert(SEEN.to_owned());
            }
            answers.push((index, fetch::write(&items, entry, &content, &flags)?, flags));
        }
        // Messages are marked as seen only after all have been read. Otherwise a fault at one message would
        // leave the earlier ones marked, and a retry that searches for unseen mail would miss them.
        for (index, data, flags) in answers {
            mailbox::set_flags(run, &self.entries[index].view, flags);
            socket.write(&[format!("* {} FETCH (", index + 1).as_bytes(), &data, b")\r\n"].concat()).await;
        }
        Ok(())
    }

    pub(super) async fn store(
        &self,
        run: &RunHandle,
        socket: &mut LineSocket,
        set: &SequenceSet,
        change: FlagChange<'_>,
        numbering: Numbering,
    ) -> Result<(), MailFailure> {
        if change.kind != StoreType::Remove && change.flags.contains(&Flag::Deleted) {
            return Err(MailFailure::not_simulated("deleting mail over IMAP"));
        }
        // This fails if the agent has been killed since it sent the command.
        peek(run).await?;
        let named: BTreeSet<String> = change.flags.iter().map(Flag::to_string).collect();
        for index in numbering.select(&self.entries, set) {
            let view = &self.entries[index].view;
            let flags = match change.kind {
                StoreType::Add => &mailbox::flags(run, view) | &named,
                StoreType::Remove => &mailbox::flags(run, view) - &named,
                StoreType::Replace => named.clone(),
            };
            if flags.len() > MAX_FLAGS {
                return Err(MailFailure::NotSimulated(format!(
                    "more than {MAX_FLAGS} IMAP flags on a message"
                )));
            }
            let answer = format!("* {} FETCH (UID {} {})", index + 1, view.number, fetch::flag_list(&flags));
            mailbox::set_flags(run, view, flags);
            if change.response == StoreResponse::Answer {
                socket.write_line(&answer).await;
            }
        }
        Ok(())
    }
}
