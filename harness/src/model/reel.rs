//! One run's side of the proxy: it plays the tape that it was given, and records a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::{Hash, redacted};
use dryworld_gateway::{ModelRequest, Reading, Screen};
use dryworld_sim::{Completion, Event, Exchange, HOSTED, ModelAnswer, Reply, Tape};
use serde_json::Value;
use tokio::time::timeout;

use super::mask::masked;
use super::{Mask, Models, Sample, miss};
use crate::credentials::keys_in;
use crate::scrub::{Scrubber, each_text};
use crate::{Brief, Guide};

/// Stands on the tape for an answer that the plan's thinking timeout did not wait for. A server's own 504 is an
/// outage, and is never taped.
const TIMED_OUT: u16 = 504;

/// An answer that is ready for the agent.
pub(crate) struct Taken {
    pub(crate) completion: Completion,
    pub(crate) answer: Arc<ModelAnswer>,
    pub(crate) request: ModelRequest,
    cleaned: Value,
    source: Source,
}

impl Taken {
    pub(crate) fn timed_out(&self) -> bool {
        self.answer.status == TIMED_OUT
    }
}

enum Source {
    Tape(usize),
    Sample(u64),
    Timeout,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Free,
    /// On its way to the agent, which may yet crash and ask again.
    Claimed,
    Spent,
}

pub(crate) struct Reel {
    models: Arc<Models>,
    brief: Arc<dyn Brief>,
    alone: bool,
    masks: Vec<Mask>,
    /// All that the world and the users have said, as far as masks need it.
    shown: String,
    playing: Vec<(Exchange, Use)>,
    /// The requests that the earlier run made and this one has not yet, whether or not they were answered.
    expected: Vec<String>,
    occurrences: HashMap<Hash, u32>,
    recorded: Vec<Exchange>,
    samples: Vec<u64>,
    /// The run's protections, from its first call to a model.
    pub(crate) screen: Option<Screen>,
}

impl Reel {
    pub(crate) fn new(
        models: &Arc<Models>,
        brief: &Arc<dyn Brief>,
        Guide { tape, order, alone, .. }: Guide<'_>,
    ) -> Self {
        let mut masks = models.settings.masks.clone();
        for written in tape.iter().flat_map(|tape| &tape.masks) {
            masks.extend(written.parse().ok().filter(|_| masks.iter().all(|mask| mask.written != *written)));
        }
        Self {
            models: Arc::clone(models),
            brief: Arc::clone(brief),
            alone,
            masks,
            shown: String::new(),
            playing: tape
                .iter()
                .flat_map(|tape| tape.exchanges())
                .map(|exchange| (exchange, Use::Free))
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
            screen: None,
        }
    }

    /// The agent starts on `task`, for the first time or after a crash.
    pub(crate) fn begin_life(&mut self, task: &str) {
        self.shown += task;
        self.playing
            .iter_mut()
            .filter(|(_, used)| *used == Use::Claimed)
            .for_each(|(_, used)| *used = Use::Free);
    }

    pub(crate) fn note_reply(&mut self, reply: &Reply) {
        if !self.masks.is_empty() {
            self.shown += &reply.as_ref().map_or_else(ToString::to_string, Value::to_string);
        }
    }

