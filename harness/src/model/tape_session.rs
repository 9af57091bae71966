//! One run's side of the model proxy: it plays the tape that it was given, and records a new one.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::Hash;
use dryworld_gateway::{
    ApiFamily, ModelFilter, ModelRequest, ParsedResponse, ResponseSource, log_model_request,
};
use dryworld_sim::{Completion, Event, Exchange, HOSTED_TOOL_PREFIX, ModelAnswer, Reply, Tape, TapeRecorder};
use dryworld_units::Tokens;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::mask::masked;
use super::tape_miss::describe_difference;
use super::{CacheKey, Mask, ModelCallError, Models, SavedRequest, SharedAnswer};
use crate::scrub::Scrubber;
use crate::{ReplayHints, TaskInfo};

/// The status on the tape of an answer that the plan's thinking timeout did not wait for. A server's own 504 is an
/// outage, and is never taped.
const TIMED_OUT: u16 = 504;

/// A model's answer that has arrived, and waits for its turn to go to the agent and onto the new tape.
pub(crate) struct ReadyAnswer {
    /// What the episode is told of it.
    pub(crate) completion: Completion,
    pub(crate) answer: Arc<ModelAnswer>,
    pub(crate) request: ModelRequest,
    saved: SavedRequest,
    source: AnswerSource,
}

impl ReadyAnswer {
    pub(crate) fn timed_out(&self) -> bool {
        self.answer.status == TIMED_OUT
    }
}

/// Where a [`ReadyAnswer`] came from.
enum AnswerSource {
    /// The exchange at this index on the tape.
    Tape(usize),
    /// The [`SharedAnswer`] with this number.
    Shared(u64),
    /// Nowhere: the thinking timeout ended the wait.
    Timeout,
}

/// An answer that has been looked up or asked for.
enum PendingAnswer {
    OnTape { index: usize, answer: Arc<ModelAnswer> },
    Fetching(JoinHandle<Result<SharedAnswer, ModelCallError>>),
}

/// What a run knows of one exchange on the tape that is being played.
struct TapedExchange {
    /// False on a tape from before options were kept.
    has_options: bool,
    state: ExchangeState,
}

/// How far a taped answer has got in this run.
#[derive(Clone, Copy, PartialEq)]
enum ExchangeState {
    Unused,
    /// On its way to the agent, which may yet crash and ask again.
    Claimed,
    Delivered,
}

/// The player and recorder of one run's model traffic. It answers each request from an earlier run's tape if it
/// can, and otherwise through [`Models`]. It records every answer on a new tape.
pub(crate) struct TapeSession {
    models: Arc<Models>,
    task: Arc<dyn TaskInfo>,
    /// Whether this run must not share answers with other runs.
    is_independent: bool,
    /// The command's masks, and those that the tape was recorded with.
    masks: Vec<Mask>,
    /// The text that the world and the users have shown the agent, which masks must not hide.
    shown: String,
    /// The tape that is being played. It is empty if there is none.
    tape: Tape,
    /// One for each exchange on `tape`.
    playing: Vec<TapedExchange>,
    /// The short keys of the requests that the earlier run made and this one has not yet, answered or not.
    expected: Vec<String>,
    /// How many times this run has sent each request.
    times_sent: HashMap<Hash, u32>,
    recorded: TapeRecorder,
    /// The number of each [`SharedAnswer`] that this run has used.
    shared_numbers: Vec<u64>,
    /// The less usual providers that the tape which is being played has requests to.
    pub(crate) families: Vec<&'static ApiFamily>,
    /// The run's protections. `None` until its first call to a model.
    pub(crate) filter: Option<ModelFilter>,
}

