//! Turns one operation into an entry of `own_tools`.

use dryworld_input::Json;
use dryworld_world::{HttpRoute, OwnToolSpec, Tool};
use serde_json::Value;

use super::OpenApiSettings;
use super::access::AccessGuess;
use super::address::Server;
use super::arguments::{self, Encoding};
use super::effect::GuessedEffect;
use super::example::ExampleAnswer;
use super::operations::Operation;
use super::private_text::short_description;
use super::references::Resolver;
use crate::Privacy;
use crate::effect_guess::currency_in;
use crate::identifier::has_word;

/// A tool that is known to load, with what was guessed about it.
pub(super) struct DraftedTool {
    pub(super) spec: OwnToolSpec,
    pub(super) route: HttpRoute,
    pub(super) server: Server,
    /// `None` if it only reads.
    pub(super) effect: Option<GuessedEffect>,
    pub(super) has_replacements: bool,
}

/// What the tools of one document are made with.
pub(super) struct ToolDrafter<'r, 'a> {
    pub(super) root: &'a Value,
    pub(super) resolver: &'r Resolver<'a>,
    pub(super) settings: &'r OpenApiSettings,
    pub(super) privacy: &'r Privacy,
}

impl<'a> ToolDrafter<'_, 'a> {
    /// The error says why the operation cannot be a tool.
    pub(super) fn draft(&self, operation: &Operation<'a>) -> Result<DraftedTool, String> {
        let Self { root, resolver, settings, privacy } = *self;
        let server = Server::of(operation, root, settings.base_url.as_ref());
        let route = server.route(operation.path);
        let url = dryworld_audit::redacted_with(&route.url, &privacy.known_secrets);
        let http = format!("{} {url}", operation.method);
        let parsed_route = http.parse::<HttpRoute>().map_err(|error| error.to_string())?;
        let arguments = arguments::collect(operation, &route, resolver);
        let ExampleAnswer { answer, has_replacements } = ExampleAnswer::of(operation, resolver, privacy);

        let key_header = self.key_header(operation);
        let key = arguments
            .iter()
            .find(|(name, argument)| argument.encoding != Encoding::Path && is_key_name(name))
            .map(|(name, _)| name.clone());
        let access = AccessGuess::of(operation, &route, key_header.is_some() || key.is_some());
        let effect = (access == AccessGuess::Write).then(|| {
            let currency = currency_in(answer.result.iter().map(|Json(result)| result.clone()));
            GuessedEffect::of(operation, &route, &arguments, resolver, &currency)
        });

        let prose = [operation.text("summary"), operation.text("description")];
        let mut spec = OwnToolSpec {
            name: operation.name.clone(),
            description: short_description(
                prose.iter().find(|text| !text.is_empty()).unwrap_or(&""),
                privacy,
            ),
            schema: Some(Json(arguments::tool_schema(&arguments, resolver, privacy))),
            http: Some(http),
            read_only: access == AccessGuess::Search,
            answers: vec![answer],
            ..OwnToolSpec::default()
        };
        if let Some(effect) = &effect {
            spec.effect = Some(effect.spec.clone());
            spec.minor_units = effect.minor_units;
            spec.key_header = key_header.or_else(|| settings.key_header.clone());
            spec.key = key;
        }
        Tool::own(&spec, None).map_err(|error| error.message)?;
        Ok(DraftedTool { spec, route: parsed_route, server, effect, has_replacements })
    }

    /// The header that the operation calls an idempotency key. A mere `X-Request-Id` is not taken for one, since a
    /// repeated write would then go unseen.
    fn key_header(&self, operation: &Operation<'a>) -> Option<String> {
        let parameters = operation.parameters(self.resolver);
        let headers = parameters.iter().filter(|parameter| parameter["in"] == "header");
        let mut names = headers.filter_map(|header| header["name"].as_str());
        names.find(|name| is_key_name(name) && is_header_name(name)).map(str::to_owned)
    }
}

fn is_key_name(name: &str) -> bool {
    has_word(name, &["idempotency", "idempotence", "idempotencykey"])
        && !has_word(name, &["expiry", "expires", "expiration", "ttl"])
}

/// Whether `name` can be a tool's `key_header`.
pub(super) fn is_header_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
