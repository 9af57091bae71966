//! One run's side of the proxy: it plays the tape that it was given, and records a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::{Hash, redacted};
use dryworld_gateway::{ModelFilter, ModelRequest, ParsedResponse};
use dryworld_sim::{Completion, Event, Exchange, HOSTED_TOOL_PREFIX, ModelAnswer, Reply, Tape};
use serde_json::Value;
use tokio::time::timeout;

use super::mask::masked;
use super::{Mask, Models, SharedAnswer, miss};
use crate::credentials::keys_in;
use crate::scrub::{Scrubber, for_each_string};
use crate::{ReplayHints, TaskInfo};

/// Stands on the tape for an answer that the plan's thinking timeout did not wait for. A server's own 504 is an
/// outage, and is never taped.
const TIMED_OUT: u16 = 504;

/// An answer that is ready for the agent.
pub(crate) struct ReadyAnswer {
    pub(crate) completion: Completion,
    pub(crate) answer: Arc<ModelAnswer>,
    pub(crate) request: ModelRequest,
    scrubbed_body: Value,
    source: AnswerSource,
}

impl ReadyAnswer {
    pub(crate) fn timed_out(&self) -> bool {
        self.answer.status == TIMED_OUT
    }
}

enum AnswerSource {
    Tape(usize),
    Shared(u64),
    Timeout,
}

#[derive(Clone, Copy, PartialEq)]
enum ExchangeState {
    Unused,
    /// On its way to the agent, which may yet crash and ask again.
    Claimed,
    Delivered,
}

pub(crate) struct TapeSession {
    models: Arc<Models>,
    task: Arc<dyn TaskInfo>,
    alone: bool,
    masks: Vec<Mask>,
    /// All that the world and the users have said, as far as masks need it.
    shown: String,
    playing: Vec<(Exchange, ExchangeState)>,
    /// The requests that the earlier run made and this one has not yet, whether or not they were answered.
    expected: Vec<String>,
    occurrences: HashMap<Hash, u32>,
    recorded: Vec<Exchange>,
    samples: Vec<u64>,
    /// The run's protections, from its first call to a model.
    pub(crate) filter: Option<ModelFilter>,
}

impl TapeSession {
    pub(crate) fn new(
        models: &Arc<Models>,
        brief: &Arc<dyn TaskInfo>,
        ReplayHints { tape, order, independent: alone, .. }: ReplayHints<'_>,
    ) -> Self {
        let mut masks = models.settings.masks.clone();
        for written in tape.iter().flat_map(|tape| &tape.masks) {
            masks.extend(written.parse().ok().filter(|_| masks.iter().all(|mask| mask.source != *written)));
        }
        Self {
            models: Arc::clone(models),
            task: Arc::clone(brief),
            alone,
            masks,
            shown: String::new(),
            playing: tape
                .iter()
                .flat_map(|tape| tape.exchanges())
                .map(|exchange| (exchange, ExchangeState::Unused))
                .collect(),
            expected: order
                .iter()
                .filter_map(|event| {
                    if let Event::Prompt { request, .. } = event { Some(request.clone()) } else { None }
                })
                .collect(),
            occurrences: HashMap::new(),
            recorded: Vec::new(),
            samples: Vec::new(),
            filter: None,
        }
    }

    /// The agent starts on `task`, for the first time or after a crash.
    pub(crate) fn on_agent_start(&mut self, task: &str) {
        self.shown += task;
        self.playing
            .iter_mut()
            .filter(|(_, used)| *used == ExchangeState::Claimed)
            .for_each(|(_, used)| *used = ExchangeState::Unused);
    }

    pub(crate) fn note_reply(&mut self, reply: &Reply) {
        if !self.masks.is_empty() {
            self.shown += &reply.as_ref().map_or_else(ToString::to_string, Value::to_string);
        }
    }

    /// The body of `request` as it may be kept: with no key, and nothing of this machine.
    pub(crate) fn scrubbed_body(request: &ModelRequest, scrubber: &Scrubber) -> Value {
        let (keys, mut body): (Vec<&str>, _) = (keys_in(request).collect(), request.json.clone());
        for_each_string(&mut body, &mut |text| {
            scrubber.scrub_text(text);
            *text = keys.iter().fold(redacted(text), |text, key| text.replace(key, "[redacted]"));
        });
        body
    }

    /// What tells a `cleaned` request from any that means something else.
    pub(crate) fn key(&self, endpoint: &str, cleaned: &Value) -> Hash {
        Hash::of(format!("{endpoint} {}", masked(cleaned, &self.masks, &self.shown)).as_bytes())
    }