impl TapeSession {
    pub(crate) fn new(models: &Arc<Models>, task: &Arc<dyn TaskInfo>, hints: ReplayHints<'_>) -> Self {
        let mut masks = models.settings.masks.clone();
        let mut playing = Vec::new();
        let mut families = Vec::new();
        if let Some(tape) = hints.tape {
            for source in &tape.masks {
                if masks.iter().all(|mask| mask.source != *source) {
                    masks.extend(source.parse().ok());
                }
            }
            for options in tape.options() {
                if let Some(family) = options.and_then(ApiFamily::of_options)
                    && !families.contains(&family)
                {
                    families.push(family);
                }
                playing.push(TapedExchange { has_options: options.is_some(), state: ExchangeState::Unused });
            }
        }
        let expected = hints.order.iter().filter_map(|event| match event {
            Event::Prompt { request, .. } => Some(request.clone()),
            _ => None,
        });
        Self {
            models: Arc::clone(models),
            task: Arc::clone(task),
            is_independent: hints.independent,
            masks,
            shown: String::new(),
            tape: hints.tape.cloned().unwrap_or_default(),
            playing,
            expected: expected.collect(),
            times_sent: HashMap::new(),
            recorded: TapeRecorder::default(),
            shared_numbers: Vec::new(),
            families,
            filter: None,
        }
    }

    /// Notes that the agent starts on `task`, for the first time or after a crash. Taped answers that a crashed
    /// agent never got can be used again.
    pub(crate) fn on_agent_start(&mut self, task: &str) {
        self.shown += task;
        for taped in &mut self.playing {
            if taped.state == ExchangeState::Claimed {
                taped.state = ExchangeState::Unused;
            }
        }
    }

    /// Notes that a tool has shown the agent `reply`.
    pub(crate) fn note_reply(&mut self, reply: &Reply) {
        if !self.masks.is_empty() {
            self.shown += &reply.as_ref().map_or_else(ToString::to_string, Value::to_string);
        }
    }

    /// The digest by which a request is matched with the cache and the recorded order. Masked text does not count.
    pub(crate) fn key(&self, saved: &SavedRequest) -> Hash {
        self.digest(&saved.endpoint, &saved.options, &saved.body)
    }

    fn digest(&self, endpoint: &str, options: &BTreeMap<String, String>, body: &Value) -> Hash {
        // For a long conversation, this is quicker than formatting it with `Display`.
        let body = serde_json::to_string(&masked(body, &self.masks, &self.shown)).expect("it is JSON");
        let mut text = format!("{endpoint} {body}");
        if !options.is_empty() {
            text += &format!(" {}", masked(&json!(options), &self.masks, &self.shown));
        }
        Hash::of(text.as_bytes())
    }

    /// The key that the recording which is being played has for `saved`. One from before options were kept left them out.
    pub(crate) fn recorded_key(&self, saved: &SavedRequest) -> Hash {
        let key = self.key(saved);
        let is_expected = |key: Hash| self.expected.iter().any(|expected| expected == key.short());
        let has_options = self.playing.iter().any(|taped| taped.has_options);
        if self.expected.is_empty() || has_options || is_expected(key) {
            return key;
        }
        let without_options = self.digest(&saved.endpoint, &BTreeMap::new(), &saved.body);
        if is_expected(without_options) { without_options } else { key }
    }

    /// The first unused exchange on the tape that answers `saved`, with its index.
    fn find_on_tape(&self, saved: &SavedRequest) -> Option<(usize, Exchange)> {
        let mask = |body: &Value| masked(body, &self.masks, &self.shown).into_owned();
        let old_form = saved.unresolved_body.as_ref().unwrap_or(&saved.body);
        let masked_old_form = LazyCell::new(|| mask(old_form));
        let key = LazyCell::new(|| self.key(saved));
        let same_lengths = self.tape.exchanges_where(|index, lists| {
            let sent = if self.playing[index].has_options { &saved.body } else { old_form };
            self.is_unused(index) && lists.have_lengths_of(sent)
        });
        let mut candidates = same_lengths.filter(|(_, taped)| taped.endpoint == saved.endpoint);
        candidates.find(|(_, taped)| match &taped.options {
            Some(options) => self.digest(&taped.endpoint, options, &taped.request) == *key,
            None => mask(&taped.request) == *masked_old_form,
        })
    }

