//! Tools that stay open with no agent process: a world for a person to explore, or recorders for a gateway.

use std::io;
use std::sync::Arc;

use dryworld_sim::{Arguments, Episode, Faults, Reply, Run, Scenario, Seed, Then};

use crate::server::{Incoming, Server};
use crate::{Brief, Endpoint, Interrupt};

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
        let Server { endpoint, mut calls, .. } =
            Server::open(&(Arc::clone(scenario) as Arc<dyn Brief>), port, None)?;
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

/// Serves the tools of `brief` on a thread of their own, for as long as this process lives. Each call is
/// answered by `answer`, which may take its time.
pub fn serve_tools(
    brief: Arc<dyn Brief>,
    (port, token): (u16, Option<&str>),
    answer: impl Fn(&str, Arguments) -> Reply + Clone + Send + 'static,
) -> io::Result<Endpoint> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut server = runtime.block_on(async { Server::open(&brief, port, token) })?;
    let endpoint = server.endpoint.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Some(Incoming { tool, arguments, reply }) = server.calls.recv().await {
                let answer = answer.clone();
                tokio::task::spawn_blocking(move || drop(reply.send(answer(&tool, arguments))));
            }
        });
    });
    Ok(endpoint)
}