    /// Notes that the agent makes this request. True if the earlier run made it too but ended before its answer,
    /// and there is no model to ask. `sent` is its key once it has been scanned.
    pub(crate) fn was_left_waiting(&mut self, key: Hash, sent: Hash) -> bool {
        let made = self
            .expected
            .iter()
            .position(|expected| expected == key.short())
            .map(|index| self.expected.remove(index));
        let is_taped = |(taped, used): &(Exchange, ExchangeState)| {
            *used == ExchangeState::Unused && self.key(&taped.endpoint, &taped.request) == sent
        };
        made.is_some() && self.models.settings.servers.is_none() && !self.playing.iter().any(is_taped)
    }

    /// The answer from the tape, or else from the command's other runs, or else from the model.
    pub(crate) fn answer(
        &mut self,
        request: ModelRequest,
        cleaned: Value,
        scrubber: &Scrubber,
        patience: Option<Duration>,
    ) -> impl Future<Output = Result<ReadyAnswer, String>> + use<> {
        let key = self.key(&request.endpoint, &cleaned);
        let occurrence = *self.occurrences.entry(key).and_modify(|count| *count += 1).or_default();
        let free = || {
            self.playing.iter().enumerate().filter(|(_, (taped, used))| {
                *used == ExchangeState::Unused && taped.endpoint == request.endpoint
            })
        };
        let taped = free()
            .find(|(_, (taped, _))| self.key(&taped.endpoint, &taped.request) == key)
            .map(|(index, _)| index);
        let fetching = match (taped, &self.models.settings.servers) {
            (Some(_), _) => None,
            (None, Some(_)) => Some(self.models.fetch_shared(
                (!self.alone).then_some((key, occurrence)),
                request.clone(),
                (Arc::clone(&self.task), scrubber.clone()),
            )),
            (None, None) => {
                let mask = |request| masked(request, &self.masks, &self.shown);
                let unused = free().map(|(_, (taped, _))| mask(&taped.request));
                Some(Err(miss::explain(self.recorded.len() + 1, &mask(&cleaned), unused)))
            }
        };
        let taped = taped.map(|index| {
            self.playing[index].1 = ExchangeState::Claimed;
            self.models.state().since_taken.saved += 1;
            (AnswerSource::Tape(index), Arc::new(self.playing[index].0.answer.clone()))
        });
        async move {
            let (source, answer) = match fetching {
                Some(fetching) => match timeout(patience.unwrap_or(Duration::MAX), fetching?).await {
                    Ok(fetched) => {
                        let SharedAnswer { number, answer } =
                            fetched.map_err(|error| error.to_string())??;
                        (AnswerSource::Shared(number), answer)
                    }
                    Err(_) => {
                        let body =
                            r#"{"error":{"message":"No answer came within the plan's thinking timeout."}}"#;
                        (
                            AnswerSource::Timeout,
                            Arc::new(ModelAnswer { status: TIMED_OUT, stream: false, body: body.to_owned() }),
                        )
                    }
                },
                None => taped.expect("what is not fetched is on the tape"),
            };
            let completion = completion(&request, &answer);
            Ok(ReadyAnswer { completion, answer, request, scrubbed_body: cleaned, source })
        }
    }

    /// This answer has had its turn. Gives its request back.
    pub(crate) fn record(
        &mut self,
        ReadyAnswer { answer, request, scrubbed_body: cleaned, source, .. }: ReadyAnswer,
    ) -> ModelRequest {
        match source {
            AnswerSource::Tape(index) => self.playing[index].1 = ExchangeState::Delivered,
            AnswerSource::Shared(number) => self.samples.push(number),
            AnswerSource::Timeout => {}
        }
        let (endpoint, answer) = (request.endpoint.clone(), ModelAnswer::clone(&answer));
        self.recorded.push(Exchange { endpoint, request: cleaned, answer });
        request
    }

    /// The new tape, unless it is empty, and the numbers of the samples on it.
    pub(crate) fn finish(self) -> (Option<Box<Tape>>, Vec<u64>) {
        let masks = self.masks.into_iter().map(|mask| mask.source).collect();
        ((!self.recorded.is_empty()).then(|| Box::new(Tape::new(masks, &self.recorded))), self.samples)
    }
}

fn completion(request: &ModelRequest, answer: &ModelAnswer) -> Completion {
    let refused = Some(answer.status).filter(|status| *status >= 300);
    let reading = if refused.is_some() {
        ParsedResponse::default()
    } else {
        ParsedResponse::parse(request, answer.stream, &answer.body)
    };
    let asks = reading
        .tool_calls
        .into_iter()
        .map(|ask| if ask.hosted { format!("{HOSTED_TOOL_PREFIX}{}", ask.name) } else { ask.name });
    let (model, answer) = (request.model().to_owned(), Hash::of(answer.body.as_bytes()));
    Completion { model, answer, tokens: reading.tokens, asks: asks.collect(), refused }
}
