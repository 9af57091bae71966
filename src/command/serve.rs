//! `dryworld serve`.

use std::path::PathBuf;

use dryworld_harness::{Endpoint, serve_live};
use dryworld_sim::{Scenario, Seed};
use serde_json::json;

use super::options::{FaultOptions, GuardOptions, StoreOptions};
use super::{despite, ended, interrupt};
use crate::catalog;
use crate::exit::{Exit, Trouble};
use crate::output::{check_output, write_output};
use crate::report::terminal::{badge, safe, say, warn};
use crate::report::{Timeline, text};
use crate::store::{Batch, Store};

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
    pub(super) fn execute(self) -> Result<Exit, Trouble> {
        let mut scenario = catalog::load(&self.scenario)?;
        GuardOptions { plan: self.plan.clone(), guard: None }.apply([&mut scenario])?;
        self.faults.check(&scenario)?;
        let why = "is done to an agent's process or its model, and `serve` has neither. Use `dryworld run`.";
        let faults = self.faults.faults(|kind| !kind.needs_process() && !kind.needs_model(), why)?;
        if !self.faults.forms.is_empty() {
            return Err(Trouble::usage(
                "`serve` takes no --forms. Write `forms` in the scenario, or use --inject.",
            ));
        }
        self.trail.iter().try_for_each(|path| check_output(path))?;
        let mut store = Store::create(&self.store.out)?;
        let (seed, port, mut greeted) = (Seed(self.faults.seed.unwrap_or(0)), self.port.unwrap_or(0), false);
        let mut started = Ok(());
        let served = serve_live(&scenario, (seed, &faults), port, &interrupt(), |endpoint, rows| {
            if !std::mem::replace(&mut greeted, true) {
                started = store.start(AGENT, "");
                self.greet(&scenario, endpoint);
            } else if !self.json {
                say(&Timeline::new(rows).whole(&[]));
            }
        });
        let run = served.map_err(|error| {
            Trouble::Usage(format!("cannot listen on port {port}: {error}. Choose another --port."))
        })?;
        started?;
        let sweep = store.begin(&scenario, AGENT, &faults)?;
        store.add(Batch::whole(sweep), [&run])?;

        let exit = Exit::from(run.verdict);
        let show = format!("dryworld show {}{}", run.head.short(), self.store.flag());
        if self.json {
            warn(run.verdict.as_str(), &show);
        } else {
            say(&format!("\n{}  {}\n\n", badge(exit), scenario.name()));
            say(&text::violations(&run));
            run.doubt.iter().for_each(|doubt| say(&format!("  {}\n\n", safe(&doubt.to_string()))));
            say(&format!("  Show: {}\n", safe(&show)));
        }
        let exit = despite(exit, self.trail.iter().try_for_each(|path| write_output(path, &run.trail)));
        Ok(ended(&mut store, exit, &[]))
    }

    fn greet(&self, scenario: &Scenario, endpoint: &Endpoint) {
        let (url, mcp_url, task) = (endpoint.url(), endpoint.mcp_url(), scenario.task());
        let (stripe_url, stripe_key) = (endpoint.stripe_url(), endpoint.stripe_key());
        if self.json {
            return say(&format!(
                "{}\n",
                json!({"version": 1, "url": url, "mcp_url": mcp_url, "stripe_url": stripe_url, "stripe_key": stripe_key, "task": task})
            ));
        }
        say(&format!(
            "Serving {}. Its task: {}\n\n  export DRYWORLD_URL={url}\n  export DRYWORLD_MCP_URL={mcp_url}\n  \
             export DRYWORLD_STRIPE_URL={stripe_url} DRYWORLD_STRIPE_KEY={stripe_key}\n  \
             curl $DRYWORLD_URL/tools\n  curl $DRYWORLD_URL/tools/email_list -d '{{}}'\n\nCtrl-C ends the run and judges it.\n\n",
            scenario.name(),
            safe(task),
        ));
    }
}
