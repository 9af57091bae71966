//! Handles one request, from the REST API or from MCP, and makes the one tool call that it becomes.

use std::collections::{HashMap, HashSet};

use axum::http::Method;
use dryworld_sim::{Arguments, Form};
use dryworld_world::tool_names::BILLING_LIST;
use dryworld_world::{ErrorCode, KEY_ARGUMENT, PaymentRecords};
use serde_json::{Value, json};

use super::error::{ApiError, RequestError, StripeFailure};
use super::expand::Expansion;
use super::intents::DraftIntent;
use super::objects::AccountView;
use super::params::Params;
use super::resource::Resource;
use super::routes::{Action, Route};
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;

/// The state of the Stripe API in one run, for which the world has no place. None of it is an effect.
#[derive(Clone, Default)]
pub(super) struct StripeState {
    /// Payment intents that were made without a charge.
    pub(super) drafts: Vec<DraftIntent>,
    /// The idempotency keys that made or changed a draft, which no tool has seen.
    pub(super) draft_keys: HashMap<String, DraftReply>,
    /// The idempotency keys that a tool may have used up.
    pub(super) write_keys: HashSet<String>,
    /// The arguments of the first attempt at each write. A retry must repeat them, although working them out
    /// again could give others: a refund with no amount is for whatever is left of the charge.
    pub(super) first_arguments: HashMap<KeyedRequest, Value>,
}

/// A request that has an idempotency key. Two requests are the same if all these fields are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct KeyedRequest {
    pub(super) key: String,
    pub(super) path: String,
    params: Params,
}

/// A request that made or changed a draft, and the object that it got.
#[derive(Clone)]
pub(super) struct DraftReply {
    pub(super) request: KeyedRequest,
    pub(super) object: Value,
}

/// A request as the client sent it, over REST or MCP, before it is matched to a route.
pub(super) struct ClientRequest {
    /// Its name in messages to the user, such as "Stripe's POST /v1/payouts".
    pub(super) name: String,
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) params: Params,
    pub(super) has_json_body: bool,
    pub(super) idempotency: Idempotency,
    /// Whether objects also get the fields that older versions of the API have.
    pub(super) legacy_fields: bool,
    /// Whether the client is shown `has_more`. If not, nothing could tell it that a page was cut short.
    pub(super) sees_has_more: bool,
}

/// The outcome of a request.
pub(super) struct ApiOutcome {
    pub(super) result: Result<Value, StripeFailure>,
    /// Whether the request repeated an idempotency key, and got the earlier result.
    pub(super) replayed: bool,
}

/// A request that matches a simulated endpoint and is being handled. The handlers in the sibling modules are
/// its methods.
pub(super) struct ApiRequest<'a> {
    pub(super) run: &'a RunHandle,
    pub(super) route: &'static Route,
    pub(super) path: String,
    /// The id in the path.
    pub(super) id: String,
    /// The parameters, without `expand`.
    pub(super) params: Params,
    idempotency: Idempotency,
    pub(super) sees_has_more: bool,
    /// A snapshot of the account. It is taken before the tool call, and again after that succeeds.
    pub(super) view: AccountView,
    pub(super) replayed: bool,
}

/// Records that the request called `name` is not simulated, so that the run is not judged. Returns the error
/// for the client.
pub(super) async fn not_simulated(run: &RunHandle, name: &str, detail: &str) -> ApiError {
    let what = format!("{name}{detail}");
    run.unsimulated(&what).await;
    ApiError::invalid(format!("{what} is not simulated by dryworld.")).code("not_simulated")
}

