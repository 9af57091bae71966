//! A connection that carries lines, as SMTP and IMAP do, with a bound on every read.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::tls::{Connection, Stream};

/// It has room for a long OAuth token or list of message numbers.
pub(crate) const MAX_COMMAND_BYTES: usize = 64 << 10;

/// The server's end of a mail connection.
pub(crate) struct LineSocket {
    reader: BufReader<Box<dyn Stream>>,
    pub(crate) host: String,
    pub(crate) is_tls: bool,
    on_failed_handshake: Arc<dyn Fn() + Send + Sync>,
}

/// Why no whole line or literal came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadError {
    /// The connection closed before its first byte.
    Closed,
    /// The connection closed in the middle of it.
    Unfinished,
    TooLong,
}

impl LineSocket {
    pub(crate) fn new(connection: Connection) -> Self {
        let Connection { stream, host, is_tls, on_failed_handshake } = connection;
        Self { reader: BufReader::new(stream), host, is_tls, on_failed_handshake }
    }

    /// Reads one line of at most `limit` bytes, with its line break.
    pub(crate) async fn read_line(&mut self, limit: usize) -> Result<Vec<u8>, ReadError> {
        let mut line = Vec::new();
        // An error, such as TLS that ends with no goodbye, is the end of the input like any other.
        let _ = (&mut self.reader).take(limit as u64).read_until(b'\n', &mut line).await;
        match line.last() {
            Some(b'\n') => Ok(line),
            _ if line.len() == limit => Err(ReadError::TooLong),
            Some(_) => Err(ReadError::Unfinished),
            None => Err(ReadError::Closed),
        }
    }

    pub(crate) async fn read_exactly(&mut self, length: usize) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; length];
        self.reader.read_exact(&mut bytes).await.map_err(|_| ReadError::Unfinished)?;
        Ok(bytes)
    }

    /// A failed write is ignored. A client may send its commands and exit without listening, and they still count.
    pub(crate) async fn write(&mut self, bytes: &[u8]) {
        let _ = self.reader.write_all(bytes).await;
        let _ = self.reader.flush().await;
    }

    pub(crate) async fn write_line(&mut self, text: &str) {
        self.write(format!("{text}\r\n").as_bytes()).await;
    }

    /// Makes the handshake that follows `STARTTLS`. Plain text that came after that command is discarded.
    pub(crate) async fn start_tls(self) -> Option<Self> {
        let Self { reader, host, is_tls, on_failed_handshake } = self;
        let plain = Connection { stream: reader.into_inner(), host, is_tls, on_failed_handshake };
        plain.start_tls().await.ok().map(Self::new)
    }

    pub(crate) async fn close(mut self) {
        let _ = self.reader.shutdown().await;
    }
}

/// `text` as it can stand in a reply of one line.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_graphic(), " ")
}
