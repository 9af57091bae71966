//! `dryworld mcp` during a recording: passes messages between its client and the recording's `/mcp`, unchanged.

use std::io;

use dryworld_gateway::{McpConnector, McpEvent, McpMessage, McpUpstream};
use rmcp::model::ErrorCode;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};

/// Relays the lines of `input` to `url`, and what comes back to standard output. It goes on after `input` has ended,
/// so that the last responses are written.
pub(crate) async fn relay_stdio(url: &str, input: impl AsyncRead + Unpin) -> io::Result<()> {
    let connector = McpConnector::new(&McpUpstream::Url(url.to_owned(), None));
    let (channel, mut events) = connector.and_then(|connector| connector.open()).map_err(io::Error::other)?;
    let send = async {
        let mut lines = BufReader::new(input).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            if let Some(message) = McpMessage::parse(&line) {
                channel.send(message).await;
            }
        }
        io::Result::Ok(())
    };
    let receive = async {
        let mut output = tokio::io::stdout();
        loop {
            let message = match events.recv().await {
                Some(McpEvent::Message(message)) => message,
                Some(McpEvent::Unanswered(id, _)) => {
                    McpMessage::error(&id, ErrorCode::INTERNAL_ERROR.0, "The recording is over.")
                }
                Some(McpEvent::Closed(_)) | None => return Ok(()),
            };
            output.write_all(format!("{message}\n").as_bytes()).await?;
            output.flush().await?;
        }
    };
    tokio::try_join!(send, receive).map(drop)
}
