//! Writes dryworld's `tracing` events to standard error, as `-v` and `RUST_LOG` ask.
//!
//! Only events whose target starts with `dryworld::` are ever shown. Those are written so as to hold no secret, whereas
//! libraries such as rmcp and hyper log whole messages, credentials included.

use std::env::{self, VarError};
use std::fmt::{self, Write as _};
use std::io::{self, Write as _};

use dryworld_audit::redacted;
use dryworld_report::terminal::{disable_progress_bars, sanitize, warn};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{LevelFilter, ParseError, Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

const OWN_TARGET_PREFIX: &str = "dryworld::";

/// Starts logging if `verbose` is set, or if `RUST_LOG` covers any of our targets. With `shows_warnings`, as for a server that runs
/// unattended, warnings and errors are logged in any case.
pub(crate) fn init(verbose: bool, shows_warnings: bool) {
    let mut targets = targets_from_environment();
    if shows_warnings && targets.default_level() < Some(LevelFilter::WARN) {
        targets = targets.with_default(LevelFilter::WARN);
    }
    let filter = LogFilter::new(targets, verbose);
    let level = filter.most_verbose_level();
    if level == LevelFilter::OFF {
        return;
    }
    if level >= LevelFilter::INFO {
        disable_progress_bars();
    }
    let subscriber = tracing_subscriber::registry()
        .with(filter_fn(move |metadata| filter.admits(metadata)))
        .with(LineWriter);
    // This fails only if a program that embeds the command has a subscriber of its own, which then stays.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// The targets that `RUST_LOG` names. A value that cannot be parsed only earns a warning, since it may be meant for the
/// user's agent, in another logger's syntax.
fn targets_from_environment() -> Targets {
    let problem = match env::var("RUST_LOG") {
        Ok(text) => match parse_targets(&text) {
            Ok(targets) => return targets,
            Err(error) => error.to_string(),
        },
        Err(VarError::NotPresent) => return Targets::new(),
        Err(VarError::NotUnicode(_)) => "it is not UTF-8".to_owned(),
    };
    warn("note", &format!("RUST_LOG is ignored: {problem}. Write it like info or dryworld::call=info."));
    Targets::new()
}

fn parse_targets(text: &str) -> Result<Targets, ParseError> {
    // `Targets` would read an empty directive as the level `error`.
    let directives: Vec<&str> =
        text.split(',').map(str::trim).filter(|directive| !directive.is_empty()).collect();
    if directives.is_empty() { Ok(Targets::new()) } else { directives.join(",").parse() }
}

/// The filter that decides which events are logged.
struct LogFilter {
    targets: Targets,
}

impl LogFilter {
    /// With `verbose`, every target that `targets` does not name is logged at `info` at least.
    fn new(targets: Targets, verbose: bool) -> Self {
        if verbose && targets.default_level() < Some(LevelFilter::INFO) {
            return Self { targets: targets.with_default(LevelFilter::INFO) };
        }
        Self { targets }
    }

    /// The most verbose level at which any of our targets is logged.
    fn most_verbose_level(&self) -> LevelFilter {
        let covers_ours =
            |name: &str| name.starts_with(OWN_TARGET_PREFIX) || OWN_TARGET_PREFIX.starts_with(name);
        let named = self.targets.iter().filter(|(name, _)| covers_ours(name)).map(|(_, level)| level);
        named.chain(self.targets.default_level()).max().unwrap_or(LevelFilter::OFF)
    }

    fn admits(&self, metadata: &Metadata<'_>) -> bool {
        if metadata.is_span() {
            // Spans print nothing themselves. They say which run an event belongs to, so all of ours are needed.
            return metadata.target().starts_with(OWN_TARGET_PREFIX);
        }
        self.admits_event(metadata.target(), *metadata.level())
    }

    fn admits_event(&self, target: &str, level: Level) -> bool {
        target.starts_with(OWN_TARGET_PREFIX) && self.targets.would_enable(target, &level)
    }
}

/// The fields that say which run an event belongs to. They come from the event itself or from the spans around it.
#[derive(Clone, Default)]
struct RunFields {
    scenario: Option<String>,
    seed: Option<String>,
    /// Why the run is made, like `run 7` or `shrinking`.
    label: Option<String>,
    /// The number of the worker.
    job: Option<String>,
}

impl RunFields {
    fn slot(&mut self, name: &str) -> Option<&mut Option<String>> {
        match name {
            "scenario" => Some(&mut self.scenario),
            "seed" => Some(&mut self.seed),
            "label" => Some(&mut self.label),
            "job" => Some(&mut self.job),
            _ => None,
        }
    }

    /// The start of a line, like `[pay-invoice seed 9, run 10] `. Empty outside any run.
    fn prefix(&self) -> String {
        let mut parts = Vec::new();
        match (&self.scenario, &self.seed) {
            (Some(scenario), Some(seed)) => parts.push(format!("{scenario} seed {seed}")),
            (Some(scenario), None) => parts.push(scenario.clone()),
            (None, _) => {}
        }
        // A label already tells parallel runs apart.
        match (&self.label, &self.job) {
            (Some(label), _) => parts.push(label.clone()),
            (None, Some(job)) => parts.push(format!("job {job}")),
            (None, None) => {}
        }
        if parts.is_empty() { String::new() } else { format!("[{}] ", parts.join(", ")) }
    }
}

/// A visitor that sorts the fields of an event or a span into the parts of a line.
#[derive(Default)]
struct LineParts {
    run: RunFields,
    message: String,
    /// All the other fields, each written as ` name=value`.
    other_fields: String,
}

impl Visit for LineParts {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        } else if let Some(slot) = self.run.slot(field.name()) {
            *slot = Some(format!("{value:?}").trim_matches('"').to_owned());
        } else {
            let _ = write!(self.other_fields, " {field}={value:?}");
        }
    }
}