    /// Notes that the agent makes the request `key`. Returns true if the earlier run made it too but ended before
    /// its answer, and there is no model to ask. `sent` is the request as it would go to the model.
    pub(crate) fn was_left_waiting(&mut self, key: Hash, sent: &SavedRequest) -> bool {
        let Some(index) = self.expected.iter().position(|expected| expected == key.short()) else {
            return false;
        };
        self.expected.remove(index);
        self.models.settings.servers.is_none() && self.find_on_tape(sent).is_none()
    }

    /// Gets the answer from the tape, or else from the command's other runs, or else from the model, which may take
    /// `time_limit`. The lookup happens at once, so that answers are assigned in the order of the requests.
    pub(crate) fn get_answer(
        &mut self,
        request: ModelRequest,
        saved: SavedRequest,
        scrubber: &Scrubber,
        time_limit: Option<Duration>,
    ) -> impl Future<Output = Result<ReadyAnswer, ModelCallError>> + use<> {
        let pending = self.look_up(&request, &saved, scrubber);
        let models = Arc::clone(&self.models);
        async move {
            let arrived = async { pending?.wait(&models, time_limit).await }.await;
            let (source, answer) = arrived.inspect_err(|error| log_no_answer(&request, error))?;
            let completion = completion(&request, &answer);
            let (from, status) = match source {
                AnswerSource::Tape(_) => (ResponseSource::Tape, Some(answer.status)),
                AnswerSource::Shared(_) => (ResponseSource::Upstream, Some(answer.status)),
                AnswerSource::Timeout => (ResponseSource::Upstream, None),
            };
            log_model_request(&request, from, status, completion.tokens);
            Ok(ReadyAnswer { completion, answer, request, saved, source })
        }
    }

    /// Puts an answer that has been delivered on the new tape, and gives its request back.
    pub(crate) fn record(&mut self, delivered: ReadyAnswer) -> ModelRequest {
        let ReadyAnswer { answer, request, saved, source, .. } = delivered;
        let SavedRequest { endpoint, options, body, unresolved_body } = saved;
        let mut exchange =
            Exchange { endpoint, options: Some(options), request: body, answer: ModelAnswer::clone(&answer) };
        match source {
            AnswerSource::Tape(index) => {
                self.playing[index].state = ExchangeState::Delivered;
                // An exchange from before options were kept stays as it is, so that the two tapes are equal.
                if !self.playing[index].has_options {
                    exchange.options = None;
                    exchange.request = unresolved_body.unwrap_or(exchange.request);
                }
            }
            AnswerSource::Shared(number) => {
                self.shared_numbers.push(number);
                let first = request.conversation_id().map(|id| self.models.first_answer_in(id, number));
                if let Some(first) = first.filter(|first| !self.shared_numbers.contains(first)) {
                    self.shared_numbers.push(first);
                }
            }
            AnswerSource::Timeout => {}
        }
        self.recorded.push(exchange);
        request
    }

    /// The new tape, unless it is empty, and the numbers of the shared answers on it.
    pub(crate) fn finish(self) -> (Option<Box<Tape>>, Vec<u64>) {
        let masks = self.masks.into_iter().map(|mask| mask.source).collect();
        let tape = (self.recorded.exchange_count() > 0).then(|| Box::new(self.recorded.finish(masks)));
        (tape, self.shared_numbers)
    }

    /// Claims the tape's answer to `request`, or else starts to fetch one.
    fn look_up(
        &mut self,
        request: &ModelRequest,
        saved: &SavedRequest,
        scrubber: &Scrubber,
    ) -> Result<PendingAnswer, ModelCallError> {
        let key = self.key(saved);
        let times_sent = self.times_sent.entry(key).or_default();
        let cache_key = CacheKey { request: key, occurrence: *times_sent };
        *times_sent += 1;

        if let Some((index, taped)) = self.find_on_tape(saved) {
            let answer = Arc::new(taped.answer);
            self.playing[index].state = ExchangeState::Claimed;
            self.models.state().since_taken.saved += 1;
            return Ok(PendingAnswer::OnTape { index, answer });
        }
        if self.models.settings.servers.is_none() {
            let difference = self.describe_miss(saved);
            return Err(ModelCallError::NotOnTape { number: self.recorded.exchange_count() + 1, difference });
        }
        // An answer from the cache would leave the provider's conversation without this turn, or give two runs one.
        let cache_key = (!self.is_independent && !request.is_stateful()).then_some(cache_key);
        let fetching =
            self.models.fetch_shared(cache_key, request.clone(), Arc::clone(&self.task), scrubber.clone())?;
        Ok(PendingAnswer::Fetching(fetching))
    }

