//! Gmail's API.

use axum::extract::Request;
use axum::response::Response;

use crate::line::Line;

pub(super) async fn answer(line: Line, request: Request) -> Response {
    super::not_simulated(&line, "Gmail", request).await
}
