//! SMTP at any host.

use crate::line::Line;
use crate::tls::Connection;

/// Serves one connection to its end.
pub(crate) async fn serve(line: Line, _connection: Connection) {
    line.unsimulated("SMTP").await;
}
