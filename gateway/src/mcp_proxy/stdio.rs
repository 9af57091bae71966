//! The MCP proxy on this process's standard input and output.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::session::Session;
use super::{McpProxy, agent_message};
use crate::mcp_channel::{Line, read_line};
use crate::{AgentStream, McpMessage};

/// Serves one agent. When its input ends, the guard drains as it does on SIGTERM.
pub(super) async fn serve(proxy: &Arc<McpProxy>) -> io::Result<()> {
    let session = proxy.new_session();
    let (stream, messages) = unbounded_channel();
    proxy.listen(&session, stream.clone());
    let reading = async move {
        let read = tokio::select! {
            read = read_messages(proxy, &session, &stream) => read,
            () = proxy.guard.drained() => Ok(()),
        };
        proxy.guard.start_draining();
        proxy.guard.drained().await;
        session.link.close().await;
        read
    };
    let writing = async {
        // An agent that has gone is no error, and the calls in flight still need their rows.
        if write_messages(messages).await.is_err() {
            proxy.guard.start_draining();
        }
    };
    tokio::join!(reading, writing).0
}

async fn read_messages(
    proxy: &Arc<McpProxy>,
    session: &Arc<Session>,
    stream: &AgentStream,
) -> io::Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    while let Some(line) = read_line(&mut input).await? {
        let parsed = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => agent_message::parse(&line),
            Line::TooLong(id) => Err(agent_message::too_large(&id.unwrap_or_default())),
        };
        match parsed {
            Ok(message) => drop(proxy.receive(session, message, stream)),
            Err(refusal) => drop(stream.send(*refusal)),
        }
    }
    Ok(())
}

async fn write_messages(mut messages: UnboundedReceiver<McpMessage>) -> io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(message) = messages.recv().await {
        output.write_all(format!("{message}\n").as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}