    /// How `saved` differs from the nearest request on the tape. Options are compared as if they were fields of the body.
    fn describe_miss(&self, saved: &SavedRequest) -> String {
        let flattened = |body: &Value, options: &BTreeMap<String, String>| {
            let mut fields = body.as_object().cloned().unwrap_or_default();
            fields.extend(options.iter().map(|(name, value)| (name.clone(), json!(value))));
            masked(&fields.into(), &self.masks, &self.shown).into_owned()
        };
        let candidates = self
            .tape
            .exchanges_where(|index, _| self.is_unused(index))
            .filter(|(_, taped)| taped.endpoint == saved.endpoint);
        let unused = candidates
            .map(|(_, taped)| flattened(&taped.request, taped.options.as_ref().unwrap_or(&saved.options)));
        describe_difference(&flattened(&saved.body, &saved.options), unused)
    }

    /// Whether no request has claimed the exchange at `index` on the tape.
    fn is_unused(&self, index: usize) -> bool {
        self.playing[index].state == ExchangeState::Unused
    }
}

impl PendingAnswer {
    async fn wait(
        self,
        models: &Models,
        time_limit: Option<Duration>,
    ) -> Result<(AnswerSource, Arc<ModelAnswer>), ModelCallError> {
        let fetching = match self {
            Self::OnTape { index, answer } => return Ok((AnswerSource::Tape(index), answer)),
            Self::Fetching(fetching) => fetching,
        };
        let Some(joined) = models.throttle.within(time_limit.unwrap_or(Duration::MAX), fetching).await else {
            let body = r#"{"error":{"message":"No answer came within the plan's thinking timeout."}}"#;
            let answer = ModelAnswer { status: TIMED_OUT, stream: false, body: body.to_owned() };
            return Ok((AnswerSource::Timeout, Arc::new(answer)));
        };
        let fetched = joined.map_err(|error| ModelCallError::Panicked(Arc::new(error)))?;
        fetched.map(|shared| (AnswerSource::Shared(shared.number), shared.answer))
    }
}

/// The error itself is not logged, because it may quote the prompt.
fn log_no_answer(request: &ModelRequest, error: &ModelCallError) {
    let is_tape_miss = matches!(error, ModelCallError::NotOnTape { .. });
    let from = if is_tape_miss { ResponseSource::Tape } else { ResponseSource::Upstream };
    log_model_request(request, from, None, Tokens::default());
}

/// What the episode is told of `answer`, which is none of its text.
fn completion(request: &ModelRequest, answer: &ModelAnswer) -> Completion {
    let refused = (answer.status >= 300).then_some(answer.status);
    let parsed = match refused {
        Some(_) => ParsedResponse::default(),
        None => ParsedResponse::parse(request, answer.stream, &answer.body),
    };
    let tool_names = parsed
        .tool_calls
        .into_iter()
        .map(|call| if call.hosted { format!("{HOSTED_TOOL_PREFIX}{}", call.name) } else { call.name });
    let mut by_model = parsed.by_model;
    if by_model.keys().all(|model| model == request.model()) {
        by_model.clear();
    }
    Completion {
        model: request.model().to_owned(),
        // The provider may bill an answer that was not waited for.
        estimated: parsed.estimated || answer.status == TIMED_OUT,
        by_model,
        answer: Hash::of(answer.body.as_bytes()),
        tokens: parsed.tokens,
        asks: tool_names.collect(),
        refused,
    }
}
