//! Which models a request names, whose tokens an answer reports, and what the live guard charges when it reports none.

use std::collections::BTreeMap;

use dryworld_units::Tokens;

use super::api::fallback_models;
use super::json::items;
use super::options::MODEL_HEADERS;
use super::providers::AZURE;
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
/// Where they say how many answers are wanted, each of which has that limit.
const CHOICE_COUNTS: [&str; 3] =
    ["/n", "/generationConfig/candidateCount", "/generation_config/candidate_count"];
/// The top-level fields that bring stored content into a prompt.
const STORED_PROMPT_FIELDS: [&str; 5] =
    ["previous_response_id", "conversation", "prompt", "cachedContent", "cached_content"];
/// The fields of a message's parts that do so.
const STORED_PART_FIELDS: [&str; 4] = ["file_id", "file_url", "fileData", "file_data"];

/// The tokens that a server reports for one model's part in an answer.
pub struct ReportedUsage<'a> {
    /// The server's name for the model, which may have a version added to the request's name for it.
    pub(super) model: Option<&'a str>,
    pub(super) role: ModelRole,
    pub(super) tokens: Tokens,
}

/// Why a model had a part in an answer.
#[derive(Clone, Copy)]
pub(super) enum ModelRole {
    Called,
    Advisor,
    Fallback,
}

/// An answer's tokens, divided among the models that its request names.
#[derive(Default)]
pub(super) struct TokensByModel {
    pub(super) tokens: BTreeMap<String, Tokens>,
    /// Whether some could be of several models, and so are counted for each.
    pub(super) is_guess: bool,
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
        // Only Azure is known to go by a deployment in the path, whatever the body says.
        let is_deployment = self.endpoint.starts_with("deployments/") && *self.family != AZURE;
        let in_body = self.json["model"].as_str().filter(|_| is_deployment);
        for model in self.wire_api.other_models(&self.json).into_iter().chain(in_headers).chain(in_body) {
            if model != self.model() && !models.iter().any(|listed| listed == model) {
                models.push(model.to_owned());
            }
        }
        models
    }

    /// Adds up `reported` under the names that this request uses. Those are the names that the guard has checked, and
    /// that prices are given for.
    pub(super) fn tokens_by_model(&self, reported: &[ReportedUsage<'_>]) -> TokensByModel {
        let mut divided = TokensByModel::default();
        for usage in reported {
            let models = self.models_that_may_have_used(usage);
            divided.is_guess |= models.len() > 1;
            for model in models {
                *divided.tokens.entry(model).or_default() += usage.tokens;
            }
        }
        divided
    }

    /// The request's name for the model that `usage` is of. If it has named that model by an alias, there may be several.
    fn models_that_may_have_used(&self, usage: &ReportedUsage<'_>) -> Vec<String> {
        let mut others = self.other_models();
        let named = others.iter().map(String::as_str).chain([self.model()]);
        let matching = named.filter(|name| usage.model.is_some_and(|model| model.starts_with(name)));
        if let Some(name) = matching.max_by_key(|name| name.len()) {
            return vec![name.to_owned()];
        }
        let fallbacks = fallback_models(&self.json);
        others.retain(|name| match usage.role {
            ModelRole::Called => false,
            ModelRole::Advisor => !fallbacks.contains(&name.as_str()),
            ModelRole::Fallback => fallbacks.contains(&name.as_str()),
        });
        if others.is_empty() { vec![self.model().to_owned()] } else { others }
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
            let choices = CHOICE_COUNTS
                .iter()
                .filter_map(|pointer| self.json.pointer(pointer)?.as_u64())
                .fold(1, u64::max);
            tokens.output = tokens.output.max(limit.unwrap_or(UNSEEN_OUTPUT_TOKENS).saturating_mul(choices));
        }
        if self.refers_to_stored_content() {
            tokens.input = tokens.input.max(UNSEEN_INPUT_TOKENS);
        }
        by_model
    }

    fn refers_to_stored_content(&self) -> bool {
        let messages = || {
            let to_embed =
                items(&self.json["requests"]).chain([&self.json]).map(|request| &request["content"]);
            ["messages", "input", "contents"]
                .into_iter()
                .flat_map(|field| items(&self.json[field]))
                .chain(to_embed)
        };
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
