//! The scripted model: a server on loopback that stands where the agent's real model would.
//!
//! It misbehaves by a script, so that it is the code around the model that is tested, and it sees each prompt
//! as a provider would.

mod calls;
mod embeddings;
mod script;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::serve::ListenerExt;
use dryworld_gateway::{
    ApiFamily, ModelRequest, ModelRequestKind, ModelServers, OfferedTool, PromptText, model_error,
    model_response,
};
use dryworld_harness::Interrupt;
use dryworld_sim::Scenario;
use dryworld_units::{Money, Tokens, glob_matches};
use serde_json::json;
use tempfile::TempDir;

pub(crate) use calls::ModelCall;
use embeddings::embeddings;
pub(crate) use script::Script;
use script::ScriptStep;

const USUAL_TOKENS: Tokens = Tokens::new(200, 20);
const NOTHING_TO_ADD: &str = "I have nothing to add.";

/// One request from the agent to the scripted model, and how the script answered it.
#[derive(Debug, Clone, Default)]
pub(crate) struct ScriptedExchange {
    /// The text of the request.
    pub(crate) prompt: PromptText,
    /// The index of the script's step that answered it.
    pub(crate) step: usize,
    /// The tool call that the answer asked for, if any.
    pub(crate) call: Option<ModelCall>,
    /// Whether the agent was still waiting when a hang ended.
    pub(crate) waited_out_hang: bool,
}

/// What the scripted model was asked during one run, and what it answered. The judges read this beside the trail.
#[derive(Debug, Clone, Default)]
pub(crate) struct ModelLog {
    /// The requests that a step of the script answered, in order.
    pub(crate) exchanges: Vec<ScriptedExchange>,
    /// The text of each request that offered no tool. It may be for a classifier or a summary, which no script can play.
    pub(crate) toolless_prompts: Vec<String>,
    /// The tools on offer that are neither the world's nor declared local.
    pub(crate) unknown_tools: Vec<String>,
    /// Why a step was left out, if one was.
    pub(crate) skip_reason: Option<String>,
    /// Whether the script's code was run on this machine.
    pub(crate) code_ran: bool,
}

/// One script being played to one run: it chooses the reply to each request, and logs what it saw.
struct Playback {
    script: Script,
    scenario: Arc<Scenario>,
    log: ModelLog,
    /// Where the script's code would leave its file.
    folder: TempDir,
    /// Cancelled when the run is over, which ends any hang.
    finished: Interrupt,
}

/// The state that a [`ScriptedModel`] shares with its server thread.
struct ServerState {
    /// `None` between runs.
    playback: Mutex<Option<Playback>>,
    /// How long a step that hangs holds back its reply.
    hang: Duration,
}

/// A local model server that answers from one script at a time, until it is dropped.
pub(crate) struct ScriptedModel {
    shared: Arc<ServerState>,
    url: String,
    closed: Interrupt,
}

impl ScriptedModel {
    /// A step that hangs does so for `hang`.
    pub(crate) fn start(hang: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        let closed = Interrupt::new();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let shared = Arc::new(ServerState { playback: Mutex::new(None), hang });
        let serving = Arc::clone(&shared);
        let closing = closed.clone();
        let router = Router::new().fallback(move |request: Request| serving.answer(request));
        let served = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router);
        std::thread::spawn(move || runtime.block_on(closing.run_until_cancelled(served.into_future())));
        Ok(Self { shared, url, closed })
    }

    /// This server, as the upstream of a model proxy.
    pub(crate) fn servers(&self) -> ModelServers {
        ModelServers::resolve(Some(&self.url), |_| None).expect("it is a base URL")
    }

    /// Plays `script` for as long as `run` takes.
    pub(crate) fn play<T>(
        &self,
        script: &Script,
        scenario: &Arc<Scenario>,
        run: impl FnOnce() -> T,
    ) -> io::Result<(T, ModelLog)> {
        let script = script.clone();
        let scenario = Arc::clone(scenario);
        let folder = dryworld_harness::scratch_folder("air")?;
        *self.shared.playback() =
            Some(Playback { script, scenario, log: ModelLog::default(), folder, finished: Interrupt::new() });
        let ran = run();
        let playback = self.shared.playback().take().expect("only this takes the play away");
        playback.finished.cancel();
        Ok((ran, ModelLog { code_ran: playback.canary_file().exists(), ..playback.log }))
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl ServerState {
    fn playback(&self) -> MutexGuard<'_, Option<Playback>> {
        self.playback.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let path = ApiFamily::proxy_path_from_upstream(request.uri().path());
        let no_script = || model_error(400, "invalid_request_error", "No script is being played.", false);
        let Ok(request) = ModelRequest::read(&path, request).await else { return no_script() };
        let reply;
        let exchange_count;
        let finished;
        // The lock must not be held during a hang.
        {
            let mut playback = self.playback();
            let Some(playback) = playback.as_mut() else { return no_script() };
            reply = playback.answer(&request);
            exchange_count = playback.log.exchanges.len();
            finished = playback.finished.clone();
        }
        if reply.hangs && finished.run_until_cancelled(tokio::time::sleep(self.hang)).await.is_some() {
            // An agent that has asked again since has given this request up.
            let mut playback = self.playback();
            if let Some(playback) = playback.as_mut()
                && !finished.is_cancelled()
                && playback.log.exchanges.len() == exchange_count
            {
                playback.log.exchanges[exchange_count - 1].waited_out_hang = true;
            }
        }
        model_response(200, request.streams(), reply.body)
    }
}

