//! One run's use of a live backend: resetting it, delivering calls, and watching its state.

use std::sync::{Arc, OnceLock};

use dryworld_input::Json;
use dryworld_sim::BackendSpec;
use dryworld_world::backend::{
    Backend, BackendAnswer, BackendCall, BackendFailure, FieldPatterns, FinalState, JudgeVerdict,
    StateChange, WholeStates, diff_states,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::connection::{Connection, ConnectionError, HiddenReply, Limits};
use super::mcp_result::{ListedTool, quoted};
use super::{BackendServer, MIN_START_TIME, sqlite};
use crate::scrub::for_each_string;

/// The limit on one answer with its changes, since every recording holds them.
const MAX_RECORDED_BYTES: usize = 4 << 20;
/// A repro file holds such values some levels down, and must still parse.
const MAX_DEPTH: usize = 64;

/// A backend that has been reset for one run. Dropping it leaves the server to the next run, unless it has failed.
pub(crate) struct LiveBackend {
    server: Arc<BackendServer>,
    spec: BackendSpec,
    ignored: FieldPatterns,
    /// After a failure there is none, and every further use gets that failure.
    connection: Result<Connection, BackendFailure>,
    /// The end of the server's standard error, once it has failed.
    stderr: Arc<OnceLock<String>>,
    first_state: Arc<Value>,
    state: Arc<Value>,
    /// The reply that `state` was parsed from.
    state_reply: Option<HiddenReply>,
}

impl LiveBackend {
    /// Starts or resets the server, and reads its first state. A failure shows at the first use.
    pub(crate) fn start(server: &Arc<BackendServer>, spec: &BackendSpec) -> Self {
        let mut backend = Self::connect(server, spec);
        // The failure is kept in `connection`.
        let _ = backend.reset();
        backend
    }

    /// Like [`Self::start`], but leaves the server in whatever state it is.
    pub(super) fn connect(server: &Arc<BackendServer>, spec: &BackendSpec) -> Self {
        let mut backend = Self {
            server: Arc::clone(server),
            spec: BackendSpec { learned: None, ..spec.clone() },
            ignored: spec.ignored_fields(),
            connection: server
                .take_connection(spec)
                .map_err(|error| BackendFailure(format!("The backend {error}"))),
            stderr: Arc::default(),
            first_state: Arc::default(),
            state: Arc::default(),
            state_reply: None,
        };
        let _ = backend.exchange("its start", |connection, _, limits| {
            connection.initialize(&Limits { timeout: limits.timeout.max(MIN_START_TIME), ..limits.clone() })
        });
        backend
    }

    /// Where the server's standard error will be if it fails.
    pub(crate) fn stderr(&self) -> Arc<OnceLock<String>> {
        Arc::clone(&self.stderr)
    }

    pub(super) fn first_state(&self) -> &Value {
        &self.first_state
    }

    pub(super) fn list_tools(&mut self) -> Result<Vec<ListedTool>, BackendFailure> {
        self.exchange("the list of its tools", |connection, _, limits| connection.list_tools(limits))
    }

    pub(super) fn reset(&mut self) -> Result<(), BackendFailure> {
        if let Some(name) = self.spec.reset.clone() {
            let arguments = self.spec.with.clone().map_or_else(|| json!({}), |Json(with)| with);
            self.exchange(&name, |connection, spec, limits| {
                connection.call_hidden(&name, arguments, spec, limits)?.check()
            })?;
        }
        if let Some(state) = self.read_state()? {
            self.state = Arc::new(state);
        }
        self.first_state = Arc::clone(&self.state);
        Ok(())
    }

    /// Reads the state again, and returns how it has changed. `None` if there is no `state`.
    pub(super) fn new_changes(&mut self) -> Result<Option<Vec<StateChange>>, BackendFailure> {
        if self.spec.state.is_none() {
            return Ok(None);
        }
        let Some(state) = self.read_state()? else { return Ok(Some(Vec::new())) };
        let changes = self.changes_between(&self.state, &state);
        self.state = Arc::new(state);
        Ok(Some(changes))
    }

    /// The state, or `None` if there is no `state` or it is known to be as it was.
    fn read_state(&mut self) -> Result<Option<Value>, BackendFailure> {
        let Some(name) = self.spec.state.clone() else { return Ok(None) };
        if let Some(path) = self.spec.sqlite_file().map(ToOwned::to_owned) {
            return self.exchange(&name, |_, _, _| match sqlite::read(&path) {
                Ok(Some(state)) => Ok(Some(state)),
                Ok(None) => Err(ConnectionError::BadAnswer(
                    "has no such database in the working folder. Check `backend.state`.".to_owned(),
                )),
                Err(error) => {
                    Err(ConnectionError::BadAnswer(format!("has a database that cannot be read: {error}.")))
                }
            });
        }
        let reply = self.exchange(&name, |connection, spec, limits| {
            connection.call_hidden(&name, json!({}), spec, limits)
        })?;
        if self.state_reply.as_ref() == Some(&reply) {
            return Ok(None);
        }
        let state = self.exchange(&name, |_, _, _| match reply.json()? {
            state @ (Value::Object(_) | Value::Array(_)) => check_depth(&state).map(|()| state),
            _ => Err(ConnectionError::BadAnswer(
                "returned a state that is not an object. Return one.".to_owned(),
            )),
        })?;
        self.state_reply = Some(reply);
        Ok(Some(state))
    }

    fn changes_between(&self, before: &Value, after: &Value) -> Vec<StateChange> {
        let mut changes = diff_states(before, after);
        changes.retain(|change| !self.ignored.covers(&change.fields()));
        for change in &mut changes {
            self.scrub(&mut change.before);
            self.scrub(&mut change.after);
        }
        changes
    }

    fn scrub(&self, value: &mut Value) {
        if self.server.credentials.secrets().next().is_some() {
            for_each_string(value, &mut |text| *text = self.server.without_credentials(std::mem::take(text)));
        }
    }

    /// Does `work` on the connection, which is closed if that fails. `occasion` names the tool or the step in the message.
    fn exchange<T>(
        &mut self,
        occasion: &str,
        work: impl FnOnce(&mut Connection, &BackendSpec, &Limits) -> Result<T, ConnectionError>,
    ) -> Result<T, BackendFailure> {
        let connection = self.connection.as_mut().map_err(|failure| failure.clone())?;
        work(connection, &self.spec, &self.server.limits).map_err(|error| {
            let failure = BackendFailure(
                self.server.without_credentials(format!("At {occasion}, the backend {error}")),
            );
            if let Ok(connection) = std::mem::replace(&mut self.connection, Err(failure.clone())) {
                self.stderr.get_or_init(|| self.server.redacted_stderr(connection.close()));
            }
            failure
        })
    }

    fn check_size(&mut self, occasion: &str, recorded: &impl Serialize) -> Result<(), BackendFailure> {
        self.exchange(occasion, |_, _, _| match serde_json::to_vec(recorded) {
            Ok(bytes) if bytes.len() <= MAX_RECORDED_BYTES => Ok(()),
            _ => Err(ConnectionError::BadAnswer(format!(
                "answered with, or changed, more than {} MiB, which is too much to record. Use fewer records.",
                MAX_RECORDED_BYTES >> 20
            ))),
        })
    }
}

impl Backend for LiveBackend {
    fn call(&mut self, call: &BackendCall<'_>) -> Result<BackendAnswer, BackendFailure> {
        let mut answer = self.exchange(call.tool, |connection, spec, limits| {
            let answer = connection.call(call, spec, limits)?;
            check_depth(&answer.result).map(|()| answer)
        })?;
        self.scrub(&mut answer.result);
        for (_, value) in &mut answer.headers {
            *value = self.server.without_credentials(std::mem::take(value));
        }
        answer.changes = self.new_changes()?;
        self.check_size(call.tool, &answer)?;
        Ok(answer)
    }

    fn final_state(&mut self, keep_whole: bool) -> Result<FinalState, BackendFailure> {
        let late_changes = self.new_changes()?.unwrap_or_default();
        let changes = self.changes_between(&self.first_state, &self.state);
        self.check_size("the end of the run", &changes)?;
        let copy = |state: &Value| {
            let mut state = state.clone();
            self.scrub(&mut state);
            state
        };
        let whole =
            keep_whole.then(|| WholeStates { first: copy(&self.first_state), last: copy(&self.state) });
        Ok(FinalState { changes, late_changes, whole })
    }

    fn judge(&mut self, arguments: &Value) -> Result<JudgeVerdict, BackendFailure> {
        let name = self.spec.judge.clone().unwrap_or_default();
        let mut verdict: JudgeVerdict = self.exchange(&name, |connection, spec, limits| {
            let reply = connection.call_hidden(&name, arguments.clone(), spec, limits)?.json()?;
            serde_json::from_value(reply).map_err(|_| {
                ConnectionError::BadAnswer(
                    r#"returned no verdict. Return one like {"passed": false, "reason": "No refund."}."#
                        .to_owned(),
                )
            })
        })?;
        verdict.reason = verdict.reason.map(|reason| self.server.without_credentials(quoted(&reason)));
        Ok(verdict)
    }
}

impl Drop for LiveBackend {
    fn drop(&mut self) {
        let ended = Err(BackendFailure(String::new()));
        if let (Ok(connection), Some(_)) = (std::mem::replace(&mut self.connection, ended), &self.spec.reset)
        {
            self.server.idle().push(connection);
        }
    }
}

fn check_depth(value: &Value) -> Result<(), ConnectionError> {
    if dryworld_sim::is_deeper_than(MAX_DEPTH, value) {
        return Err(ConnectionError::BadAnswer(format!(
            "returned JSON that nests more than {MAX_DEPTH} deep. Flatten it."
        )));
    }
    Ok(())
}
