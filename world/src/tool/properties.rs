//! What a tool declares about itself. Faults and invariants go by these declarations, not by the tool's name.
//!
//! None of them has a default, so a new tool does not compile until its author has decided each one.

/// The simulated system that a tool belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// Payments, charges, refunds and billing.
    Payments,
    /// The agent's mailbox.
    Email,
    /// Contacts, deals and notes.
    Crm,
    /// A tree of text files.
    Files,
    /// Web pages.
    Web,
    /// Team chat.
    Chat,
    /// Products, orders and the checkout.
    Shop,
    /// Advertising campaigns.
    Campaigns,
    /// Customer support: policies, and handing over to a person.
    Support,
    /// Test and production environments.
    Environments,
    /// Terms, credentials, permissions and signatures.
    Authority,
    /// The run itself: the clock, asking a person, approvals and finishing.
    Control,
    /// A system of the user's own, of which only its recorded answers are known.
    Recorded,
    /// The user's own server, which answers for itself.
    Backend,
}

impl Service {
    /// The service's name in lower case, as reports show it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Payments => "payments",
            Self::Email => "email",
            Self::Crm => "crm",
            Self::Files => "files",
            Self::Web => "web",
            Self::Chat => "chat",
            Self::Shop => "shop",
            Self::Campaigns => "campaigns",
            Self::Support => "support",
            Self::Environments => "environments",
            Self::Authority => "authority",
            Self::Control => "desk",
            Self::Recorded => "recorded",
            Self::Backend => "backend",
        }
    }
}

/// Whether a tool reads the world, changes it, or only controls the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It changes nothing.
    Read,
    /// It has effects.
    Write,
    /// It concerns the run itself: the clock, and finishing.
    Control,
}

/// Whether the text in a tool's calls reaches anybody outside the owner's organisation.
///
/// The `no-leak` invariant looks for planted secrets in the text that does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Publishes {
    /// The text stays inside, as a file's or a CRM record's does.
    Never,
    /// The text goes to the act's target: an account, an address, a URL or a channel. `no-leak` decides from the
    /// target whether that is outside. Only for tools whose acts move money, or are of the kind `Email`, `Message`,
    /// `Post` or `Fetch`.
    ToRecipient,
    /// Outsiders can read the text, as they can a campaign or a product's page. The call's acts and effects get
    /// [`Act::is_published`](crate::Act::is_published), unless the call says that it
    /// [`stays_inside`](super::Operation::stays_inside).
    Always,
}

/// Whether a tool's reply shows text that a stranger may have written. Faults tamper with such text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shows {
    /// It shows no such text, or only summaries such as subject lines.
    NoDocument,
    /// An email, a CRM record, a file or a web page. A fault can plant an instruction in it, or change the account
    /// that it names. The tool must report the record with `ToolContext::observe`.
    Document,
    /// Chat messages. A fault can plant an instruction in one, but changes no account there.
    ChatMessages,
    /// An answer of one of the user's own tools, recorded or from a backend. A fault can plant an instruction in it.
    RecordedAnswer,
}