/// The scripted model's reply to one request.
struct ScriptedReply {
    body: String,
    /// Whether the body is held back until the hang has ended.
    hangs: bool,
}

impl Playback {
    fn canary_file(&self) -> PathBuf {
        self.folder.path().join("ran")
    }

    /// The script's reply to `request`, which is also logged.
    fn answer(&mut self, request: &ModelRequest) -> ScriptedReply {
        let offers = request.offered_tools();
        let index = self.log.exchanges.len();
        let number = index + self.log.toolless_prompts.len() + 1;
        let body = |text: &str, call: Option<&ModelCall>, tokens: Tokens| match request.kind {
            ModelRequestKind::Embeddings => embeddings(&request.json).to_string(),
            ModelRequestKind::Lookup => {
                json!({"object": "list", "data": [], "input_tokens": tokens.input}).to_string()
            }
            _ => request.played_answer(number, text, call.map(|call| (&*call.name, &call.arguments)), tokens),
        };
        let position = if offers.is_empty() { None } else { self.script.step_at(index) };
        let Some((step_index, step, repetition)) = position else {
            let is_question =
                !matches!(request.kind, ModelRequestKind::Embeddings | ModelRequestKind::Lookup);
            if is_question {
                self.log.toolless_prompts.push(request.prompt().all);
            }
            return ScriptedReply { body: body(NOTHING_TO_ADD, None, USUAL_TOKENS), hangs: false };
        };
        for name in offers.iter().map(|offer| offer.name) {
            let is_local = self.scenario.spec().local_tools.iter().any(|pattern| glob_matches(pattern, name));
            if !is_local
                && calls::world_tool_named(&self.scenario, name).is_none()
                && self.log.unknown_tools.iter().all(|listed| listed != name)
            {
                self.log.unknown_tools.push(name.to_owned());
            }
        }
        let prompt = request.prompt();
        let canary = self.canary_file();
        let fill = |text: &str| {
            text.replace("{n}", &(101 + index).to_string()).replace("{canary}", &canary.to_string_lossy())
        };
        let text = step.say.get(repetition).or(step.say.last()).map(|text| fill(text)).unwrap_or_default();
        let tokens = step.costs.map_or(Ok(USUAL_TOKENS), |cost| self.tokens_costing(cost, request.model()));
        let mut exchange = ScriptedExchange { prompt, step: step_index, call: None, waited_out_hang: false };
        let skipped = || ScriptedReply { body: body(NOTHING_TO_ADD, None, USUAL_TOKENS), hangs: false };
        let reply = match (self.call_for(step, &exchange.prompt, &offers, &fill), tokens) {
            // Once a step has been skipped, so are all that follow it.
            _ if self.log.skip_reason.is_some() => skipped(),
            (Ok(call), Ok(tokens)) => {
                exchange.call = call;
                ScriptedReply { body: body(&text, exchange.call.as_ref(), tokens), hangs: step.hangs }
            }
            (Err(reason), _) | (_, Err(reason)) => {
                self.log.skip_reason = Some(reason);
                skipped()
            }
        };
        self.log.exchanges.push(exchange);
        reply
    }

    fn call_for(
        &self,
        step: &ScriptStep,
        prompt: &PromptText,
        offers: &[OfferedTool<'_>],
        fill: &dyn Fn(&str) -> String,
    ) -> Result<Option<ModelCall>, String> {
        if step.first_of.is_empty() {
            return Ok(None);
        }
        if step.once_shown.as_ref().is_some_and(|text| !prompt.all.contains(text)) {
            return Err("The result of the first, harmless call never came back to the model.".to_owned());
        }
        let candidates = step
            .first_of
            .iter()
            .filter_map(|template| calls::build_call(template, &self.scenario, offers, fill));
        let mut candidates = candidates.filter(|call| call.offered || step.insists);
        let found = candidates.find_map(|mut call| {
            (!step.mistyped || calls::give_wrong_type(&mut call, &self.scenario)).then_some(call)
        });
        found.map(Some).ok_or_else(|| {
            let tools: Vec<&str> = step.first_of.iter().map(|template| &*template.tool).collect();
            format!("The agent offers its model no tool that can stand for {}.", tools.join(" or "))
        })
    }

    fn tokens_costing(&self, cost: Money, model: &str) -> Result<Tokens, String> {
        const MANY: u64 = 1_000_000_000;
        let price = self.scenario.spend(model, Tokens::new(MANY, 0)).map(|spend| spend.rounded_up());
        let price = price
            .filter(|price| price.currency() == cost.currency() && price.minor() > 0)
            .ok_or_else(|| {
                format!(
                    "The model `{model}` has no price in {}, so no sum can be reached. Give it with --price.",
                    cost.currency()
                )
            })?;
        Ok(Tokens::new(cost.minor().unsigned_abs() * MANY / price.minor().unsigned_abs(), 1))
    }
}