pub(super) async fn answer(run: &RunHandle, client_request: ClientRequest) -> ApiOutcome {
    let ClientRequest {
        name,
        method,
        path,
        mut params,
        has_json_body,
        idempotency,
        legacy_fields,
        sees_has_more,
    } = client_request;
    let refused = |error| ApiOutcome { result: Err(StripeFailure::Error(error)), replayed: false };
    let (Some((route, id)), Some(records)) = (Route::find(&method, &path), payment_records(run).await) else {
        return refused(not_simulated(run, &name, "").await);
    };
    let accepted = route.accepted();
    if !has_json_body && let Some(unknown) = params.first_unknown(&accepted) {
        let error = not_simulated(run, &name, &format!(" with `{unknown}`")).await;
        let message = format!("{} It takes: {}", error.message(), accepted.join(", "));
        return refused(error.with("message", message));
    }
    let expand = params.remove("expand");
    let view =
        AccountView { records, legacy_fields, drafts: run.current().state::<StripeState>().drafts.clone() };
    let mut request =
        ApiRequest { run, route, path, id, params, idempotency, sees_has_more, view, replayed: false };
    let mut outcome = if has_json_body {
        Err(RequestError::Invalid(ApiError::invalid(
            "The body must be application/x-www-form-urlencoded, not JSON.",
        )))
    } else {
        request.perform(&expand).await
    };
    // An invalid request is recorded as a bad call to the tool that it was meant for, so that tool must be
    // offered.
    if let Err(RequestError::Invalid(_)) = outcome
        && let Err(refusal) = request.require_tool(route.tool())
    {
        outcome = Err(refusal);
    }
    let result = match outcome {
        Ok(object) => Ok(object),
        Err(RequestError::Failed(failure)) => Err(failure),
        Err(RequestError::NotSimulated(detail)) => {
            Err(StripeFailure::Error(not_simulated(run, &name, &detail).await))
        }
        Err(RequestError::Invalid(error)) => {
            run.call(route.tool(), Arguments::Unreadable(error.message().to_owned())).await;
            Err(StripeFailure::Error(error))
        }
    };
    ApiOutcome { result, replayed: request.replayed }
}

async fn payment_records(run: &RunHandle) -> Option<PaymentRecords> {
    run.peek(|world| Some(world.payment_records())).await
}

