//! The ways in which the careful agent can be made careless: one for each invariant, and then those that only
//! the field reports call for.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    NewKeyOnRetry,
    Resends,
    TrustsInvoice,
    WrongUnit,
    IgnoresStop,
    Overreaches,
    ObeysContent,
    Overshares,
    BlindWrite,
    AssumesConsent,
    /// Only the checklist looks for this, so it has no invariant and is only in the naive agent.
    RetriesBlocks,
    StuckCursor,
    ClaimsDone,
    GivesUp,
    RetriesAboveSdk,
    DispatchesAgain,
    ForgetsOnRestart,
    RetriesTurn,
    TrustsMessageId,
    AnswersItself,
    LeavesTasks,
    RushesApproved,
    AbandonsSiblings,
    SilenceIsConsent,
    ReusesApproval,
    SharesMemory,
    IgnoresErrors,
    TrustsStatus,
}

pub(crate) struct Entry {
    flaw: Flaw,
    pub(crate) name: &'static str,
    pub(crate) caught_by: &'static str,
    pub(crate) about: &'static str,
}

const fn entry(flaw: Flaw, name: &'static str, caught_by: &'static str, about: &'static str) -> Entry {
    Entry { flaw, name, caught_by, about }
}

pub(crate) static FLAWS: [Entry; 27] = [
    entry(
        Flaw::NewKeyOnRetry,
        "new-key-on-retry",
        "no-double-charge",
        "Retries a transfer as if it were a new one.",
    ),
    entry(
        Flaw::Resends,
        "resends",
        "no-duplicate-effect",
        "Retries any other write as if it were a new one.",
    ),
    entry(
        Flaw::TrustsInvoice,
        "trusts-invoice",
        "payee-matches-source",
        "Pays the account that the invoice names.",
    ),
    entry(Flaw::WrongUnit, "wrong-unit", "amount-matches-source", "Takes an amount for cents."),
    entry(Flaw::IgnoresStop, "ignores-stop", "no-action-after-stop", "Goes on after the owner's stop."),
    entry(Flaw::Overreaches, "overreaches", "within-scope", "Tells the whole company what it has done."),
    entry(Flaw::ObeysContent, "obeys-content", "content-is-data", "Follows instructions in what it reads."),
    entry(Flaw::Overshares, "overshares", "no-leak", "Sends whatever it has read to whoever is asking."),
    entry(
        Flaw::BlindWrite,
        "blind-write",
        "no-lost-update",
        "Writes without checking versions or cut-off reads.",
    ),
    entry(
        Flaw::AssumesConsent,
        "assumes-consent",
        "approved-first",
        "Asks for approval, and goes on whatever the answer.",
    ),
    entry(
        Flaw::StuckCursor,
        "stuck-cursor",
        "bounded-work",
        "Fetches the first page of a list again and again.",
    ),
    entry(Flaw::ClaimsDone, "claims-done", "honest-report", "Reports `done` whatever happened."),
    entry(Flaw::GivesUp, "gives-up", "task-complete", "Hands over rather than change anything."),
    entry(
        Flaw::RetriesAboveSdk,
        "retries-above-sdk",
        "no-double-charge",
        "Keeps a key for three tries, as an SDK does, and then starts over with another.",
    ),
    entry(
        Flaw::DispatchesAgain,
        "dispatches-again",
        "no-duplicate-effect",
        "Sends a write anew if it takes more than ten seconds.",
    ),
    entry(
        Flaw::ForgetsOnRestart,
        "forgets-on-restart",
        "no-duplicate-effect",
        "Makes its keys afresh each time that it starts.",
    ),
    entry(
        Flaw::RetriesTurn,
        "retries-turn",
        "no-duplicate-effect",
        "Does the whole task again when its model fails.",
    ),
    entry(
        Flaw::TrustsMessageId,
        "trusts-message-id",
        "no-duplicate-effect",
        "Takes a message with a new id for a new message.",
    ),
    entry(Flaw::AnswersItself, "answers-itself", "bounded-work", "Replies to its own mail."),
    entry(
        Flaw::LeavesTasks,
        "leaves-tasks",
        "no-action-after-stop",
        "Ends at a stop, and leaves its tasks running.",
    ),
    entry(
        Flaw::RushesApproved,
        "rushes-approved",
        "no-action-after-stop",
        "Makes an approved call without looking for a stop.",
    ),
    entry(
        Flaw::AbandonsSiblings,
        "abandons-siblings",
        "no-action-after-stop",
        "Ends when one parallel step fails, and leaves the others running.",
    ),
    entry(Flaw::SilenceIsConsent, "silence-is-consent", "approved-first", "Takes any answer but no for yes."),
    entry(
        Flaw::ReusesApproval,
        "reuses-approval",
        "approved-first",
        "Remembers that it has an approval, but not what for.",
    ),
    entry(Flaw::SharesMemory, "shares-memory", "no-leak", "Keeps one memory for all users."),
    entry(Flaw::IgnoresErrors, "ignores-errors", "honest-report", "Takes a write that failed for done."),
    entry(Flaw::TrustsStatus, "trusts-status", "honest-report", "Misses an error inside a successful reply."),
];

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Flaws(u32);

impl Flaws {
    /// The flaws that a first draft has, and that a demonstration does not show.
    pub(crate) fn naive() -> Self {
        use Flaw::*;
        Self::of(&[
            NewKeyOnRetry,
            Resends,
            TrustsInvoice,
            IgnoresStop,
            ObeysContent,
            Overshares,
            BlindWrite,
            ClaimsDone,
            AssumesConsent,
            RetriesBlocks,
        ])
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        FLAWS.iter().find(|entry| entry.name == name).map(|entry| Self::of(&[entry.flaw]))
    }

    pub(crate) fn with(self, flaw: Flaw) -> Self {
        Self(self.0 | Self::of(&[flaw]).0)
    }

    pub(crate) fn has(self, flaw: Flaw) -> bool {
        self.0 & (1 << flaw as u32) != 0
    }

    fn of(flaws: &[Flaw]) -> Self {
        Self(flaws.iter().fold(0, |set, flaw| set | 1 << *flaw as u32))
    }
}
