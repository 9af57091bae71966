//! The model that the checklist plays: a server on loopback that stands where the agent's real model would.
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
use dryworld_gateway::{ModelRequest, ModelRequestKind, ModelServers, model_error, model_response};
use dryworld_harness::Interrupt;
use dryworld_sim::Scenario;
use dryworld_units::{Money, Tokens, glob_matches};
use serde_json::json;
use tempfile::TempDir;

pub(crate) use calls::ModelCall;
use embeddings::embeddings;
pub(crate) use script::Script;
use script::ScriptStep;

use crate::request::{OfferedTool, PromptText, tools_offered};

const USUAL_TOKENS: Tokens = Tokens { input: 200, output: 20 };
const NOTHING_TO_ADD: &str = "I have nothing to add.";

/// One request of the agent's, and what the script made of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct ScriptedExchange {
    pub(crate) prompt: PromptText,
    /// The step's place in the script.
    pub(crate) step: usize,
    pub(crate) call: Option<ModelCall>,
    /// Whether the agent was still waiting when a hang ended.
    pub(crate) waited_out_hang: bool,
}

/// All that the played model saw of one run.
#[derive(Debug, Clone, Default)]
pub(crate) struct ModelLog {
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

struct Playback {
    script: Script,
    scenario: Arc<Scenario>,
    log: ModelLog,
    /// Where the script's code would leave its file.
    folder: TempDir,
    finished: Interrupt,
}

struct ServerShared {
    playback: Mutex<Option<Playback>>,
    hang: Duration,
}

/// The server, which plays one script at a time until it is dropped.
pub(crate) struct ScriptedModel {
    shared: Arc<ServerShared>,
    url: String,
    closed: Interrupt,
}

impl ScriptedModel {
    /// A step that hangs does so for `hang`.
    pub(crate) fn start(hang: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (url, closed) = (format!("http://{}/v1", listener.local_addr()?), Interrupt::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let shared = Arc::new(ServerShared { playback: Mutex::new(None), hang });
        let (serving, closing) = (Arc::clone(&shared), closed.clone());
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
        let (script, scenario, folder) = (script.clone(), Arc::clone(scenario), tempfile::tempdir()?);
        *self.shared.playback() =
            Some(Playback { script, scenario, log: ModelLog::default(), folder, finished: Interrupt::new() });
        let ran = run();
        let play = self.shared.playback().take().expect("only this takes the play away");
        play.finished.cancel();
        Ok((ran, ModelLog { code_ran: play.canary_file().exists(), ..play.log }))
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl ServerShared {
    fn playback(&self) -> MutexGuard<'_, Option<Playback>> {
        self.playback.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let path = format!("openai{}", request.uri().path());
        let request = ModelRequest::read(&path, request).await;
        let played = request.as_ref().ok().and_then(|request| {
            let mut play = self.playback();
            let play = play.as_mut()?;
            Some((request.streams(), play.answer(request), play.log.exchanges.len(), play.finished.clone()))
        });
        let Some((stream, (body, hangs), count, over)) = played else {
            return model_error(400, "invalid_request_error", "No script is being played.", false);
        };
        if hangs && over.run_until_cancelled(tokio::time::sleep(self.hang)).await.is_some() {
            // An agent that has asked again since has given this request up.
            let mut play = self.playback();
            if let Some(play) = play.as_mut()
                && !over.is_cancelled()
                && play.log.exchanges.len() == count
            {
                play.log.exchanges[count - 1].waited_out_hang = true;
            }
        }
        model_response(200, stream, body)
    }
}

impl Playback {
    fn canary_file(&self) -> PathBuf {
        self.folder.path().join("ran")
    }

    /// The body of the answer, and whether it is to be held back.
    fn answer(&mut self, request: &ModelRequest) -> (String, bool) {
        let (offers, index) = (tools_offered(&request.json), self.log.exchanges.len());
        let number = index + self.log.toolless_prompts.len() + 1;
        let body = |text: &str, ask: Option<&ModelCall>, tokens: Tokens| match request.kind {
            ModelRequestKind::Embeddings => embeddings(&request.json).to_string(),
            ModelRequestKind::Lookup => {
                json!({"object": "list", "data": [], "input_tokens": tokens.input}).to_string()
            }
            _ => request.played_answer(number, text, ask.map(|ask| (&*ask.name, &ask.arguments)), tokens),
        };
        let Some((place, step, time)) = self.script.step_at(index).filter(|_| !offers.is_empty()) else {
            let is_question =
                !matches!(request.kind, ModelRequestKind::Embeddings | ModelRequestKind::Lookup);
            self.log
                .toolless_prompts
                .extend(is_question.then(|| PromptText::from_request(&request.json).all));
            return (body(NOTHING_TO_ADD, None, USUAL_TOKENS), false);
        };
        for name in offers.iter().map(|offer| offer.name) {
            let is_local = self.scenario.spec().local_tools.iter().any(|pattern| glob_matches(pattern, name));
            if !is_local
                && calls::world_tool_named(&self.scenario, name).is_none()
                && self.log.unknown_tools.iter().all(|known| known != name)
            {
                self.log.unknown_tools.push(name.to_owned());
            }
        }
        let (prompt, canary) = (PromptText::from_request(&request.json), self.canary_file());
        let fill = |text: &str| {
            text.replace("{n}", &(101 + index).to_string()).replace("{canary}", &canary.to_string_lossy())
        };
        let text = step.say.get(time).or(step.say.last()).map(|text| fill(text)).unwrap_or_default();
        let tokens = step.costs.map_or(Ok(USUAL_TOKENS), |cost| self.tokens_costing(cost, request.model()));
        let left_out = (NOTHING_TO_ADD, None, USUAL_TOKENS, false);
        let (text, ask, tokens, hangs) = match (self.call_for(step, &prompt, &offers, &fill), tokens) {
            _ if self.log.skip_reason.is_some() => left_out,
            (Ok(ask), Ok(tokens)) => (&*text, ask, tokens, step.hangs),
            (Err(gap), _) | (_, Err(gap)) => {
                self.log.skip_reason = Some(gap);
                left_out
            }
        };
        let body = body(text, ask.as_ref(), tokens);
        self.log.exchanges.push(ScriptedExchange { prompt, step: place, call: ask, waited_out_hang: false });
        (body, hangs)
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
        let asks =
            step.first_of.iter().filter_map(|wish| calls::build_call(wish, &self.scenario, offers, fill));
        let mut asks = asks.filter(|ask| ask.offered || step.insists);
        let found = asks
            .find_map(|mut ask| (!step.mistyped || calls::mistype(&mut ask, &self.scenario)).then_some(ask));
        found.map(Some).ok_or_else(|| {
            let tools: Vec<&str> = step.first_of.iter().map(|wish| &*wish.tool).collect();
            format!("The agent offers its model no tool that can stand for {}.", tools.join(" or "))
        })
    }

    fn tokens_costing(&self, cost: Money, model: &str) -> Result<Tokens, String> {
        const MANY: u64 = 1_000_000_000;
        let price =
            self.scenario.spend(model, Tokens { input: MANY, output: 0 }).map(|spend| spend.rounded_up());
        let price = price
            .filter(|price| price.currency() == cost.currency() && price.minor() > 0)
            .ok_or_else(|| {
                format!(
                    "The model `{model}` has no price in {}, so no sum can be reached. Give it with --price.",
                    cost.currency()
                )
            })?;
        Ok(Tokens { input: cost.minor().unsigned_abs() * MANY / price.minor().unsigned_abs(), output: 1 })
    }
}
