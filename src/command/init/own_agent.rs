//! `dryworld init -- COMMAND`: runs the user's agent in isolation, and writes a project from what it tried to reach.

use std::ops::RangeInclusive;
use std::path::Path;
use std::{fs, io};

use dryworld_draft::{ExploredDraft, Privacy};
use dryworld_harness::{AgentUnderTest, Credentials, Exploration, Pool, PoolConfig};
use dryworld_input::InputError;
use dryworld_report::shell::own_command;
use dryworld_report::terminal::{print_text, row, table, warn};
use dryworld_sim::{Destination, Event, Faults, Run, Seed};

use super::files::{NewFiles, cannot_write, replace_file};
use super::summary::{self, NextCommands};
use super::{Args, project_file, templates};
use crate::command::agent::AgentOptions;
use crate::command::command_text::{Argument, ShellCommand};
use crate::command::model::RunPurpose;
use crate::command::options::GuardOptions;
use crate::exit::{CliError, Exit};
use crate::interrupt::install_interrupt_handler;
use crate::project::{self, Project};

pub(super) const SCENARIO_FILE: &str = "scenarios/first-task.yaml";
/// Each run but the last finds something that the one before could not reach.
const MAX_RUNS: usize = 8;
/// The ports at which a server in development, or a local model's, is likely to speak HTTP. A database's are not among
/// them, since its client may wait for a greeting that never comes.
const HTTP_PORTS: [RangeInclusive<u16>; 9] = [
    80..=80,
    443..=443,
    1234..=1234,
    3000..=3100,
    4000..=4010,
    5000..=5200,
    8000..=8999,
    9200..=9200,
    11434..=11434,
];

impl Args {
    pub(super) fn start_with_own_agent(&self) -> Result<Exit, CliError> {
        project_file::command(&self.agent)?;
        let project = Project::in_current_folder()?;
        let from_project = project.as_ref().map(|project| self.agent_in(project)).transpose()?.flatten();
        let next = self.next_commands(project.is_some(), from_project.as_ref());
        let existing = read_scenario()?;
        let known_secrets =
            Credentials::find(std::env::vars_os(), &[]).secrets().map(|(secret, _)| secret).collect();
        let privacy = Privacy { known_secrets, kept_fields: Vec::new(), keeps_personal: self.keep_personal };
        let task = self.task.as_deref().filter(|task| !task.trim().is_empty());
        let mut draft = ExploredDraft::open(SCENARIO_FILE, existing.as_deref(), task, &privacy)?;
        if !draft.is_marked_as_draft() {
            return Err(CliError::Usage(format!(
                "{SCENARIO_FILE} is already there, and is not a draft. To have `init` add to it, put `draft: true` in it. To test the agent on it as it is: {}",
                next.run
            )));
        }

        let run = explore(&self.agent_to_run(from_project), &mut draft)?;
        let refused: Vec<&Destination> = run.recording.refused().collect();
        let is_call = |event: &Event| event.tool().is_some() || matches!(event, Event::Unsimulated { .. });
        if refused.is_empty() && !run.recording.events.iter().any(is_call) {
            print_text(&summary::nothing_reached(&run, &next));
            return Ok(Exit::NotJudged);
        }
        let findings = draft.finish(&run)?;
        let mut files = NewFiles::default();
        let written = self.write_project(&mut files, existing.as_deref(), &findings.text, &refused);
        // A second `init` has no need to list all that the first one wrote.
        files.rows.retain(|row| existing.is_none() || row[0] != "kept" || row[1] == SCENARIO_FILE);
        print_text(&table("  ", &files.rows));
        written?;
        print_text(&summary::of_draft(&run, &findings, &next));
        Ok(Exit::Passed)
    }

    /// The project's agent, if it has the same command.
    fn agent_in(&self, project: &Project) -> Result<Option<AgentOptions>, CliError> {
        let Some(spec) = &project.spec.agent else { return Ok(None) };
        let mut agent = AgentOptions::default();
        agent.add_from_project(spec).map_err(|error| project.locate(error.nested_under("agent")))?;
        agent.models.upstream = agent.models.project_upstream.take();
        Ok((agent.command == self.agent.command).then_some(agent))
    }

    /// The agent on the command line, with the settings that an earlier `init` or the user has put in the project file.
    fn agent_to_run(&self, from_project: Option<AgentOptions>) -> AgentOptions {
        let mut agent = self.agent.clone();
        if let Some(from_project) = from_project {
            agent.url = agent.url.or_else(|| from_project.url.clone());
            agent = agent.or(&from_project);
        }
        agent.isolation.isolate = true;
        agent
    }

