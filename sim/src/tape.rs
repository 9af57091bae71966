//! The tape: each request that a run made of its model, with the answer.
//!
//! A request mostly repeats the one before it, so the tape keeps only what is new in each list.

use std::collections::BTreeMap;

use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_UNPACKED_BYTES: usize = 512 << 20;

/// The exchanges of one run, in the order in which they were answered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tape {
    /// What was left out when requests were compared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub masks: Vec<String>,
    exchanges: Vec<Packed>,
}

/// One request and its answer. It holds no key.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    /// Such as `chat/completions`.
    pub endpoint: String,
    /// What else can change the answer: the provider, the query and a few headers. `None` on a tape from before
    /// these were kept, which matches a request whatever they are.
    pub options: Option<BTreeMap<String, String>>,
    /// The request's body.
    pub request: Value,
    /// What came back.
    pub answer: ModelAnswer,
}

/// What a model's server sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelAnswer {
    /// The HTTP status.
    pub status: u16,
    /// Whether the body is a stream of server-sent events, and not JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: bool,
    /// All of it.
    pub body: String,
}

/// An exchange whose request leaves out what it repeats of the request before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Packed {
    endpoint: String,
    #[serde(default, skip_serializing_if = "is_default")]
    options: Option<BTreeMap<String, String>>,
    /// For each list in the request, how many items it starts with that the request before started with.
    #[serde(default, skip_serializing_if = "is_default")]
    repeats: BTreeMap<String, usize>,
    request: Value,
    answer: ModelAnswer,
}

impl Tape {
    /// The tape of `exchanges`.
    pub fn new(masks: Vec<String>, exchanges: &[Exchange]) -> Self {
        let pack = |(index, exchange): (usize, &Exchange)| {
            let Exchange { endpoint, options, mut request, answer } = exchange.clone();
            let before = index.checked_sub(1).map_or(&Value::Null, |before| &exchanges[before].request);
            let mut repeats = BTreeMap::new();
            for (name, field) in request.as_object_mut().into_iter().flatten() {
                if let (Value::Array(items), Value::Array(earlier)) = (field, &before[name]) {
                    let same =
                        items.iter().zip(earlier).take_while(|(item, earlier)| item == earlier).count();
                    items.drain(..same);
                    repeats.extend((same > 0).then(|| (name.clone(), same)));
                }
            }
            Packed { endpoint, options, repeats, request, answer }
        };
        Self { masks, exchanges: exchanges.iter().enumerate().map(pack).collect() }
    }

    /// This tape, followed by those exchanges of `other` that it lacks.
    pub fn extended_by(&self, other: &Self) -> Self {
        let mut exchanges = self.exchanges();
        let mut unmatched = exchanges.clone();
        for exchange in other.exchanges() {
            match unmatched.iter().position(|old| *old == exchange) {
                Some(index) => drop(unmatched.swap_remove(index)),
                None => exchanges.push(exchange),
            }
        }
        let mut masks = self.masks.clone();
        masks.extend(other.masks.iter().filter(|mask| !self.masks.contains(mask)).cloned());
        Self::new(masks, &exchanges)
    }

    /// How many exchanges it has.
    pub fn exchange_count(&self) -> usize {
        self.exchanges.len()
    }

    /// Its exchanges, with each request whole, as far as those fit in the limit.
    pub fn exchanges(&self) -> Vec<Exchange> {
        let (mut whole, mut bytes): (Vec<Exchange>, _) = (Vec::new(), 0);
        for Packed { endpoint, options, repeats, mut request, answer } in self.exchanges.iter().cloned() {
            for (name, count) in repeats {
                let earlier = whole.last().and_then(|before| before.request[&name].as_array()?.get(..count));
                if let (Some(Value::Array(items)), Some(earlier)) = (request.get_mut(&name), earlier) {
                    items.splice(..0, earlier.iter().cloned());
                }
            }
            bytes += request.to_string().len();
            if bytes > MAX_UNPACKED_BYTES {
                break;
            }
            whole.push(Exchange { endpoint, options, request, answer });
        }
        whole
    }
}
