//! `dryworld serve`: opens one live world for a person or a client to explore.

use std::path::PathBuf;

use dryworld_harness::{Endpoint, serve_live};
use dryworld_report::json::{self, FORMAT_VERSION, ServeGreeting};
use dryworld_report::shell::own_command;
use dryworld_sim::{Scenario, Seed};

use super::options::{FaultOptions, GuardOptions, StoreOptions, amend_scenarios};
use crate::command::scenario_file::load_scenario;
use crate::exit::{CliError, Exit, record_exit, report_late_error};
use crate::interrupt::install_interrupt_handler;
use crate::output::{check_writable, write_output};
use dryworld_report::terminal::{badge, print_text, sanitize, warn};
use dryworld_report::{Timeline, text};
use dryworld_runner::status::SERVED_AGENT;
use dryworld_runner::store::{Store, WriteOptions};

#[derive(clap::Args)]
#[command(
    mut_arg("seed", |seed| seed.help("The seed of the faults. Seed 0 draws none [default: 0]")),
    mut_arg("inject", |inject| inject.help("This fault on the Nth call of that tool, and none drawn. Repeatable")),
    mut_arg("forms", |forms| forms.hide(true)),
)]
pub(super) struct Args {
    /// A scenario file or a built-in name
    #[arg(default_value = "pay-invoice")]
    scenario: PathBuf,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Run the agent behind the guard, with this plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    faults: FaultOptions,
    /// Write the audit trail at the end
    #[arg(long, value_name = "FILE")]
    trail: Option<PathBuf>,
    /// Print only one line of JSON, with the URLs and the task
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let mut scenario = load_scenario(&self.scenario)?;
        GuardOptions { plan: self.plan.clone(), guard: None }.apply([&mut scenario])?;
        amend_scenarios([&mut scenario], |spec| spec.at_least_once |= self.faults.at_least_once)?;
        self.faults.check(&scenario)?;
        let why = "acts on an agent's process or its model, and `serve` has neither. Use `dryworld run`.";
        let faults = self.faults.faults(|kind| !kind.needs_process() && !kind.needs_model(), |_| why)?;
        if !self.faults.forms.is_empty() {
            return Err(CliError::usage(
                "`serve` takes no --forms. Write `forms` in the scenario, or use --inject.",
            ));
        }
        if let Some(path) = &self.trail {
            check_writable(path)?;
        }
        let mut store = Store::create(&self.store.out)?;
        let seed = Seed(self.faults.seed.unwrap_or(0));
        let port = self.port.unwrap_or(0);
        let mut greeted = false;
        let mut started = Ok(());
        let served =
            serve_live(&scenario, (seed, &faults), port, &install_interrupt_handler(), |endpoint, rows| {
                if !greeted {
                    greeted = true;
                    started = store.start_command(SERVED_AGENT, "");
                    self.greet(&scenario, endpoint);
                } else if !self.json {
                    print_text(&Timeline::new(rows).all_rows(&[]));
                }
            });
        let run = served.map_err(|error| {
            CliError::Usage(format!("cannot listen on port {port}: {error}. Choose another --port."))
        })?;
        started?;
        let sweep = store.begin_sweep(&scenario, SERVED_AGENT, &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [&run])?;

        let exit = Exit::from(run.verdict);
        let show = format!("{} show {}{}", own_command(), run.head.short(), self.store.flag());
        if self.json {
            warn(run.verdict.as_str(), &show);
        } else {
            print_text(&format!("\n{}  {}\n\n", badge(run.verdict), scenario.name()));
            print_text(&text::violations(&run));
            if let Some(reason) = &run.not_judged_reason {
                print_text(&format!("  {}\n\n", sanitize(&reason.to_string())));
            }
            print_text(&format!("  Show: {}\n", sanitize(&show)));
        }
        let written = self.trail.as_deref().map_or(Ok(()), |path| write_output(path, &run.trail));
        let exit = report_late_error(exit, written);
        record_exit(&mut store, exit, &[]);
        Ok(exit)
    }

    /// Prints where the world can be reached, and its task.
    fn greet(&self, scenario: &Scenario, endpoint: &Endpoint) {
        let url = &endpoint.url();
        let mcp_url = &endpoint.mcp_url();
        let stripe_url = &endpoint.stripe_url();
        let stripe_key = &endpoint.stripe_key();
        let task = scenario.task();
        if self.json {
            let greeting =
                ServeGreeting { version: FORMAT_VERSION, url, mcp_url, stripe_url, stripe_key, task };
            return print_text(&format!("{}\n", json::compact(&greeting)));
        }
        print_text(&format!(
            "Serving {}. Its task: {}\n\n  export DRYWORLD_URL={url}\n  export DRYWORLD_MCP_URL={mcp_url}\n  \
             export DRYWORLD_STRIPE_URL={stripe_url} DRYWORLD_STRIPE_KEY={stripe_key}\n  \
             curl $DRYWORLD_URL/tools\n  curl $DRYWORLD_URL/tools/email_list -d '{{}}'\n\nCtrl-C ends the run and judges it.\n\n",
            scenario.name(),
            sanitize(task),
        ));
    }
}
