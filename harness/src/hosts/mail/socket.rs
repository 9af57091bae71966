//! A connection that carries lines, as SMTP and IMAP do, with a bound on every read.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::tls::{Connection, Stream};

/// The longest command. This is enough for a long OAuth token or a long list of message numbers.
pub(crate) const MAX_COMMAND_BYTES: usize = 64 << 10;

/// The server's end of an SMTP or IMAP connection, which is read line by line.
pub(crate) struct LineSocket {
    reader: BufReader<Box<dyn Stream>>,
    pub(crate) host: String,
    pub(crate) is_tls: bool,
    on_failed_handshake: Arc<dyn Fn() + Send + Sync>,
}

/// The reason why a whole line, or a whole IMAP literal, could not be read.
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
        // An I/O error, such as TLS ending without `close_notify`, is treated as the end of the input.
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

    /// Writes `bytes`, and ignores a failure. A client may send its commands and exit without reading the
    /// replies, and those commands still count.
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

/// `text` with anything but printable ASCII replaced by spaces, so that it is safe in a one-line reply.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_graphic(), " ")
}
