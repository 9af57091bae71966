//! The scenario's web pages.

use axum::extract::Request;
use axum::response::Response;

use crate::Brief;
use crate::line::Line;

pub(super) fn is_at(_brief: &dyn Brief, _host: &str, _port: u16) -> bool {
    false
}

/// Gives the request back if the scenario has nothing for it.
pub(super) async fn answer(_line: &Line, request: Request) -> Result<Response, Request> {
    Err(request)
}
