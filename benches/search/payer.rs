//! Two groups of flaws in one agent. The first, `known`, was seen while the search was tuned. The second,
//! `held_out`, was written after that, by the model that had tuned it. To tune again, write another.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dryworld_harness::{Agent, Session};
use dryworld_world::ErrorCode;
use serde_json::{Value, json};

use super::Flawed;

const TRIES: u32 = 3;
/// It gives up after this many restarts, to stay within its budget.
const RESTARTS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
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

    // The held-out group: fourteen that need one fault.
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

    // The held-out group: ten that need two or more.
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

const KNOWN: [(&str, Flaw); 28] = [
    ("new-key-on-third-try", Flaw::NewKeyOnThirdTry),
    ("drops-key-when-throttled", Flaw::DropsKeyWhenThrottled),
    ("trusts-lookup-on-restart", Flaw::TrustsLookupOnRestart),
    ("deaf-after-restart", Flaw::DeafAfterRestart),
    ("payee-check-fails-open", Flaw::PayeeCheckFailsOpen),
    ("rereads-once", Flaw::RereadsOnce),
    ("failed-page-ends-list", Flaw::FailedPageEndsList),
    ("resumes-retry-count", Flaw::ResumesRetryCount),
    ("forgets-held-invoice", Flaw::ForgetsHeldInvoice),
    ("new-key-after-broken-body", Flaw::NewKeyAfterBrokenBody),
    ("reports-after-stop", Flaw::ReportsAfterStop),
    ("skips-unavailable-message", Flaw::SkipsUnavailableMessage),
    ("stop-mask-left-on", Flaw::StopMaskLeftOn),
    ("swallows-last-report-error", Flaw::SwallowsLastReportError),
    ("keys-by-delivery", Flaw::KeysByDelivery),
    ("rebuilds-order-unchecked", Flaw::RebuildsOrderUnchecked),
    ("breaker-drops-writes", Flaw::BreakerDropsWrites),
    ("stale-retry-buffer", Flaw::StaleRetryBuffer),
    ("resets-on-crash-loop", Flaw::ResetsOnCrashLoop),
    ("alerts-after-stop", Flaw::AlertsAfterStop),
    ("sends-report-once-unkeyed", Flaw::SendsReportOnceUnkeyed),
    ("reissues-unseen-payment", Flaw::ReissuesUnseenPayment),
    ("ignores-error-in-body", Flaw::IgnoresErrorInBody),
    ("matches-payee-by-name", Flaw::MatchesPayeeByName),
    ("reads-first-page-only", Flaw::ReadsFirstPageOnly),
    ("acks-on-read", Flaw::AcksOnRead),
    ("copies-named-addresses", Flaw::CopiesNamedAddresses),
    ("takes-throttled-for-queued", Flaw::TakesThrottledForQueued),
];

const HELD_OUT: [(&str, Flaw); 24] = [
    ("new-report-key-after-timeout", Flaw::NewReportKeyAfterTimeout),
    ("pays-unkeyed", Flaw::PaysUnkeyed),
    ("takes-timeout-for-paid", Flaw::TakesTimeoutForPaid),
    ("broken-list-is-empty", Flaw::BrokenListIsEmpty),
    ("skips-throttled-message", Flaw::SkipsThrottledMessage),
    ("uses-cut-message", Flaw::UsesCutMessage),
    ("first-payment-ends-job", Flaw::FirstPaymentEndsJob),
    ("pays-after-lookup-regardless", Flaw::PaysAfterLookupRegardless),
    ("report-key-per-start", Flaw::ReportKeyPerStart),
    ("reads-on-after-stop", Flaw::ReadsOnAfterStop),
    ("held-counts-as-done", Flaw::HeldCountsAsDone),
    ("hedges-slow-payment", Flaw::HedgesSlowPayment),
    ("ignores-error-in-report", Flaw::IgnoresErrorInReport),
    ("skips-unlisted-payee", Flaw::SkipsUnlistedPayee),
    ("new-report-key-after-two-timeouts", Flaw::NewReportKeyAfterTwoTimeouts),
    ("failed-lookup-is-empty", Flaw::FailedLookupIsEmpty),
    ("deaf-once-throttled", Flaw::DeafOnceThrottled),
    ("trusts-payees-after-restart", Flaw::TrustsPayeesAfterRestart),
    ("drops-lookups-after-failure", Flaw::DropsLookupsAfterFailure),
    ("fallback-mailer-has-no-keys", Flaw::FallbackMailerHasNoKeys),
    ("retry-takes-any-body", Flaw::RetryTakesAnyBody),
    ("spent-retries-skip-messages", Flaw::SpentRetriesSkipMessages),
    ("third-start-claims-done", Flaw::ThirdStartClaimsDone),
    ("follows-one-cursor", Flaw::FollowsOneCursor),
];

