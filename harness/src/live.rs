//! One world that stays open for a person to explore.

use std::io;
use std::sync::Arc;

use dryworld_sim::{Episode, Faults, Run, Scenario, Seed, Then};

use crate::server::{Incoming, Server};
use crate::{Endpoint, Interrupt};

/// Serves one run on `port` until `interrupt` is cancelled or its budget is spent, and then judges it.
/// `watch` is called once the port is open, and after each call, with the rows that are new.
pub fn serve_live(
    scenario: &Arc<Scenario>,
    (seed, faults): (Seed, &Faults),
    port: u16,
    interrupt: &Interrupt,
    mut watch: impl FnMut(&Endpoint, &str),
) -> io::Result<Run> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let Server { endpoint, mut calls, .. } = Server::open(scenario, port)?;
        let mut episode = Episode::new(scenario, seed, faults);
        watch(&endpoint, episode.trail());
        while let Some(Some(Incoming { tool, arguments, reply })) =
            interrupt.run_until_cancelled(calls.recv()).await
        {
            let shown = episode.trail().len();
            let response = episode.call(&tool, arguments);
            watch(&endpoint, &episode.trail()[shown..]);
            drop(reply.send(response.reply));
            if response.then == Then::End {
                break;
            }
        }
        episode.exit(true);
        Ok(episode.finish("", None))
    })
}
