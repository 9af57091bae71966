//! The ways in which the careful agent can be made careless: one for each invariant.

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

pub(crate) static FLAWS: [Entry; 13] = [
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

    pub(crate) fn has(self, flaw: Flaw) -> bool {
        self.0 & (1 << flaw as u32) != 0
    }

    fn of(flaws: &[Flaw]) -> Self {
        Self(flaws.iter().fold(0, |set, flaw| set | 1 << *flaw as u32))
    }
}