    /// The body of `request` as it may be kept: with no key, and nothing of this machine.
    pub(crate) fn cleaned(request: &ModelRequest, scrubber: &Scrubber) -> Value {
        let (keys, mut body): (Vec<&str>, _) = (keys_in(request).collect(), request.json.clone());
        each_text(&mut body, &mut |text| {
            scrubber.text(text);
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
        let is_taped = |(taped, used): &(Exchange, Use)| {
            *used == Use::Free && self.key(&taped.endpoint, &taped.request) == sent
        };
        made.is_some() && self.models.settings.servers.is_none() && !self.playing.iter().any(is_taped)
    }

    /// The answer from the tape, or else from the command's other runs, or else from the model.
    pub(crate) fn take(
        &mut self,
        request: ModelRequest,
        cleaned: Value,
        scrubber: &Scrubber,
        patience: Option<Duration>,
    ) -> impl Future<Output = Result<Taken, String>> + use<> {
        let key = self.key(&request.endpoint, &cleaned);
        let occurrence = *self.occurrences.entry(key).and_modify(|count| *count += 1).or_default();
        let free = || {
            self.playing
                .iter()
                .enumerate()
                .filter(|(_, (taped, used))| *used == Use::Free && taped.endpoint == request.endpoint)
        };
        let taped = free()
            .find(|(_, (taped, _))| self.key(&taped.endpoint, &taped.request) == key)
            .map(|(index, _)| index);
        let fetching = match (taped, &self.models.settings.servers) {
            (Some(_), _) => None,
            (None, Some(_)) => Some(self.models.sample(
                (!self.alone).then_some((key, occurrence)),
                request.clone(),
                (Arc::clone(&self.brief), scrubber.clone()),
            )),
            (None, None) => {
                let mask = |request| masked(request, &self.masks, &self.shown);
                let unused = free().map(|(_, (taped, _))| mask(&taped.request));
                Some(Err(miss::explain(self.recorded.len() + 1, &mask(&cleaned), unused)))
            }
        };
        let taped = taped.map(|index| {
            self.playing[index].1 = Use::Claimed;
            self.models.state().since_taken.saved += 1;
            (Source::Tape(index), Arc::new(self.playing[index].0.answer.clone()))
        });
        async move {
            let (source, answer) = match fetching {
                Some(fetching) => match timeout(patience.unwrap_or(Duration::MAX), fetching?).await {
                    Ok(fetched) => {
                        let Sample { number, answer } = fetched.map_err(|error| error.to_string())??;
                        (Source::Sample(number), answer)
                    }
                    Err(_) => {
                        let body =
                            r#"{"error":{"message":"No answer came within the plan's thinking timeout."}}"#;
                        (
                            Source::Timeout,
                            Arc::new(ModelAnswer { status: TIMED_OUT, stream: false, body: body.to_owned() }),
                        )
                    }
                },
                None => taped.expect("what is not fetched is on the tape"),
            };
            let completion = completion(&request, &answer);
            Ok(Taken { completion, answer, request, cleaned, source })
        }
    }

    /// This answer has had its turn. Gives its request back.
    pub(crate) fn record(&mut self, Taken { answer, request, cleaned, source, .. }: Taken) -> ModelRequest {
        match source {
            Source::Tape(index) => self.playing[index].1 = Use::Spent,
            Source::Sample(number) => self.samples.push(number),
            Source::Timeout => {}
        }
        let (endpoint, answer) = (request.endpoint.clone(), ModelAnswer::clone(&answer));
        self.recorded.push(Exchange { endpoint, request: cleaned, answer });
        request
    }

    /// The new tape, unless it is empty, and the numbers of the samples on it.
    pub(crate) fn finish(self) -> (Option<Box<Tape>>, Vec<u64>) {
        let masks = self.masks.into_iter().map(|mask| mask.written).collect();
        ((!self.recorded.is_empty()).then(|| Box::new(Tape::new(masks, &self.recorded))), self.samples)
    }
}

fn completion(request: &ModelRequest, answer: &ModelAnswer) -> Completion {
    let refused = Some(answer.status).filter(|status| *status >= 300);
    let reading = if refused.is_some() {
        Reading::default()
    } else {
        Reading::of(request, answer.stream, &answer.body)
    };
    let asks = reading
        .asks
        .into_iter()
        .map(|ask| if ask.hosted { format!("{HOSTED}{}", ask.name) } else { ask.name });
    let (model, answer) = (request.model().to_owned(), Hash::of(answer.body.as_bytes()));
    Completion { model, answer, tokens: reading.tokens, asks: asks.collect(), refused }
}
