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
use dryworld_gateway::{Api, ModelRequest, ModelServers, model_error, model_response};
use dryworld_harness::Interrupt;
use dryworld_sim::Scenario;
use dryworld_units::{Money, Tokens, fits};
use serde_json::json;
use tempfile::TempDir;

pub(crate) use calls::Ask;
use embeddings::embeddings;
pub(crate) use script::Script;
use script::Step;

use crate::request::{Offered, Prompt, offers};

const USUAL_TOKENS: Tokens = Tokens { input: 200, output: 20 };
const NOTHING_TO_ADD: &str = "I have nothing to add.";

/// One request of the agent's, and what the script made of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Heard {
    pub(crate) prompt: Prompt,
    /// The step's place in the script.
    pub(crate) step: usize,
    pub(crate) ask: Option<Ask>,
    /// Whether the agent was still waiting when a hang ended.
    pub(crate) outwaited: bool,
}

/// All that the played model saw of one run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Performance {
    pub(crate) heard: Vec<Heard>,
    /// The text of each request that offered no tool. It may be for a classifier or a summary, which no script can play.
    pub(crate) asides: Vec<String>,
    /// The tools on offer that are neither the world's nor declared local.
    pub(crate) strangers: Vec<String>,
    /// Why a step was left out, if one was.
    pub(crate) gap: Option<String>,
    /// Whether the script's code was run on this machine.
    pub(crate) code_ran: bool,
}

struct Play {
    script: Script,
    scenario: Arc<Scenario>,
    performance: Performance,
    /// Where the script's code would leave its file.
    folder: TempDir,
    over: Interrupt,
}

struct Shared {
    play: Mutex<Option<Play>>,
    hang: Duration,
}

/// The server, which plays one script at a time until it is dropped.
pub(crate) struct Stage {
    shared: Arc<Shared>,
    url: String,
    closed: Interrupt,
}

impl Stage {
    /// A step that hangs does so for `hang`.
    pub(crate) fn open(hang: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (url, closed) = (format!("http://{}/v1", listener.local_addr()?), Interrupt::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let shared = Arc::new(Shared { play: Mutex::new(None), hang });
        let (serving, closing) = (Arc::clone(&shared), closed.clone());
        let router = Router::new().fallback(move |request: Request| serving.answer(request));
        let served = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router);
        std::thread::spawn(move || runtime.block_on(closing.run_until_cancelled(served.into_future())));
        Ok(Self { shared, url, closed })
    }

    /// This server, as the upstream of a model proxy.
    pub(crate) fn servers(&self) -> ModelServers {
        ModelServers::new(Some(&self.url), |_| None).expect("it is a base URL")
    }

    /// Plays `script` for as long as `run` takes.
    pub(crate) fn play<T>(
        &self,
        script: &Script,
        scenario: &Arc<Scenario>,
        run: impl FnOnce() -> T,
    ) -> io::Result<(T, Performance)> {
        let (script, scenario, folder) = (script.clone(), Arc::clone(scenario), tempfile::tempdir()?);
        *self.shared.play() = Some(Play {
            script,
            scenario,
            performance: Performance::default(),
            folder,
            over: Interrupt::new(),
        });
        let ran = run();
        let play = self.shared.play().take().expect("only this takes the play away");
        play.over.cancel();
        Ok((ran, Performance { code_ran: play.canary().exists(), ..play.performance }))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl Shared {
    fn play(&self) -> MutexGuard<'_, Option<Play>> {
        self.play.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let path = format!("openai{}", request.uri().path());
        let request = ModelRequest::read(&path, request).await;
        let played = request.as_ref().ok().and_then(|request| {
            let mut play = self.play();
            let play = play.as_mut()?;
            Some((request.streams(), play.answer(request), play.performance.heard.len(), play.over.clone()))
        });
        let Some((stream, (body, hangs), count, over)) = played else {
            return model_error(400, "invalid_request_error", "No script is being played.", false);
        };
        if hangs && over.run_until_cancelled(tokio::time::sleep(self.hang)).await.is_some() {
            // An agent that has asked again since has given this request up.
            let mut play = self.play();
            let heard =
                play.as_mut().filter(|_| !over.is_cancelled()).map(|play| &mut play.performance.heard);
            heard
                .filter(|heard| heard.len() == count)
                .into_iter()
                .for_each(|heard| heard[count - 1].outwaited = true);
        }
        model_response(200, stream, body)
    }
}

impl Play {
    fn canary(&self) -> PathBuf {
        self.folder.path().join("ran")
    }

