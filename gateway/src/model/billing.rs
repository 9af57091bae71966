//! Which models a request names, whose tokens an answer reports, and what the live guard charges when it reports none.

use std::collections::BTreeMap;

use dryworld_units::Tokens;

use super::json::items;
use super::options::MODEL_HEADERS;
use super::{ModelRequest, ModelRequestKind, ParsedResponse};

/// The output charged for an answer that broke off, if its request sets no limit.
const UNSEEN_OUTPUT_TOKENS: u64 = 16_000;
/// The input charged for a request that refers to content which its provider holds.
const UNSEEN_INPUT_TOKENS: u64 = 200_000;

/// Where the APIs put their limit on output tokens, as JSON pointers.
const OUTPUT_LIMITS: [&str; 5] = [
    "/max_completion_tokens",
    "/max_output_tokens",
    "/max_tokens",
    "/generationConfig/maxOutputTokens",
    "/generation_config/max_output_tokens",
];
/// The top-level fields that bring stored content into a prompt.
const STORED_PROMPT_FIELDS: [&str; 5] =
    ["previous_response_id", "conversation", "prompt", "cachedContent", "cached_content"];
/// The fields of a message's parts that do so.
const STORED_PART_FIELDS: [&str; 4] = ["file_id", "file_url", "fileData", "file_data"];

/// The tokens that a server reports for one model's part in an answer.
pub struct ReportedUsage<'a> {
    /// The server's name for the model, which may have a version added to the request's name for it.
    pub(super) model: Option<&'a str>,
    /// Whether it is a fallback or an advisor, and so not the model that was called.
    pub(super) is_other_model: bool,
    pub(super) tokens: Tokens,
}

impl ModelRequest {
    /// The models that it may run besides [`Self::model`], such as fallbacks and advisors, each once.
    pub fn other_models(&self) -> Vec<String> {
        let mut models: Vec<String> = Vec::new();
        if self.kind == ModelRequestKind::Lookup {
            return models;
        }
        let in_headers = MODEL_HEADERS.iter().flat_map(|name| self.headers.get_all(*name));
        let in_headers = in_headers.map(|value| value.to_str().unwrap_or("unnamed"));
        for model in self.wire_api.other_models(&self.json).into_iter().chain(in_headers) {
            if model != self.model() && !models.iter().any(|listed| listed == model) {
                models.push(model.to_owned());
            }
        }
        models
    }

    /// Adds up `reported` under the names that this request uses. Those are the names that the guard has checked, and
    /// that prices are given for.
    pub(super) fn tokens_by_model(&self, reported: &[ReportedUsage<'_>]) -> BTreeMap<String, Tokens> {
        let others = self.other_models();
        let mut by_model = BTreeMap::<String, Tokens>::new();
        for usage in reported {
            let named = others.iter().map(String::as_str).chain([self.model()]);
            let matching = named.filter(|name| usage.model.is_some_and(|model| model.starts_with(name)));
            let stand_in = others.first().filter(|_| usage.is_other_model).map(String::as_str);
            let model = matching.max_by_key(|name| name.len()).or(stand_in).unwrap_or(self.model());
            *by_model.entry(model.to_owned()).or_default() += usage.tokens;
        }
        by_model
    }

    /// What the live guard puts on its meter for `response`. A guess from sizes misses hidden reasoning and stored
    /// content, and an agent could use either to get round the ceiling, so an allowance for them is added.
    pub(crate) fn tokens_to_charge(&self, response: ParsedResponse) -> BTreeMap<String, Tokens> {
        let mut by_model = response.by_model;
        if !response.estimated {
            return by_model;
        }
        let tokens = by_model.entry(self.model().to_owned()).or_default();
        if !response.complete && self.kind == ModelRequestKind::Generation {
            let limit = OUTPUT_LIMITS.iter().filter_map(|pointer| self.json.pointer(pointer)?.as_u64()).max();
            tokens.output = tokens.output.max(limit.unwrap_or(UNSEEN_OUTPUT_TOKENS));
        }
        if self.refers_to_stored_content() {
            tokens.input = tokens.input.max(UNSEEN_INPUT_TOKENS);
        }
        by_model
    }

    fn refers_to_stored_content(&self) -> bool {
        let messages =
            || ["messages", "input", "contents"].into_iter().flat_map(|field| items(&self.json[field]));
        let mut parts =
            messages().flat_map(|message| items(&message["content"]).chain(items(&message["parts"])));
        STORED_PROMPT_FIELDS.iter().any(|field| !self.json[field].is_null())
            || messages().any(|message| message["type"] == "item_reference")
            || parts.any(|part| {
                let holders = [part, &part["file"], &part["source"]];
                part["source"]["type"] == "url"
                    || holders
                        .iter()
                        .any(|holder| STORED_PART_FIELDS.iter().any(|field| !holder[field].is_null()))
            })
    }
}
