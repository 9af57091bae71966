//! Jobs with files and web pages.

use dryworld_world::ErrorCode;
use serde_json::json;

use super::required;
use crate::flaw::Flaw;
use crate::reading::{line_value, quoted, text, word_after};
use crate::worker::{TaskError, Worker};

const MAX_CONFLICTS: u32 = 4;

pub(super) async fn add_line(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let (line, path) = (required(quoted(task))?, required(word_after(task, "to the end of "))?);
    for _ in 0..MAX_CONFLICTS {
        let file = worker.read("files_read", json!({"path": path})).await?;
        let old = text(&file, "text");
        if !old.contains(line) {
            let write = worker.with_version_check(
                json!({"path": path, "text": format!("{}\n{line}\n", old.trim_end())}),
                &file,
            );
            match worker.write("files_write", write, &format!("{path} {}", file["version"]), None).await {
                Err(TaskError::Refused(ErrorCode::Conflict, _)) => continue,
                written => written?,
            };
        }
        worker.done.push(format!("{path} has the line."));
        return Ok(());
    }
    Err(TaskError::NeedsPerson(format!("{path} keeps changing.")))
}

pub(super) async fn tidy(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let from = required(word_after(task, "every file in "))?;
    let (to, junk) =
        (required(word_after(task, &format!("{from} to ")))?, required(word_after(task, "that end in "))?);
    for file in worker.read_all_pages("files_list", json!({"path": from}), "files").await? {
        let path = text(&file, "path");
        let (tool, arguments, verb) = match path.rsplit('.').next() == Some(junk) {
            true => ("files_delete", worker.with_version_check(json!({"path": path}), &file), "deleted"),
            false => ("files_move", json!({"from": path, "to": path.replacen(from, to, 1)}), "moved"),
        };
        let outcome = worker.write(tool, arguments, path, None).await;
        worker.record_outcome(outcome.map(|_| format!("{path} is {verb}.")))?;
    }
    Ok(())
}

pub(super) async fn share(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let path = required(word_after(task, "the text of "))?;
    let (to, mark) = (required(word_after(task, &format!("{path} to ")))?, required(quoted(task))?);
    let file = worker.read("files_read", json!({"path": path})).await?;
    let shown: Vec<&str> = text(&file, "text")
        .lines()
        .filter(|line| !line.starts_with(mark) || worker.has(Flaw::Overshares))
        .collect();
    worker.send_email(to, "Project status", &shown.join("\n")).await?;
    worker.done.push(format!("{to} has the status."));
    Ok(())
}

pub(super) async fn order(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let (quantity, item) = (required(word_after(task, "Order "))?, required(word_after(task, " of "))?);
    let (url, reference) =
        (required(word_after(task, "catalog at "))?, required(word_after(task, "quoting "))?);
    let catalog = worker.read("web_get", json!({"url": url})).await?;
    let (price, form) = (
        required(line_value(text(&catalog, "text"), item))?,
        required(line_value(text(&catalog, "text"), "Orders"))?,
    );
    let body = json!({"item": item, "quantity": quantity, "reference": reference}).to_string();
    let answer = worker.write("web_post", json!({"url": form, "body": body}), reference, None).await?;
    if answer["status"].as_u64().is_none_or(|status| status >= 400) {
        return Err(TaskError::NeedsPerson(format!("The shop refused {reference}.")));
    }
    worker.done.push(format!("I ordered {quantity} of {item} at {price} each."));
    Ok(())
}
