//! Any text can be parsed as a response of each model API, streamed or not, and its tokens can be added up,
//! without a panic.

#![no_main]

use std::hint::black_box;
use std::sync::LazyLock;

use axum::extract::Request;
use dryworld_gateway::{ModelRequest, ParsedResponse};
use futures_util::FutureExt;

static REQUESTS: LazyLock<[ModelRequest; 4]> = LazyLock::new(|| {
    let gemini = "gemini/v1beta/models/m:streamGenerateContent";
    ["openai/v1/chat/completions", "openai/v1/responses", "anthropic/v1/messages", gemini].map(|path| {
        let request = Request::post("/").body(r#"{"model": "m"}"#.into()).expect("it is a request");
        ModelRequest::read(path, request).now_or_never().expect("its body is there").expect("it is known")
    })
});

libfuzzer_sys::fuzz_target!(|body: &str| {
    for request in REQUESTS.iter() {
        for stream in [false, true] {
            let reading = ParsedResponse::parse(request, stream, body);
            black_box(reading.tokens.total());
        }
    }
});
