//! The command line: one module for each command.

mod agent;
mod backend;
mod check;
mod command_text;
mod compare;
mod completions;
mod draft;
mod draft_file;
mod fuzz;
mod guard;
mod help;
mod init;
mod isolation;
mod judging;
mod list;
mod marks;
mod merge;
mod model;
mod options;
mod progress;
mod prune;
mod record;
#[cfg(test)]
mod reference;
mod replay;
mod report;
mod run;
mod run_options;
mod scenario_file;
mod schema;
mod serve;
mod server_headers;
mod show;
mod store_size;
mod typed_line;
mod verify;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};
use dryworld_checklists::evidence::keys;
use dryworld_harness::HarnessError;
use dryworld_input::read_text;
use dryworld_report::terminal::{print_text, warn};

use crate::exit::{CliError, Exit};
use crate::logging;

/// Deterministic simulation testing for AI agents.
#[derive(Parser)]
#[command(name = "dryworld", version)]
struct Cli {
    /// Say on standard error what is happening: each call, fault, model request and process event
    #[arg(short, long, global = true, help_heading = "Logging")]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a project in this folder, for your own agent or an example
    #[command(mut_args(options::hide_args(init::UNUSED_FLAGS)))]
    Init(init::Args),
    /// Run an agent under seeded faults, and judge what it did
    Run(run::Args),
    /// Search for failures, in as few runs as possible
    Fuzz(fuzz::Args),
    /// Compare releases or models on the same seeds, and fail any that is worse than a baseline
    Compare(compare::Args),
    /// Merge the stores of several shards, and judge all their runs
    Merge(merge::Args),
    /// Repeat saved failures or stored runs, from their recording or with an agent
    Replay(replay::Args),
    /// Show one stored run as a timeline
    Show(show::Args),
    /// Write the stored runs and the checklists' evidence as one web page
    Report(report::Args),
    /// Check an audit trail, an evidence folder or a pilot record
    #[command(mut_args(options::hide_args(agent::RUNTIME_FLAGS)))]
    Verify(verify::Args),
    /// Run a checklist, and write its evidence
    Check(check::Args),
    /// Say which agents have a pilot record of the Assay Standard now
    Marks(marks::Args),
    /// Remove evidence that is older than six months, or clear old runs that passed
    Prune(prune::Args),
    /// Enforce a plan in front of a real MCP server and real models, or give that guard an order
    Guard(guard::Args),
    /// Record your agent's calls to your MCP server, and draft a scenario from them
    #[command(mut_args(options::hide_args(model::SCENARIO_FLAGS)))]
    Record(record::Args),
    /// Write a scenario from an OpenAPI file, or from a trace of an incident
    Draft(draft::Args),
    /// Make a key pair, to sign evidence and orders to a guard
    Keygen {
        /// Where the secret key goes. The public one goes to FILE.pub
        file: PathBuf,
    },
    /// List stored runs, and the built-in scenarios, agents, faults, invariants and tools
    List(list::Args),
    /// Open one live world, to explore with curl or an MCP client
    Serve(serve::Args),
    /// Serve a run's tools over MCP on standard input and output
    Mcp {
        /// The run's URL [default: $DRYWORLD_URL]
        url: Option<String>,
    },
    /// Print the JSON Schema of a kind of file, for editors
    Schema(schema::Args),
    /// Print a script that makes a shell complete dryworld's commands and flags
    Completions(completions::Args),
    /// The program behind `--agent llm`. Not for users.
    #[command(hide = true)]
    Llm { model: String, system: Option<PathBuf> },
}

/// Runs the `dryworld` command with this process's arguments.
pub fn command_line() -> ExitCode {
    let cli = Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    logging::init(cli.verbose, matches!(cli.command, Command::Guard(_)));
    let outcome = match cli.command {
        Command::Init(args) => args.execute(),
        Command::Run(args) => args.execute(),
        Command::Fuzz(args) => args.execute(),
        Command::Compare(args) => args.execute(),
        Command::Merge(args) => args.execute(),
        Command::Replay(args) => args.execute(),
        Command::Show(args) => args.execute(),
        Command::Report(args) => args.execute(),
        Command::Verify(args) => args.execute(),
        Command::Check(args) => args.execute(),
        Command::Marks(args) => args.execute(),
        Command::Prune(args) => args.execute(),
        Command::Guard(args) => args.execute(),
        Command::Keygen { file } => keygen(&file),
        Command::List(args) => args.execute(),
        Command::Serve(args) => args.execute(),
        Command::Record(args) => args.execute(),
        Command::Draft(args) => args.execute(),
        Command::Schema(args) => args.execute(),
        Command::Completions(args) => args.execute(),
        Command::Mcp { url } => mcp(url),
        Command::Llm { model, system } => llm(&model, system.as_deref()),
    };
    match outcome {
        Ok(exit) => exit.into(),
        Err(error) => {
            warn("error", &error.to_string());
            if matches!(error, CliError::Harness(HarnessError::NoNamespaces(_))) {
                eprint!("{}", isolation::ISOLATION_HELP);
            }
            error.exit().into()
        }
    }
}

fn keygen(file: &Path) -> Result<Exit, CliError> {
    let public_key = keys::generate(file)?;
    print_text(&format!("{public_key}\n"));
    Ok(Exit::Passed)
}

fn llm(model: &str, system: Option<&Path>) -> Result<Exit, CliError> {
    let system = system.map(|path| read_text(path, agent::MAX_SYSTEM_PROMPT_BYTES)).transpose()?;
    let answer = dryworld_agents::llm::run_turn(model, system.as_deref())
        .map_err(|error| CliError::NotJudged(error.to_string()))?;
    print_text(&answer);
    Ok(Exit::Passed)
}

fn mcp(url: Option<String>) -> Result<Exit, CliError> {
    let url = url.or_else(|| {
        ["DRYWORLD_URL", "DRYWORLD_MCP_URL"].into_iter().find_map(|name| std::env::var(name).ok())
    });
    let url = url.ok_or_else(|| CliError::usage("there is no run to serve. Pass the value of DRYWORLD_URL as an argument, since MCP clients often drop variables."))?;
    dryworld_harness::serve_stdio(&url)
        .map(|()| Exit::Passed)
        .map_err(|error| CliError::usage(error.to_string()))
}
