//! The tape: each request that a run made of its model, with the answer.
//!
//! A request mostly repeats the one before it, so the tape keeps only what is new in each list. Whole requests
//! together grow with the square of a conversation's length, so they are packed and unpacked one at a time.

use std::collections::{BTreeMap, HashMap};

use dryworld_audit::Hash;
use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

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

impl Exchange {
    fn digest(&self) -> Hash {
        let Self { endpoint, options, request, answer } = self;
        Hash::of(format!("{} {request}", json!([endpoint, options, answer])).as_bytes())
    }
}

/// A tape that is being recorded.
#[derive(Default)]
pub struct TapeRecorder {
    exchanges: Vec<Packed>,
    /// The latest request, whole.
    previous: Value,
}

impl TapeRecorder {
    /// Adds the next exchange.
    pub fn push(&mut self, exchange: Exchange) {
        let Exchange { endpoint, options, request: whole, answer } = exchange;
        let mut repeats = BTreeMap::new();
        let request = match &whole {
            Value::Object(fields) => {
                let mut new_fields = Map::new();
                for (name, field) in fields {
                    let mut same = 0;
                    if let (Value::Array(items), Value::Array(earlier)) = (field, &self.previous[name]) {
                        same =
                            items.iter().zip(earlier).take_while(|(item, earlier)| item == earlier).count();
                        new_fields.insert(name.clone(), items[same..].into());
                    } else {
                        new_fields.insert(name.clone(), field.clone());
                    }
                    if same > 0 {
                        repeats.insert(name.clone(), same);
                    }
                }
                new_fields.into()
            }
            other => other.clone(),
        };
        self.exchanges.push(Packed { endpoint, options, repeats, request, answer });
        self.previous = whole;
    }

    /// How many exchanges it has.
    pub fn exchange_count(&self) -> usize {
        self.exchanges.len()
    }

    /// The tape, whose requests were compared under `masks`.
    pub fn finish(self, masks: Vec<String>) -> Tape {
        Tape { masks, exchanges: self.exchanges }
    }
}

/// The lists at the top level of one request on a tape, such as `messages`. Their items are borrowed from the exchanges
/// that first had them.
#[derive(Default)]
pub struct RequestLists<'a>(BTreeMap<&'a str, Vec<&'a Value>>);

impl<'a> RequestLists<'a> {
    /// Whether each of them has the length that it has in `request`. If not, the requests differ under any mask.
    pub fn have_lengths_of(&self, request: &Value) -> bool {
        self.0
            .iter()
            .all(|(name, items)| request[name].as_array().is_none_or(|other| other.len() == items.len()))
    }

    /// Moves on to the request of `next`.
    fn advance(&mut self, next: &'a Packed) {
        let mut earlier = std::mem::take(&mut self.0);
        for (name, field) in next.request.as_object().into_iter().flatten() {
            let Value::Array(new_items) = field else { continue };
            let mut items = earlier.remove(name.as_str()).unwrap_or_default();
            // Only an edited tape repeats more items than there were.
            let repeated = next.repeats.get(name).copied().filter(|count| *count <= items.len());
            items.truncate(repeated.unwrap_or(0));
            items.extend(new_items);
            self.0.insert(name, items);
        }
    }

    /// `packed`, which these are the lists of, with its request whole.
    fn unpack(&self, packed: &Packed) -> Exchange {
        let Packed { endpoint, options, repeats, mut request, answer } = packed.clone();
        for (name, items) in self.0.iter().filter(|(name, _)| repeats.contains_key(**name)) {
            request[name] = items.iter().copied().cloned().collect();
        }
        Exchange { endpoint, options, request, answer }
    }
}

impl Tape {
    /// This tape, followed by those exchanges of `other` that it lacks.
    pub fn extended_by(&self, other: &Self) -> Self {
        let mut recorder = TapeRecorder::default();
        let mut unmatched: HashMap<Hash, usize> = HashMap::new();
        for exchange in self.exchanges() {
            *unmatched.entry(exchange.digest()).or_default() += 1;
            recorder.push(exchange);
        }
        for exchange in other.exchanges() {
            match unmatched.get_mut(&exchange.digest()) {
                Some(count) if *count > 0 => *count -= 1,
                _ => recorder.push(exchange),
            }
        }
        let mut masks = self.masks.clone();
        masks.extend(other.masks.iter().filter(|mask| !self.masks.contains(mask)).cloned());
        recorder.finish(masks)
    }

    /// How many exchanges it has.
    pub fn exchange_count(&self) -> usize {
        self.exchanges.len()
    }

    /// The [`Exchange::options`] of each exchange.
    pub fn options(&self) -> impl Iterator<Item = Option<&BTreeMap<String, String>>> {
        self.exchanges.iter().map(|packed| packed.options.as_ref())
    }

    /// Its exchanges, with each request whole.
    pub fn exchanges(&self) -> impl Iterator<Item = Exchange> {
        self.exchanges_where(|_, _| true).map(|(_, exchange)| exchange)
    }

    /// The exchanges that are `wanted`, going by their index and their lists, each with that index. The others are not
    /// unpacked.
    pub fn exchanges_where(
        &self,
        wanted: impl Fn(usize, &RequestLists<'_>) -> bool,
    ) -> impl Iterator<Item = (usize, Exchange)> {
        let mut lists = RequestLists::default();
        self.exchanges.iter().enumerate().filter_map(move |(index, packed)| {
            lists.advance(packed);
            wanted(index, &lists).then(|| (index, lists.unpack(packed)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exchange(request: Value) -> Exchange {
        let answer = ModelAnswer { status: 200, stream: false, body: "{}".into() };
        Exchange { endpoint: "chat/completions".into(), options: None, request, answer }
    }

    fn tape_of(requests: impl IntoIterator<Item = Value>) -> Tape {
        let mut recorder = TapeRecorder::default();
        for request in requests {
            recorder.push(exchange(request));
        }
        recorder.finish(Vec::new())
    }

    fn conversation(steps: usize) -> Value {
        json!({"tools": ["read"], "messages": Vec::from_iter(0..steps)})
    }

    fn requests(tape: &Tape) -> Vec<Value> {
        tape.exchanges().map(|exchange| exchange.request).collect()
    }

    #[test]
    fn requests_come_back_whole_however_their_lists_change() {
        let odd =
            [json!({"messages": [0, 9]}), json!({"messages": "0"}), json!([0]), json!({"messages": []})];
        let sent: Vec<Value> = odd
            .into_iter()
            .flat_map(|odd| [conversation(3), odd])
            .chain([2, 5, 1].map(conversation))
            .collect();
        assert_eq!(requests(&tape_of(sent.clone())), sent);
    }

    #[test]
    fn a_long_conversation_keeps_each_message_once_and_unpacks_only_what_could_match() {
        let tape = tape_of((1..=300).map(conversation));
        let room = |packed: &Packed| packed.request["messages"].as_array().unwrap().capacity();
        assert_eq!(tape.exchanges.iter().map(room).sum::<usize>(), 300);

        let wanted = conversation(200);
        let unpacked: Vec<_> = tape.exchanges_where(|_, lists| lists.have_lengths_of(&wanted)).collect();
        assert_eq!(unpacked, [(199, exchange(wanted))]);
    }

    #[test]
    fn extending_adds_only_the_exchanges_that_are_lacking() {
        let extended = tape_of([1, 2].map(conversation)).extended_by(&tape_of([2, 2, 3].map(conversation)));
        assert_eq!(requests(&extended), [1, 2, 2, 3].map(conversation));
    }
}
