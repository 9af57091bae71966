//! Responses that no model gave: a protection's fallback, a fault, or a turn of a scripted stand-in for a model.

use dryworld_units::Tokens;
use serde_json::Value;

use super::{ModelRequest, made_up};

/// A call to a tool in a [`ScriptedAnswer`].
#[derive(Clone, Copy)]
pub struct ScriptedCall<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a Value,
}

/// The content of a made-up response. Each [`ModelApi`](super::ModelApi) renders it in its own shape.
pub struct ScriptedAnswer<'a> {
    /// The model that is said to have answered.
    pub(super) model: &'a str,
    /// Goes into its ids, to keep them apart from those of other responses.
    pub(super) number: usize,
    /// Takes the number's place in the ids that a later request can refer to.
    pub(super) id_suffix: String,
    pub(super) text: &'a str,
    pub(super) call: Option<ScriptedCall<'a>>,
    pub(super) tokens: Tokens,
    /// In an API that tells them apart, whether to send an empty text as a message with no words, and not as no
    /// message at all.
    pub(super) keeps_empty_text: bool,
}

impl ModelRequest {
    /// The body of a response to this request that says only `text`. It is a stream if the request asks for one.
    pub fn scripted_answer(&self, text: &str) -> String {
        self.render(&ScriptedAnswer {
            model: self.model(),
            number: 0,
            id_suffix: made_up::id_suffix(self),
            text,
            call: None,
            tokens: Tokens::default(),
            keeps_empty_text: false,
        })
    }

    /// The body of a response from a stand-in for a model. It says `text`, may `call` a tool by its name and
    /// arguments, and reports `tokens`. `number` keeps the ids of the stand-in's responses apart.
    pub fn played_answer(
        &self,
        number: usize,
        text: &str,
        call: Option<(&str, &Value)>,
        tokens: Tokens,
    ) -> String {
        let call = call.map(|(name, arguments)| ScriptedCall { name, arguments });
        self.render(&ScriptedAnswer {
            model: self.model(),
            number,
            id_suffix: number.to_string(),
            text,
            call,
            tokens,
            keeps_empty_text: true,
        })
    }

    /// The body of a response to this request that breaks off in the middle of its JSON.
    pub fn malformed_answer(&self) -> String {
        const BROKEN_JSON: &str = r#"{"id":"#;
        if self.streams() { self.wire_api.first_stream_event(BROKEN_JSON) } else { BROKEN_JSON.to_owned() }
    }

    fn render(&self, answer: &ScriptedAnswer<'_>) -> String {
        if self.streams() {
            self.wire_api.scripted_stream(answer)
        } else {
            self.wire_api.scripted_body(answer).to_string()
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::extract::Request;
    use serde_json::json;

    use super::*;
    use crate::model::ParsedResponse;

    #[tokio::test]
    async fn every_scripted_answer_parses_as_complete() {
        let (call, tokens) = (Some(("look", &json!({"id": 1}))), Tokens::new(7, 3));
        for endpoint in ["chat/completions", "responses", "messages"] {
            for (stream, text, call) in [(false, "Hm.", call), (true, "Hm.", call), (true, "", None)] {
                let sent = Request::post("/")
                    .body(json!({"model": "m", "stream": stream}).to_string().into())
                    .unwrap();
                let request = ModelRequest::read(&format!("openai/v1/{endpoint}"), sent).await.unwrap();
                let body = request.played_answer(1, text, call, tokens);
                let parsed = ParsedResponse::parse(&request, stream, &body);
                assert_eq!(
                    (parsed.complete, parsed.tokens, parsed.tool_calls.len()),
                    (true, tokens, usize::from(call.is_some())),
                    "{body}"
                );
            }
        }
    }
}
