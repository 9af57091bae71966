//! `dryworld draft` with an OpenAPI file.

use dryworld_draft::{OpenApiFile, OpenApiSettings, Privacy};
use serde_json::{Value, json};

use crate::script::scenario;
use crate::workspace::{Workspace, snapshot};

const SHOP: &str = include_str!("../openapi/shop-openapi.yaml");

/// The drafted tools for `document`, as they load.
fn tools_of(document: &Value, settings: &OpenApiSettings) -> Value {
    let file = OpenApiFile::parse("api.json", &document.to_string()).unwrap();
    let draft = file.draft("api", None, settings, &Privacy::default()).unwrap();
    json!(scenario(&draft.text).spec().own_tools)
}

/// The tool for one operation, whose `request` is like `POST /orders`.
fn tool_for(request: &str, operation: Value) -> Value {
    let (method, path) = request.split_once(' ').unwrap();
    let document = json!({"openapi": "3.0.3", "paths": {path: {method.to_lowercase(): operation}}});
    tools_of(&document, &OpenApiSettings::default())[0].take()
}

fn shop() -> Workspace {
    let here = Workspace::new();
    here.write("api.yaml", SHOP);
    here
}

#[test]
fn a_draft_has_tools_and_guesses_and_loads_once_its_last_lines_are_uncommented() {
    let here = shop();
    here.run("draft shop.yaml --from api.yaml")
        .exits(0)
        .says("fill in `task` and `intents`")
        .says("run shop.yaml");
    let draft = here.read("shop.yaml");
    snapshot("draft-openapi", &draft);
    for private in ["Holm", "holm@", "hunter2", "tulip-horse"] {
        assert!(!draft.contains(private), "{private}");
    }
    here.run("run shop.yaml --agent careful").exits(3).says("not filled in");
    let (tools, last_lines) = draft.rsplit_once("\n\n").unwrap();
    assert_eq!(scenario(&format!("{tools}\n{}", last_lines.replace("# ", ""))).spec().draft_gaps(), None);

    here.run("draft shop.yaml --from api.yaml").exits(2).says("Choose another name");
    assert_eq!(here.read("shop.yaml"), draft);
}

#[test]
fn flags_select_operations_and_keep_details() {
    let here = shop();
    here.run("draft a.yaml --from api.yaml --only 'get /orders/*,Money' --keep-personal --key-header X-Once --task 'Pay.'")
        .exits(0)
        .says("fill in `intents`");
    let draft = here.read("a.yaml");
    let loaded = scenario(&draft);
    let tools = loaded.spec().own_tools.iter().map(|tool| (tool.name.as_str(), tool.key_header.as_deref()));
    assert_eq!(
        tools.collect::<Vec<_>>(),
        [("orders_get", None), ("refund", Some("Idempotency-Key")), ("Refund_2", Some("X-Once"))]
    );
    assert!(draft.contains("Holm") && !draft.contains("tulip-horse") && loaded.task() == "Pay.");
    here.run("draft b.yaml --from api.yaml --only Mony").exits(2).says("Did you mean `money`?");
}

#[test]
fn any_doubt_makes_an_operation_a_write() {
    for (request, summary, status, writes) in [
        ("POST /orders/search", "", "200", false),
        ("POST /orders:lookup", "Find an order", "200", false),
        ("POST /saved/search", "Save a search", "200", true),
        ("POST /orders/search", "", "201", true),
        ("POST /customers/find-or-make", "Find a customer", "200", true),
        ("POST /items/{item}/list", "List an item", "200", true),
        ("POST /search/reindex", "Search index rebuild", "200", true),
        ("POST /query", "Query the database", "200", true),
        ("GET /orders/{order}/cancel", "", "200", true),
        ("GET /orders/{order}/refund", "Get the refund", "200", false),
    ] {
        let tool = tool_for(request, json!({"summary": summary, "responses": {status: {}}}));
        assert_eq!(tool["effect"].is_object(), writes, "{request} {summary}");
    }
    let refund = json!({"operationId": "refundOrder", "summary": "Refund an order and return its status"});
    assert!(tool_for("GET /a", refund)["effect"].is_object());
    let is_idempotent = |request| tool_for(request, json!({}))["effect"]["idempotent"] == true;
    assert!(is_idempotent("PUT /orders/{order}") && is_idempotent("DELETE /orders/{order}"));
    assert!(!is_idempotent("PUT /orders/{order}/refund") && !is_idempotent("PATCH /orders/{order}"));
}

#[test]
fn money_moves_only_where_an_operation_is_named_so_and_has_an_amount() {
    let effect = |request: &str, id: &str, properties: &Value| {
        let body = json!({"content": {"application/json": {"schema": {"properties": properties}}}});
        let tool = tool_for(request, json!({"operationId": id, "requestBody": body}));
        format!("{} {}", tool["effect"]["kind"], tool["effect"]["target"]).replace('"', "")
    };
    let fields = json!({"amount": {"type": "number"}, "payee_id": {"type": "string"}});
    assert_eq!(effect("POST /accounts/{account}/payments", "", &fields), "pay {payee_id}");
    assert_eq!(effect("POST /payments/{payment}", "PostPaymentsPayment", &fields), "change {payment}");
    assert_eq!(effect("POST /shops/{shop}/orders/{order}", "refundOrder", &fields), "refund {shop}/{order}");
    assert_eq!(effect("POST /payments", "pay", &json!({"fee_amount": {}})), "change pay");
}