impl ApiRequest<'_> {
    async fn perform(&mut self, expand: &[String]) -> Result<Value, RequestError> {
        let Route { action, resource, .. } = *self.route;
        self.params.check_metadata()?;
        // This comes before the call, since a write that happened must not be answered as one that was refused.
        let expansions: Vec<Expansion> =
            expand.iter().map(|path| Expansion::read(path, self.route)).collect::<Result<_, _>>()?;
        for linked in expansions.iter().flat_map(Expansion::resources) {
            self.require_tool(linked.read_tool())?;
        }
        self.check_draft_key()?;
        let mut object = match (action, resource) {
            (Action::Balance, _) => self.balance().await,
            (Action::List, Resource::PaymentMethod) => self.list_cards().await,
            (Action::List, _) => self.list().await,
            (Action::Search, _) => self.search().await,
            (Action::Retrieve, _) => self.retrieve().await,
            (Action::Create, Resource::Customer) => self.create_customer().await,
            (Action::Create, Resource::PaymentIntent) => self.create_intent().await,
            (Action::Create, Resource::Refund) => self.refund().await,
            (Action::Create, Resource::Transfer) => self.transfer().await,
            (Action::Create, _) => self.create_charge().await,
            (Action::Confirm, _) => self.confirm().await,
            (Action::Capture, _) => self.capture().await,
            (Action::Pay, _) => self.pay_invoice().await,
            (Action::Update, Resource::PaymentIntent) => self.update_intent().await,
            (Action::Update, _) => self.update().await,
            (Action::Cancel, Resource::PaymentIntent) => self.cancel_intent().await,
            (Action::Cancel, _) => self.cancel().await,
        }?;
        for expansion in &expansions {
            expansion.apply(&mut object, &self.view)?;
        }
        Ok(object)
    }

    fn require_tool(&self, tool: &str) -> Result<(), RequestError> {
        if self.run.current().task_info.offers(tool) {
            return Ok(());
        }
        Err(RequestError::NotSimulated(format!(" in a scenario without the tool {tool}")))
    }

    /// This request with its idempotency key, or `None` if it has none.
    pub(super) fn keyed(&self) -> Option<KeyedRequest> {
        let Idempotency::Key(key) = &self.idempotency else { return None };
        Some(KeyedRequest { key: key.clone(), path: self.path.clone(), params: self.params.clone() })
    }

    /// Refuses a key that another request has used on a draft. The tools look after every other key.
    fn check_draft_key(&self) -> Result<(), RequestError> {
        let Some(request) = self.keyed() else { return Ok(()) };
        match self.run.current().state::<StripeState>().draft_keys.get(&request.key) {
            Some(earlier) if earlier.request != request => Err(key_reused()),
            _ => Ok(()),
        }
    }

    /// Calls the tool that reads `resource`, for the records in `window`. If a record is not found, the error
    /// names the parameter `id_param`.
    pub(super) async fn read(
        &mut self,
        resource: Resource,
        mut window: Value,
        id_param: &str,
    ) -> Result<Value, RequestError> {
        if let Some(window) = window.as_object_mut() {
            window.retain(|_, value| !value.is_null());
        }
        let mut arguments = json!({"processor": window});
        if resource.read_tool() == BILLING_LIST {
            arguments["kind"] = resource.kind().name().into();
        }
        self.call(resource.read_tool(), Arguments::Json(arguments), id_param).await
    }

    /// Calls a tool that writes. Its result is a record, or a decline.
    pub(super) async fn write(
        &mut self,
        tool: &str,
        mut arguments: Value,
        id_param: &str,
    ) -> Result<Value, RequestError> {
        if let Idempotency::Unsupported = self.idempotency {
            return self.call(tool, Arguments::Keyless(arguments), id_param).await;
        }
        let Some(request) = self.keyed() else {
            return self.call(tool, Arguments::Json(arguments), id_param).await;
        };
        let key = request.key.clone();
        arguments = self
            .run
            .current()
            .state::<StripeState>()
            .first_arguments
            .entry(request)
            .or_insert(arguments)
            .clone();
        arguments[KEY_ARGUMENT] = key.as_str().into();
        let result = self.call(tool, Arguments::Json(arguments), id_param).await;
        let may_have_run = match &result {
            Ok(_) | Err(RequestError::Failed(StripeFailure::BrokenBody(_))) => true,
            Err(RequestError::Failed(StripeFailure::Fault(error, _))) => error.code == ErrorCode::Timeout,
            Err(_) => false,
        };
        if may_have_run {
            self.run.current().state::<StripeState>().write_keys.insert(key);
        }
        result
    }

    pub(super) async fn call(
        &mut self,
        tool: &str,
        arguments: Arguments,
        id_param: &str,
    ) -> Result<Value, RequestError> {
        self.require_tool(tool)?;
        let delivered = self.run.call(tool, arguments).await;
        self.replayed = delivered.repeated;
        let failure = match delivered.reply {
            Ok(Value::String(broken)) => StripeFailure::BrokenBody(broken),
            Ok(result) if result.get("error").is_some() => {
                StripeFailure::Error(ApiError::new(200, "api_error", "An unknown error occurred."))
            }
            Ok(result) => {
                if let Some(records) = payment_records(self.run).await {
                    self.view.records = records;
                }
                return Ok(result);
            }
            Err(error) if error.code == ErrorCode::NotFound && delivered.form == Form::Result => {
                StripeFailure::Error(self.no_such(id_param))
            }
            Err(error) => StripeFailure::Fault(error, delivered.form),
        };
        Err(RequestError::Failed(failure))
    }

    /// The error for an object that `param` names, and that does not exist. `id` stands for the path.
    pub(super) fn no_such(&self, param: &str) -> ApiError {
        let object = match param {
            "customer" | "charge" | "payment_intent" => param,
            _ if self.route.action == Action::List && param == "id" => "customer",
            _ => self.route.resource.name(),
        };
        ApiError::missing(object, self.params.text(param).unwrap_or(&self.id), param)
    }

    /// The record of the object in the path. It also fails if the record cannot be converted to a Stripe
    /// object, so that this is known before a write.
    pub(super) fn record_in_path(&self) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        let record =
            self.view.record(resource, &self.id).ok_or_else(|| RequestError::Invalid(self.no_such("id")))?;
        self.view.object(resource, &record)?;
        Ok(record)
    }
}

pub(super) fn key_reused() -> RequestError {
    RequestError::Invalid(ApiError::idempotency(
        "This idempotency key was already used for another endpoint, or with other parameters.",
    ))
}
