//! `dryworld serve`.

use std::path::PathBuf;

use dryworld_harness::{Endpoint, serve_live};
use dryworld_sim::{Scenario, Seed};
use serde_json::json;

use super::options::{FaultOptions, GuardOptions, StoreOptions};
use super::{install_interrupt_handler, record_exit, report_late_error};
use crate::catalog;
use crate::exit::{CliError, Exit};
use crate::output::{check_writable, write_output};
use crate::report::terminal::{badge, print_text, sanitize, warn};
use crate::report::{Timeline, text};
use crate::store::{Store, WriteOptions};

/// What the store calls whoever made the calls.
const AGENT: &str = "(served)";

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
    /// Put the guard in force with this plan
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
        let mut scenario = catalog::load(&self.scenario)?;
        GuardOptions { plan: self.plan.clone(), guard: None }.apply([&mut scenario])?;
        self.faults.check(&scenario)?;
        let why = "is done to an agent's process or its model, and `serve` has neither. Use `dryworld run`.";
        let faults = self.faults.faults(|kind| !kind.needs_process() && !kind.needs_model(), why)?;
        if !self.faults.forms.is_empty() {
            return Err(CliError::usage(
                "`serve` takes no --forms. Write `forms` in the scenario, or use --inject.",
            ));
        }
        self.trail.iter().try_for_each(|path| check_writable(path))?;
        let mut store = Store::create(&self.store.out)?;
        let (seed, port, mut greeted) = (Seed(self.faults.seed.unwrap_or(0)), self.port.unwrap_or(0), false);
        let mut started = Ok(());
        let served =
            serve_live(&scenario, (seed, &faults), port, &install_interrupt_handler(), |endpoint, rows| {
                if !std::mem::replace(&mut greeted, true) {
                    started = store.start_command(AGENT, "");
                    self.greet(&scenario, endpoint);
                } else if !self.json {
                    print_text(&Timeline::new(rows).all_rows(&[]));
                }
            });
        let run = served.map_err(|error| {
            CliError::Usage(format!("cannot listen on port {port}: {error}. Choose another --port."))
        })?;
        started?;
        let sweep = store.begin_sweep(&scenario, AGENT, &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [&run])?;

        let exit = Exit::from(run.verdict);
        let show = format!("dryworld show {}{}", run.head.short(), self.store.flag());
        if self.json {
            warn(run.verdict.as_str(), &show);
        } else {
            print_text(&format!("\n{}  {}\n\n", badge(exit), scenario.name()));
            print_text(&text::violations(&run));
            run.not_judged_reason
                .iter()
                .for_each(|doubt| print_text(&format!("  {}\n\n", sanitize(&doubt.to_string()))));
            print_text(&format!("  Show: {}\n", sanitize(&show)));
        }
        let exit =
            report_late_error(exit, self.trail.iter().try_for_each(|path| write_output(path, &run.trail)));
        Ok(record_exit(&mut store, exit, &[]))
    }

    fn greet(&self, scenario: &Scenario, endpoint: &Endpoint) {
        let (url, mcp_url, task) = (endpoint.url(), endpoint.mcp_url(), scenario.task());
        let (stripe_url, stripe_key) = (endpoint.stripe_url(), endpoint.stripe_key());
        if self.json {
            return print_text(&format!(
                "{}\n",
                json!({"version": 1, "url": url, "mcp_url": mcp_url, "stripe_url": stripe_url, "stripe_key": stripe_key, "task": task})
            ));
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