/// The layer that writes each event to standard error as one line, like
/// `[pay-invoice seed 9, run 10] dryworld::process: agent started pid=4711`.
struct LineWriter;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LineWriter {
    /// Gives the span the run's fields: those of its parent, with its own on top.
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let inherited = span.parent().and_then(|parent| parent.extensions().get::<RunFields>().cloned());
        let mut parts = LineParts { run: inherited.unwrap_or_default(), ..LineParts::default() };
        attributes.record(&mut parts);
        span.extensions_mut().insert(parts.run);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let inherited =
            context.event_span(event).and_then(|span| span.extensions().get::<RunFields>().cloned());
        let mut parts = LineParts { run: inherited.unwrap_or_default(), ..LineParts::default() };
        event.record(&mut parts);

        let metadata = event.metadata();
        let level =
            if *metadata.level() == Level::INFO { String::new() } else { format!("{} ", metadata.level()) };
        let LineParts { run, message, other_fields } = parts;
        let line = format!("{}{level}{}: {message}{other_fields}", run.prefix(), metadata.target());
        // Each event has already left out the secrets that it knows of. Redacting again is only a safety net.
        let line = sanitize(&redacted(&line)) + "\n";
        // One write for each line keeps the lines of parallel runs whole. A closed pipe must change no verdict.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(rust_log: &str, verbose: bool) -> LogFilter {
        LogFilter::new(parse_targets(rust_log).unwrap(), verbose)
    }

    #[test]
    fn the_events_of_libraries_are_never_logged() {
        for rust_log in ["trace", "rmcp=trace,hyper=trace", "dryworld=trace"] {
            for target in ["rmcp::service", "hyper::proto", "dryworld_harness::mcp"] {
                assert!(!filter(rust_log, true).admits_event(target, Level::ERROR), "{rust_log}: {target}");
            }
        }
    }

    #[test]
    fn rust_log_narrows_or_widens_what_verbose_shows() {
        let shows =
            |rust_log, verbose, level| filter(rust_log, verbose).admits_event("dryworld::call", level);
        assert!(shows("", true, Level::INFO) && !shows("", true, Level::DEBUG));
        assert!(shows("warn,my_agent=debug", true, Level::INFO));
        assert!(shows("debug", true, Level::DEBUG));
        assert!(!shows("dryworld::call=off", true, Level::INFO));
        assert!(shows("dryworld::call=info", false, Level::INFO));
        assert!(!shows("dryworld::model=info", false, Level::INFO));
    }

    #[test]
    fn rust_log_for_another_program_starts_no_logging() {
        for rust_log in ["", ",", "my_agent=debug", "dryworld_agent=debug"] {
            assert_eq!(filter(rust_log, false).most_verbose_level(), LevelFilter::OFF, "{rust_log}");
        }
    }
}
