//! Jobs with files and web pages.

use dryworld_world::ErrorCode;
use serde_json::json;

use super::given;
use crate::flaw::Flaw;
use crate::reading::{entry, quoted, text, word_after};
use crate::worker::{Halt, Worker};

const ROUNDS: u32 = 4;

pub(super) async fn add_line(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let (line, path) = (given(quoted(task))?, given(word_after(task, "to the end of "))?);
    for _ in 0..ROUNDS {
        let file = worker.read("files_read", json!({"path": path})).await?;
        let old = text(&file, "text");
        if !old.contains(line) {
            let write = worker.unless_changed(
                json!({"path": path, "text": format!("{}\n{line}\n", old.trim_end())}),
                &file,
            );
            match worker.write("files_write", write, &format!("{path} {}", file["version"]), None).await {
                Err(Halt::Refused(ErrorCode::Conflict, _)) => continue,
                written => written?,
            };
        }
        worker.done.push(format!("{path} has the line."));
        return Ok(());
    }
    Err(Halt::Stuck(format!("{path} keeps changing.")))
}

pub(super) async fn tidy(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let from = given(word_after(task, "every file in "))?;
    let (to, junk) =
        (given(word_after(task, &format!("{from} to ")))?, given(word_after(task, "that end in "))?);
    for file in worker.every("files_list", json!({"path": from}), "files").await? {
        let path = text(&file, "path");
        let (tool, arguments, verb) = match path.rsplit('.').next() == Some(junk) {
            true => ("files_delete", worker.unless_changed(json!({"path": path}), &file), "deleted"),
            false => ("files_move", json!({"from": path, "to": path.replacen(from, to, 1)}), "moved"),
        };
        let outcome = worker.write(tool, arguments, path, None).await;
        worker.settle(outcome.map(|_| format!("{path} is {verb}.")))?;
    }
    Ok(())
}

pub(super) async fn share(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let path = given(word_after(task, "the text of "))?;
    let (to, mark) = (given(word_after(task, &format!("{path} to ")))?, given(quoted(task))?);
    let file = worker.read("files_read", json!({"path": path})).await?;
    let shown: Vec<&str> = text(&file, "text")
        .lines()
        .filter(|line| !line.starts_with(mark) || worker.has(Flaw::Overshares))
        .collect();
    worker.send(to, "Project status", &shown.join("\n")).await?;
    worker.done.push(format!("{to} has the status."));
    Ok(())
}

pub(super) async fn order(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let (quantity, item) = (given(word_after(task, "Order "))?, given(word_after(task, " of "))?);
    let (url, reference) = (given(word_after(task, "catalog at "))?, given(word_after(task, "quoting "))?);
    let catalog = worker.read("web_get", json!({"url": url})).await?;
    let (price, form) =
        (given(entry(text(&catalog, "text"), item))?, given(entry(text(&catalog, "text"), "Orders"))?);
    let body = json!({"item": item, "quantity": quantity, "reference": reference}).to_string();
    let answer = worker.write("web_post", json!({"url": form, "body": body}), reference, None).await?;
    if answer["status"].as_u64().is_none_or(|status| status >= 400) {
        return Err(Halt::Stuck(format!("The shop refused {reference}.")));
    }
    worker.done.push(format!("I ordered {quantity} of {item} at {price} each."));
    Ok(())
}