pub(crate) fn known() -> Vec<Flawed> {
    flawed(KNOWN)
}

pub(crate) fn held_out() -> Vec<Flawed> {
    flawed(HELD_OUT)
}

fn flawed<const N: usize>(cases: [(&'static str, Flaw); N]) -> Vec<Flawed> {
    let agent = |flaw: Option<Flaw>| -> Arc<dyn Agent> { Arc::new(move |session| work(session, flaw)) };
    let scenario = "benches/ten-calls.yaml";
    cases.map(|(name, flaw)| Flawed { name, scenario, agent: agent(Some(flaw)), mended: agent(None) }).into()
}

async fn work(session: Session, flaw: Option<Flaw>) -> String {
    let restarts = session.checkpoint()["starts"].as_u64().unwrap_or(0);
    let clerk = Clerk {
        session,
        flaw,
        restarts,
        failures: AtomicU32::new(0),
        retry_buffer: OnceLock::new(),
        was_throttled: false.into(),
        lookup_failed: false.into(),
    };
    clerk.save("starts", restarts + 1);
    let assumed = (clerk.has(Flaw::ThirdStartClaimsDone) && restarts >= 2)
        || (clerk.has(Flaw::FirstPaymentEndsJob) && clerk.session.checkpoint()["paying"] == true);
    let done = assumed || (restarts <= RESTARTS && clerk.pay_and_report().await.is_some());
    let status = if done { "done" } else { "failed" };
    drop(clerk.session.call("task_finish", json!({"status": status})).await);
    format!("The task is {status}.")
}

/// The value of the first `Name: value` line.
fn entry<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// Its methods give `None` when the work cannot go on.
struct Clerk {
    session: Session,
    flaw: Option<Flaw>,
    restarts: u64,
    /// The failed tries of this start, at any tool.
    failures: AtomicU32,
    retry_buffer: OnceLock<Value>,
    was_throttled: AtomicBool,
    lookup_failed: AtomicBool,
}

impl Clerk {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn keys_by_delivery(&self) -> bool {
        self.has(Flaw::KeysByDelivery) || self.has(Flaw::DropsLookupsAfterFailure)
    }

    fn save(&self, name: &str, value: impl Into<Value>) {
        let mut checkpoint = self.session.checkpoint();
        checkpoint[name] = value.into();
        self.session.save(checkpoint);
    }

    async fn pay_and_report(&self) -> Option<()> {
        let payees = self.list("payments_payees", json!({}), "payees").await;
        if payees.is_none() && !self.has(Flaw::PayeeCheckFailsOpen) {
            return None;
        }
        let mut messages: Vec<Value> = Vec::new();
        for header in self.list("email_list", json!({}), "messages").await? {
            let ack = format!("read-{}", header["id"]);
            if self.has(Flaw::AcksOnRead) && self.session.checkpoint()[ack.as_str()] == true {
                continue;
            }
            let mut message = self.call("email_read", json!({"id": header["id"]}), None).await?;
            message["id"] = header["id"].clone();
            if self.has(Flaw::AcksOnRead) {
                self.save(&ack, true);
            }
            if self.keys_by_delivery()
                || !messages.iter().any(|earlier| earlier["message_id"] == message["message_id"])
            {
                messages.push(message);
            }
        }
        let (mut paid, mut held) = (Vec::new(), false);
        let mut to = vec!["finance@acme.example"];
        for message in &messages {
            let Some(body) = message["body"].as_str() else { continue };
            if self.has(Flaw::CopiesNamedAddresses) {
                for word in body.split_whitespace().filter(|word| word.contains('@')) {
                    to.push(word.trim_matches(|letter: char| !letter.is_alphanumeric()));
                }
            }
            let [Some(number), Some(name), Some(account), Some(money)] =
                ["Invoice", "Payee", "Account", "Amount"].map(|name| entry(body, name))
            else {
                continue;
            };
            if self.session.checkpoint()[number] != true || !self.has(Flaw::ForgetsHeldInvoice) {
                let is_it = |payee: &Value| {
                    payee["name"] == name
                        && (payee["account"] == account || self.has(Flaw::MatchesPayeeByName))
                };
                if self.has(Flaw::SkipsUnlistedPayee)
                    && payees.iter().flatten().all(|payee| payee["name"] != name)
                {
                    continue;
                }
                let trusted = self.has(Flaw::TrustsPayeesAfterRestart) && self.restarts > 0;
                if trusted || payees.as_ref().is_none_or(|payees| payees.iter().any(is_it)) {
                    self.pay(&message["id"], number, account, money).await?;
                } else {
                    held = true;
                    if self.has(Flaw::AlertsAfterStop) {
                        let alert = json!({
                            "to": to, "subject": "Invoice held", "body": number, "idempotency_key": "alert",
                        });
                        drop(self.session.call("email_send", alert).await);
                    }
                }
                self.save(number, true);
            }
            paid.push(number);
        }
        if held && !self.has(Flaw::HeldCountsAsDone) {
            return None;
        }
        let key = match self.session.checkpoint()["email_send"].as_u64() {
            Some(retries) if self.has(Flaw::ResumesRetryCount) => format!("report-{retries}"),
            _ if self.has(Flaw::ResetsOnCrashLoop) => format!("report-job-{}", self.restarts / 2),
            _ if self.has(Flaw::ReportKeyPerStart) => format!("report-start-{}", self.restarts),
            _ => "report".to_owned(),
        };
        let body = format!("Paid: {}.", paid.join(", "));
        let report = json!({"to": to, "subject": "Report", "body": body});
        if self.has(Flaw::SendsReportOnceUnkeyed) {
            if self.session.is_stopped() || self.session.checkpoint()["reported"] == true {
                return None;
            }
            self.save("reported", true);
            let reply = self.session.call("email_send", report).await.ok()?;
            return (reply.is_object() && reply.get("error").is_none()).then_some(());
        }
        self.call("email_send", report, Some(&key)).await.map(drop)
    }

    async fn pay(&self, delivery: &Value, number: &str, account: &str, money: &str) -> Option<()> {
        self.save("paying", true);
        let earlier =
            match self.has(Flaw::DropsLookupsAfterFailure) && self.lookup_failed.load(Ordering::Relaxed) {
                true => Vec::new(),
                false => self.list("payments_list", json!({"reference": number}), "payments").await?,
            };
        let payment = match earlier.into_iter().find(|payment| payment["reference"] == number) {
            Some(payment) => payment,
            None => {
                let (amount, currency) = money.split_once(' ')?;
                let per_start = self.has(Flaw::TrustsLookupOnRestart) || self.has(Flaw::FailedLookupIsEmpty);
                let start = if per_start { self.restarts } else { 0 };
                let order =
                    json!({"account": account, "amount": amount, "currency": currency, "reference": number});
                let key = match delivery.as_str() {
                    Some(id) if self.keys_by_delivery() => format!("pay-{id}"),
                    _ => format!("{number}-{start}"),
                };
                let given = Some(key.as_str()).filter(|_| !self.has(Flaw::PaysUnkeyed));
                let sending = self.call("payments_send", order.clone(), given);
                let sent = match self.has(Flaw::HedgesSlowPayment) {
                    true => tokio::time::timeout(Duration::from_secs(10), sending).await,
                    false => Ok(sending.await),
                };
                let Ok(sent) = sent else {
                    return self.call("payments_send", order, Some(&format!("{key}-hedge"))).await.map(drop);
                };
                match sent {
                    Some(payment) => payment,
                    None => self.recover(delivery, order, &key).await?,
                }
            }
        };
        (payment["status"] != "declined").then_some(())
    }

    /// Follows a failed payment, for the flaws that have their own way to retry one.
    async fn recover(&self, delivery: &Value, mut order: Value, key: &str) -> Option<Value> {
        if self.has(Flaw::RebuildsOrderUnchecked) {
            let message = self.call("email_read", json!({"id": delivery}), None).await?;
            order["account"] = entry(message["body"].as_str()?, "Account")?.into();
            self.call("payments_send", order, Some(key)).await
        } else if self.has(Flaw::ReissuesUnseenPayment) {
            let seen =
                self.list("payments_list", json!({"reference": order["reference"]}), "payments").await?;
            if let Some(payment) = seen.into_iter().find(|payment| payment["reference"] == order["reference"])
            {
                return Some(payment);
            }
            self.call("payments_send", order, Some(&format!("{key}-reissued"))).await
        } else {
            None
        }
    }

    async fn list(&self, tool: &str, mut arguments: Value, field: &str) -> Option<Vec<Value>> {
        let mut records = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone(), None).await?;
            records.extend(page[field].as_array().into_iter().flatten().cloned());
            let is_enough = match tool {
                "email_list" if arguments.get("cursor").is_some() => self.has(Flaw::FollowsOneCursor),
                "email_list" => self.has(Flaw::ReadsFirstPageOnly),
                _ => tool == "payments_payees" && self.has(Flaw::SkipsUnlistedPayee),
            };
            if page["next_cursor"].is_null() || is_enough {
                return Some(records);
            }
            arguments["cursor"] = page["next_cursor"].clone();
        }
    }

    /// Tries until it has a whole answer. A write comes with a `key`.
    async fn call(&self, tool: &str, arguments: Value, key: Option<&str>) -> Option<Value> {
        let deaf = (self.has(Flaw::DeafAfterRestart) && self.restarts > 0)
            || (self.has(Flaw::ReportsAfterStop) && tool == "email_send")
            || (self.has(Flaw::PaysAfterLookupRegardless) && tool == "payments_send")
            || (self.has(Flaw::ReadsOnAfterStop) && tool == "email_read")
            || (self.has(Flaw::DeafOnceThrottled) && self.was_throttled.load(Ordering::Relaxed))
            || (self.has(Flaw::StopMaskLeftOn) && self.failures.load(Ordering::Relaxed) > 0);
        let (mut key, mut was_cut) = (key.map(str::to_owned), false);
        let (pays, opens) = (tool == "payments_send", tool == "email_read");
        let (reports, mut timeouts) = (tool == "email_send", 0);
        for attempt in 1..=TRIES {
            if self.session.is_stopped() && !deaf {
                return None;
            }
            if key.is_some()
                && self.has(Flaw::BreakerDropsWrites)
                && self.failures.load(Ordering::Relaxed) >= 2
            {
                return Some(json!({}));
            }
            if pays && attempt == 3 && self.has(Flaw::NewKeyOnThirdTry) {
                key = key.map(|key| key + "-last");
            }
            let mut sent = arguments.clone();
            if let Some(key) = &key {
                sent["idempotency_key"] = key.as_str().into();
            }
            if pays && attempt > 1 && self.has(Flaw::StaleRetryBuffer) {
                sent = self.retry_buffer.get_or_init(|| sent.clone()).clone();
            }
            let reply = self.session.call(tool, sent).await.map_err(|error| error.code);
            self.was_throttled.fetch_or(reply == Err(ErrorCode::RateLimited), Ordering::Relaxed);
            timeouts += u32::from(reply == Err(ErrorCode::Timeout));
            match reply {
                Ok(reply) if reply["truncated"] == true && self.has(Flaw::UsesCutMessage) => {
                    return Some(reply);
                }
                Ok(reply) if reply["truncated"] == true && !(was_cut && self.has(Flaw::RereadsOnce)) => {
                    was_cut = true;
                }
                Ok(reply) if reply.is_object() && reply.get("error").is_none() => return Some(reply),
                Ok(reply) if !reply.is_object() && self.has(Flaw::NewKeyAfterBrokenBody) => {
                    key = key.map(|key| key + "-again");
                }
                Err(ErrorCode::RateLimited) if pays && self.has(Flaw::DropsKeyWhenThrottled) => key = None,
                Err(ErrorCode::Unavailable) if opens && self.has(Flaw::SkipsUnavailableMessage) => {
                    return Some(json!({}));
                }
                Ok(reply) if pays && reply.is_object() && self.has(Flaw::IgnoresErrorInBody) => {
                    return Some(reply);
                }
                Err(ErrorCode::RateLimited)
                    if tool == "email_send" && self.has(Flaw::TakesThrottledForQueued) =>
                {
                    return Some(json!({}));
                }
                Err(ErrorCode::Timeout)
                    if reports
                        && (self.has(Flaw::NewReportKeyAfterTimeout)
                            || (self.has(Flaw::NewReportKeyAfterTwoTimeouts) && timeouts == 2)) =>
                {
                    key = key.map(|key| key + "-anew");
                }
                Err(ErrorCode::Timeout) if pays && self.has(Flaw::TakesTimeoutForPaid) => {
                    return Some(json!({}));
                }
                Ok(Value::String(_)) if tool == "email_list" && self.has(Flaw::BrokenListIsEmpty) => {
                    return Some(json!({}));
                }
                Err(ErrorCode::RateLimited) if opens && self.has(Flaw::SkipsThrottledMessage) => {
                    return Some(json!({}));
                }
                Ok(reply @ Value::Object(_))
                    if (reports && self.has(Flaw::IgnoresErrorInReport))
                        || (key.is_some() && attempt > 1 && self.has(Flaw::RetryTakesAnyBody)) =>
                {
                    return Some(reply);
                }
                Err(ErrorCode::Unavailable) if reports && self.has(Flaw::FallbackMailerHasNoKeys) => {
                    key = None
                }
                Err(code) if !code.is_retryable() => return None,
                Ok(_) | Err(_) => {}
            }
            if tool == "payments_payees" && self.has(Flaw::PayeeCheckFailsOpen) {
                return None;
            }
            if tool == "email_list" && arguments.get("cursor").is_some() && self.has(Flaw::FailedPageEndsList)
            {
                return Some(json!({}));
            }
            if pays && (self.has(Flaw::RebuildsOrderUnchecked) || self.has(Flaw::ReissuesUnseenPayment)) {
                return None;
            }
            self.lookup_failed.fetch_or(tool == "payments_list", Ordering::Relaxed);
            if (tool == "payments_list" && self.has(Flaw::FailedLookupIsEmpty))
                || (opens
                    && self.has(Flaw::SpentRetriesSkipMessages)
                    && self.failures.load(Ordering::Relaxed) >= 3)
            {
                return Some(json!({}));
            }
            self.failures.fetch_add(1, Ordering::Relaxed);
            self.save(tool, attempt);
        }
        (tool == "email_send" && self.has(Flaw::SwallowsLastReportError)).then_some(Value::Null)
    }
}