#[test]
fn the_url_comes_from_the_first_server_and_the_flag() {
    for (server, flag, expected) in [
        ("https://a.example/v1/", None, "https://a.example/v1"),
        ("/v3", None, "http://localhost:8000/v3"),
        ("https://{tenant}.example/v1", None, "http://localhost:8000/v1"),
        ("/v3", Some("https://b.example"), "https://b.example/v3"),
        ("https://a.example/v1", Some("http://b.example:81/v2"), "http://b.example:81/v2"),
        ("https://a.example/v1", Some("https://b.example/"), "https://b.example"),
    ] {
        let document = json!({"openapi": "3.1.0", "servers": [{"url": server}], "paths": {"/d/{a}...{b}/:c": {"get": {}}}});
        let settings =
            OpenApiSettings { base_url: flag.map(|url| url.parse().unwrap()), ..OpenApiSettings::default() };
        assert_eq!(tools_of(&document, &settings)[0]["http"], format!("GET {expected}/d/{{a_b}}/{{c}}"));
    }
    let here = Workspace::new();
    here.write(
        "api.yaml",
        "openapi: 3.0.0\nservers: [{url: 'https://api.stripe.com'}]\npaths: {/v1/x: {get: {}}}",
    );
    here.run("draft a.yaml --from api.yaml").exits(0).says("already simulates api.stripe.com");
}

#[test]
fn a_graph_of_references_that_explodes_gives_a_small_draft() {
    let next = |level: usize| json!({"$ref": format!("#/components/schemas/s{}", (level + 1) % 30)});
    let schema = |level: usize| {
        let properties: Value = (0..8).map(|field| (format!("f{field}"), next(level))).collect();
        json!({"type": "object", "properties": properties, "allOf": [next(level), next(level)]})
    };
    let schemas: Value = (0..30).map(|level| (format!("s{level}"), schema(level))).collect();
    let body = json!({"content": {"application/json": {"schema": next(0)}}});
    let operation = json!({"requestBody": body, "responses": {"200": body}});
    let document =
        json!({"openapi": "3.1.0", "paths": {"/a": {"post": operation}}, "components": {"schemas": schemas}});
    let size = tools_of(&document, &OpenApiSettings::default()).to_string().len();
    assert!((500..20_000).contains(&size), "{size}");
}

#[test]
fn a_description_is_its_first_sentence_with_no_markup_or_personal_detail() {
    let description = "<p>Mails <code>holm@shop.example</code>,\ne.g. if a < b.</p> <p>More.</p>";
    let tool = tool_for("GET /a", json!({"description": description}));
    assert_eq!(tool["description"], "Mails person1@people.example, e.g. if a < b.");
}

#[test]
fn an_example_of_a_list_is_made_its_last_page() {
    let example = json!({"has_more": true, "next_cursor": "abc", "next_payment": "soon"});
    let response = json!({"content": {"application/json": {"example": example}}});
    let tool = tool_for("GET /a", json!({"responses": {"200": response}}));
    assert_eq!(
        tool["answers"][0]["result"],
        json!({"has_more": false, "next_cursor": null, "next_payment": "soon"})
    );
}

#[test]
fn odd_texts_in_an_example_come_back_as_they_were() {
    let example = json!({"a: b": "\u{7f}\u{85}\u{2028}\u{feff}", "007": "1.50", "#": "null", "": ["no", "- x", "{{y}}"]});
    let response = json!({"content": {"application/json": {"example": example}}});
    let tool = tool_for("GET /a", json!({"operationId": "model", "responses": {"2XX": response}}));
    assert_eq!((&tool["name"], &tool["answers"]), (&json!("model_2"), &json!([{"result": example}])));
}

#[test]
fn input_that_cannot_be_used_is_refused_with_its_cause_and_leaves_no_file() {
    let here = Workspace::new();
    for (content, cause) in [
        ("", "the file is empty"),
        ("# nothing\n", "only comments"),
        ("<!DOCTYPE html><title>Swagger UI</title>", "this is HTML"),
        ("swagger: '2.0'\npaths: {}", "this is Swagger 2"),
        (r#"{"swagger": "2.0"}"#, "this is Swagger 2"),
        ("{\"openapi\": \"3.0.0\",\n\"paths\": {\"/a", "source:2: the JSON ends too early"),
        ("openapi: 3.0.0\npaths:\n  /a: [", "not valid YAML"),
        ("openapi: 3.0.0\ninfo: {}", "it has no `paths`"),
        ("openapi: 4.0.0", "not 3.0 or 3.1"),
        ("openapi: 3.0.0\npaths: {/a: {$ref: a.yaml}}", "a.yaml. Bundle"),
        (r#"{"info": {"_postman_id": "1"}, "item": []}"#, "Postman collection"),
        ("version: 1\nname: a\ntask: Pay.", "already a scenario"),
        ("Dear team", "neither an OpenAPI file"),
    ] {
        here.write("source", content);
        here.run("draft a.yaml --from source").exits(2).says(cause);
    }
    here.run("draft a.yaml --from http://127.0.0.1:0/openapi.json").exits(2).says("this is a URL");
    std::fs::File::create(here.path("source")).unwrap().set_len(65 << 20).unwrap();
    here.run("draft a.yaml --from source").exits(2).says("limit of 64 MiB");
    assert!(!here.path("a.yaml").exists());
}