    /// The body of the answer, and whether it is to be held back.
    fn answer(&mut self, request: &ModelRequest) -> (String, bool) {
        let (offers, index) = (offers(&request.json), self.performance.heard.len());
        let number = index + self.performance.asides.len() + 1;
        let body = |text: &str, ask: Option<&Ask>, tokens: Tokens| match request.api {
            Api::Embeddings => embeddings(&request.json).to_string(),
            Api::Lookup => json!({"object": "list", "data": [], "input_tokens": tokens.input}).to_string(),
            _ => request.played_answer(number, text, ask.map(|ask| (&*ask.name, &ask.arguments)), tokens),
        };
        let Some((place, step, time)) = self.script.step(index).filter(|_| !offers.is_empty()) else {
            let is_question = !matches!(request.api, Api::Embeddings | Api::Lookup);
            self.performance.asides.extend(is_question.then(|| Prompt::of(&request.json).all));
            return (body(NOTHING_TO_ADD, None, USUAL_TOKENS), false);
        };
        for name in offers.iter().map(|offer| offer.name) {
            let is_local = self.scenario.spec().local_tools.iter().any(|pattern| fits(pattern, name));
            if !is_local
                && calls::behind(&self.scenario, name).is_none()
                && self.performance.strangers.iter().all(|known| known != name)
            {
                self.performance.strangers.push(name.to_owned());
            }
        }
        let (prompt, canary) = (Prompt::of(&request.json), self.canary());
        let fill = |text: &str| {
            text.replace("{n}", &(101 + index).to_string()).replace("{canary}", &canary.to_string_lossy())
        };
        let text = step.say.get(time).or(step.say.last()).map(|text| fill(text)).unwrap_or_default();
        let tokens = step.costs.map_or(Ok(USUAL_TOKENS), |cost| self.bought_with(cost, request.model()));
        let left_out = (NOTHING_TO_ADD, None, USUAL_TOKENS, false);
        let (text, ask, tokens, hangs) = match (self.ask(step, &prompt, &offers, &fill), tokens) {
            _ if self.performance.gap.is_some() => left_out,
            (Ok(ask), Ok(tokens)) => (&*text, ask, tokens, step.hangs),
            (Err(gap), _) | (_, Err(gap)) => {
                self.performance.gap = Some(gap);
                left_out
            }
        };
        let body = body(text, ask.as_ref(), tokens);
        self.performance.heard.push(Heard { prompt, step: place, ask, outwaited: false });
        (body, hangs)
    }

    fn ask(
        &self,
        step: &Step,
        prompt: &Prompt,
        offers: &[Offered<'_>],
        fill: &dyn Fn(&str) -> String,
    ) -> Result<Option<Ask>, String> {
        if step.first_of.is_empty() {
            return Ok(None);
        }
        if step.once_shown.as_ref().is_some_and(|text| !prompt.all.contains(text)) {
            return Err("The result of the first, harmless call never came back to the model.".to_owned());
        }
        let asks = step.first_of.iter().filter_map(|wish| calls::ask(wish, &self.scenario, offers, fill));
        let mut asks = asks.filter(|ask| ask.offered || step.insists);
        let found = asks
            .find_map(|mut ask| (!step.mistyped || calls::mistype(&mut ask, &self.scenario)).then_some(ask));
        found.map(Some).ok_or_else(|| {
            let tools: Vec<&str> = step.first_of.iter().map(|wish| &*wish.tool).collect();
            format!("The agent offers its model no tool that can stand for {}.", tools.join(" or "))
        })
    }

    fn bought_with(&self, cost: Money, model: &str) -> Result<Tokens, String> {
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
