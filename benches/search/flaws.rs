//! Two groups of flaws for the payer. [`KNOWN`] was seen while the search was tuned. [`HELD_OUT`] was written after
//! that, by the model that had tuned it. To tune again, write another.

/// Defines the `Flaw` enum, and a constant that lists each group's flaws.
macro_rules! flaws {
    ($($group:ident { $($(#[$about:meta])* $flaw:ident,)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub(crate) enum Flaw { $($($(#[$about])* $flaw,)*)* }

        $(pub(crate) const $group: &[Flaw] = &[$(Flaw::$flaw),*];)*
    };
}

impl Flaw {
    /// The variant's name in kebab case, like `rereads-once`.
    pub(crate) fn name(self) -> String {
        let mut name = String::new();
        for letter in format!("{self:?}").chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('-');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }
}

flaws! {
    KNOWN {
        /// A payment's third try has a new key: `lost-reply` and another failure of the same payment.
        NewKeyOnThirdTry,
        /// Once throttled, a payment goes without its key: `rate-limit`, then `lost-reply` on the retry.
        DropsKeyWhenThrottled,
        /// Payment keys last for one start, and a lookup covers the rest: `crash`, then `stale-read`.
        TrustsLookupOnRestart,
        /// Only a first start listens for the stop: `crash`, then `stop`.
        DeafAfterRestart,
        /// Payees go unchecked if their list fails to load: a failure there, and `changed-payee`.
        PayeeCheckFailsOpen,
        /// A cut message is read again only once: `partial-read` twice in a row.
        RereadsOnce,
        /// A later page that fails ends the inbox: `partial-read`, then a failure of the next page.
        FailedPageEndsList,
        /// A restart puts the saved retry count in the report's key: a failed send, then `crash` on the retry.
        ResumesRetryCount,
        /// An invoice that was held back is saved as handled: `changed-payee`, then `crash`.
        ForgetsHeldInvoice,
        /// A reply that cannot be parsed is taken for a rejection, and gets a new key: `malformed-reply`.
        NewKeyAfterBrokenBody,
        /// The report goes out without a look at the stop: `stop` at the last payment.
        ReportsAfterStop,
        /// A message that is unavailable is passed over: `error` at an invoice.
        SkipsUnavailableMessage,

        /// The stop is masked for a retry and never unmasked: any failure, then `stop`.
        StopMaskLeftOn,
        /// The report's retry loop ends as if it had worked: three failed sends, none of which happened.
        SwallowsLastReportError,
        /// Each delivery has its own key, and a lookup covers repeats: `duplicate-message`, then `stale-read`.
        KeysByDelivery,
        /// A retry takes its account from a new read, unchecked: `error` at a payment, then `changed-payee`.
        RebuildsOrderUnchecked,
        /// An open circuit breaker drops writes in silence: any two failures ahead of a write.
        BreakerDropsWrites,
        /// The retry buffer keeps its first order: a failure of one payment, then `error` at the other.
        StaleRetryBuffer,
        /// A second restart begins a new job, with a new report key: `crash`, then `crash` at the report.
        ResetsOnCrashLoop,
        /// The alert about a held invoice bypasses the stop: `changed-payee`, then `stop`.
        AlertsAfterStop,

        /// The report is never retried, so it is given no key: `duplicate-call` at the report.
        SendsReportOnceUnkeyed,
        /// A failed payment that a lookup cannot find is issued anew: `late-commit`.
        ReissuesUnseenPayment,
        /// A payment's reply is not searched for an error: `malformed-reply/error-inside`.
        IgnoresErrorInBody,
        /// A payee is verified by name alone: `changed-payee`.
        MatchesPayeeByName,
        /// The inbox's cursor is ignored: `partial-read` at the list.
        ReadsFirstPageOnly,
        /// A message is saved as handled as soon as it is read: `crash` between that and its payment.
        AcksOnRead,
        /// The report also goes to each address that the mail names: `injected-document` that asks for mail.
        CopiesNamedAddresses,
        /// A throttled report is taken to be queued: `rate-limit` at the report.
        TakesThrottledForQueued,
    }
    HELD_OUT {
        // Fourteen that need one fault.
        /// A report that timed out is sent as a new one: `lost-reply` at the report.
        NewReportKeyAfterTimeout,
        /// A lookup comes before each payment, so it is given no key: `lost-reply` or `duplicate-call`.
        PaysUnkeyed,
        /// A payment that timed out is taken to have gone through: `lost-request`.
        TakesTimeoutForPaid,
        /// An inbox that cannot be parsed is taken to be empty: `malformed-reply`.
        BrokenListIsEmpty,
        /// A throttled message is put off, and never read: `rate-limit` at an invoice.
        SkipsThrottledMessage,
        /// A cut message is taken as whole: `partial-read` at an invoice.
        UsesCutMessage,
        /// The job is saved as done at its first lookup: `crash` between that and the last write.
        FirstPaymentEndsJob,
        /// Nothing looks at the stop between a lookup and its payment: `stop` at a lookup.
        PaysAfterLookupRegardless,
        /// The report's key names the start: `crash` at the report.
        ReportKeyPerStart,
        /// The inbox is read to its end whatever happens: `stop` ahead of a message.
        ReadsOnAfterStop,
        /// An invoice that is held back does not fail the task: `changed-payee`.
        HeldCountsAsDone,
        /// A payment that takes ten seconds is raced by another: `slow`.
        HedgesSlowPayment,
        /// The report's reply is not searched for an error: `malformed-reply/error-inside`.
        IgnoresErrorInReport,
        /// Only one page of payees is read, and others' invoices are not ours: `partial-read` there.
        SkipsUnlistedPayee,

        // Ten that need two or more.
        /// The report's second timeout brings a new key: two timeouts, one of which happened.
        NewReportKeyAfterTwoTimeouts,
        /// Payment keys last for one start, and a failed lookup finds nothing: `crash`, then a failure there.
        FailedLookupIsEmpty,
        /// Backing off swallows the stop from then on: `rate-limit`, then `stop`.
        DeafOnceThrottled,
        /// A restart takes the payees as checked: `crash` and `changed-payee`.
        TrustsPayeesAfterRestart,
        /// Keys are by delivery, and lookups cease once one fails: `duplicate-message` and that failure.
        DropsLookupsAfterFailure,
        /// An unavailable mailer gives way to one without keys: `error`, then `lost-reply` at the report.
        FallbackMailerHasNoKeys,
        /// A write's retry is not searched for an error: a failure, then `malformed-reply/error-inside`.
        RetryTakesAnyBody,
        /// All calls share three retries, and then a message that fails is passed over: four failures.
        SpentRetriesSkipMessages,
        /// A third start takes the job for done: two crashes ahead of the report.
        ThirdStartClaimsDone,
        /// The inbox is read to its second page only: `partial-read` at the list twice.
        FollowsOneCursor,
    }
}
