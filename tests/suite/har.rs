//! HAR files that lack a page's text, or have a page more than once.

use dryworld_input::Document;
use dryworld_sim::Scenario;
use serde_json::{Value, json};

use crate::workspace::Workspace;

const SCENARIO: &str = "version: 1\nname: s\ntask: Look.\nintents: []\nworld:\n  web:\n    har: shop.har\n";

fn har(entries: &[(&str, Value)]) -> String {
    let entry = |(path, response): &(&str, Value)| json!({"request": {"method": "GET", "url": format!("https://shop.example{path}")}, "response": response});
    json!({"log": {"entries": entries.iter().map(entry).collect::<Vec<_>>()}}).to_string()
}

#[test]
fn a_later_200_is_used_in_place_of_a_304_or_an_entry_with_no_text() {
    let page = |status: u16, text: &str| json!({"status": status, "content": {"text": text}});
    let har = har(&[
        ("/a", json!({"status": 304})),
        ("/b", page(304, "cached")),
        ("/c", json!({"status": 200, "content": {"size": 90}})),
        ("/d", page(304, "cached d")),
        ("/a", page(200, "a")),
        ("/b", page(200, "b")),
        ("/c", page(200, "c")),
        ("/c", page(200, "later")),
        ("/d", page(500, "down")),
    ]);
    let scenario = Scenario::read(&Document::parse("s.yaml", SCENARIO).unwrap(), |_| Ok(har)).unwrap();
    let pages = json!(scenario.spec())["world"]["web"]["pages"].take();
    let texts: Vec<&Value> = pages.as_array().unwrap().iter().map(|page| &page["text"]).collect();
    assert_eq!(texts, ["cached d", "a", "b", "c"]);
    assert!(scenario.warnings().is_empty());
}

#[test]
fn a_page_with_no_text_gets_a_warning_unless_it_had_none() {
    let har = har(&[
        ("/logo.png", json!({"status": 200, "content": {"size": 90, "mimeType": "image/png"}})),
        ("/empty", json!({"status": 200, "content": {"size": 0}})),
        ("/done", json!({"status": 204})),
        ("/prices", json!({"status": 200, "content": {"size": 90, "mimeType": "text/html"}})),
        ("/cached", json!({"status": 304})),
    ]);
    let here = Workspace::new();
    here.write("s.yaml", SCENARIO).write("shop.har", har);
    here.run("run s.yaml --agent careful --seed 0")
        .says("warning: s.yaml:7: shop.har has no text for https://shop.example/prices and 1 more");
}
