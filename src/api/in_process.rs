//! Runs an agent in this process.

use std::io;
use std::sync::Arc;

use dryworld_session::{Agent, InProcessRunner, TaskInfo, outside_async_runtime};
use dryworld_sim::{Episode, RecordedGrades, Run, WorldMutation};

use super::Error;
use super::tier::{RunRequest, Tier, scenario_text};

/// The tier of an agent that gets a [`crate::Session`].
pub(super) struct InProcess<'a>(pub(super) &'a dyn Agent);

impl InProcess<'_> {
    fn run_and_judge(
        &self,
        RunRequest { scenario, seed, faults, recorded }: RunRequest<'_>,
    ) -> io::Result<Run> {
        let mut episode = Episode::new(scenario, seed, faults);
        if scenario.spec().played_user.is_some() {
            episode.set_user_player(recorded.map_or(&[], |recorded| &recorded.user_replies), None);
        }
        if let Some(answers) = recorded.and_then(|recorded| recorded.backend.as_deref())
            && scenario.has_backend()
        {
            episode.connect_backend(Box::new(scenario.recorded_backend(answers).for_new_run()));
        }
        let task_info: Arc<dyn TaskInfo> = scenario.clone();
        let (episode, ending) = InProcessRunner::default().run(self.0, &task_info, episode)?;
        // There is no grader here, so a failure that a grader found is judged by the recorded grades.
        let grades = recorded.and_then(|recorded| recorded.failing_grades()).map(RecordedGrades);
        Ok(episode.finish_graded(&ending.answer, ending.cut_off, grades.as_ref().map(|grades| grades as _)))
    }
}

impl Tier for InProcess<'_> {
    fn execute(&self, request: RunRequest<'_>) -> Result<Run, Error> {
        outside_async_runtime(|| self.run_and_judge(request))
            .map_err(|error| Error::Machine(format!("this machine could not set up a run: {error}")))
    }

    fn call_text(&self, mutations: &[WorldMutation], method: &str, argument: &str) -> String {
        format!("{}.{method}(agent, {argument})", scenario_text(mutations))
    }
}
