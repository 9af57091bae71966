//! The scripted model's embeddings: counts of words, so that an agent which compares its reasoning by them finds
//! like texts alike.

use base64::prelude::{BASE64_STANDARD, Engine};
use dryworld_audit::Hash;
use serde_json::{Value, json};

const DIMENSIONS: usize = 256;

/// The answer to a request with this `body`.
pub(super) fn embeddings(body: &Value) -> Value {
    let texts = body["input"].as_array().cloned().unwrap_or_else(|| vec![body["input"].clone()]);
    let embedded = |(index, text): (usize, &Value)| {
        let mut counts = [0_f32; DIMENSIONS];
        for word in text
            .to_string()
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            counts[usize::from_str_radix(&Hash::of(word.as_bytes()).as_str()[..2], 16).unwrap_or(0)] += 1.0;
        }
        let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt().max(1.0);
        let vector = counts.iter().map(|count| count / length);
        let embedding: Value = match body["encoding_format"] == "base64" {
            true => BASE64_STANDARD.encode(vector.flat_map(f32::to_le_bytes).collect::<Vec<_>>()).into(),
            false => vector.collect(),
        };
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let data: Value = texts.iter().enumerate().map(embedded).collect();
    json!({"object": "list", "model": body["model"], "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}})
}