    /// The commands to suggest. `from_project` is the agent of a project file that was already there, if it is this agent.
    fn next_commands(&self, has_project: bool, from_project: Option<&AgentOptions>) -> NextCommands {
        let arguments = |task: Option<&String>| {
            let mut start = ShellCommand::default();
            if let Some(task) = task {
                start.push_flag("task", &Argument::of_text(task));
                start.push_verbatim(if self.keep_personal { "--keep-personal" } else { "" });
            }
            if let Some(upstream) = &self.agent.models.upstream {
                start.push_flag("upstream", &Argument::of_url(upstream));
            }
            self.agent.push_replay_flags(&mut start, &GuardOptions::default());
            self.agent.push_naming_args(&mut start);
            start.into_text()
        };
        let mut missing = project_file::settings(&self.agent);
        let saved = from_project.map(project_file::settings).unwrap_or_default();
        missing.retain(|line| has_project && !saved.contains(line));
        if has_project && from_project.is_none() {
            warn("note", &format!("{} names another agent, and is left as it is.", project::FILE));
        } else if !missing.is_empty() {
            let lines = missing.join(", and ");
            warn(
                "note",
                &format!(
                    "{} is left as it is. To save your flags, put this under `agent`: {lines}",
                    project::FILE
                ),
            );
        }
        let dryworld = own_command();
        let run = if has_project && (from_project.is_none() || !missing.is_empty()) {
            format!("{dryworld} run {SCENARIO_FILE} {}", arguments(None))
        } else {
            format!("{dryworld} run")
        };
        NextCommands {
            run,
            init: format!("{dryworld} init {}", arguments(None)),
            init_with_task: self.task.as_ref().map_or_else(
                || format!("{dryworld} init --task 'What the agent is asked to do' {}", arguments(None)),
                |task| format!("{dryworld} init {}", arguments(Some(task))),
            ),
        }
    }

    /// `existing` is what the scenario's file held before the agent was run.
    fn write_project(
        &self,
        files: &mut NewFiles,
        existing: Option<&str>,
        scenario: &str,
        refused: &[&Destination],
    ) -> Result<(), CliError> {
        if read_scenario()?.as_deref() != existing {
            return Err(CliError::Usage(format!(
                "{SCENARIO_FILE} was changed while the agent ran, so nothing was added to it. Run this again."
            )));
        }
        files.write_schemas()?;
        if existing.is_some_and(|existing| existing != scenario) {
            replace_file(Path::new(SCENARIO_FILE), scenario)
                .map_err(|error| cannot_write(SCENARIO_FILE, &error))?;
            files.rows.push(row(["added to", SCENARIO_FILE, "all that you wrote is still there"]));
        } else {
            files.write(
                SCENARIO_FILE,
                "a draft of the task, its world, and what should come of it",
                scenario,
            )?;
        }
        files.write(templates::WORKFLOW, "a CI job", &templates::workflow_for_own_agent())?;
        files.write(project::FILE, "how your agent is started", &project_file::text(&self.agent, refused)?)
    }
}

/// The exact text of the scenario's file, if there is one.
fn read_scenario() -> Result<Option<String>, InputError> {
    match fs::read_to_string(SCENARIO_FILE) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(InputError::for_file(
            SCENARIO_FILE,
            "`init` can add only to a file in UTF-8. Save it as that.",
        )),
        Err(error) => Err(InputError::for_file(
            SCENARIO_FILE,
            format!("cannot read it: {error}. Clear the way, and run this again."),
        )),
    }
}

/// Runs the agent with no fault until a run adds nothing to the `draft`, and returns that run.
fn explore(options: &AgentOptions, draft: &mut ExploredDraft) -> Result<Run, CliError> {
    let Some(AgentUnderTest::External(mut agent)) = options.build_agent(RunPurpose::Test, true)? else {
        unreachable!("a command is an external agent")
    };
    let exploration = Exploration::default();
    agent.isolation.exploration = Some(exploration.clone());
    let agent = AgentUnderTest::External(agent);
    warn("note", "running the agent in isolation, to see what it tries to reach");
    let (run, _) = Pool::scope(&PoolConfig::new(&agent, 1, &install_interrupt_handler()), |pool| {
        // These runs have no verdict that a late call could change.
        pool.skip_late_call_watch();
        let mut runs = 0;
        loop {
            let run = pool.runner().run(&draft.scenario()?, Seed(0), &Faults::Required(Vec::new()))?;
            runs += 1;
            if runs == MAX_RUNS {
                return Ok(run);
            }
            let mut can_go_further = draft.learn(&run, &exploration.take_requests())?;
            for destination in run.recording.refused() {
                if let Destination::Tcp { host, port } = destination
                    && HTTP_PORTS.iter().any(|ports| ports.contains(port))
                {
                    can_go_further |= exploration.serve_http_at(host, *port);
                }
            }
            // An agent that hung would keep the user waiting again.
            if !can_go_further || run.recording.cut_off.is_some() {
                return Ok(run);
            }
        }
    });
    run
}
