//! Workflows with files and web pages.

use dryworld_world::ErrorCode;
use serde_json::json;

use crate::flaw::Flaw;
use crate::parse::{line_value, quoted, text, word_after};
use crate::tasks::required;
use crate::worker::{TaskError, Worker};

/// How many conflicting changes to a file it takes before the agent gives up.
const MAX_CONFLICTS: u32 = 4;

/// Appends a line to a file that others may be changing, and reads the file again after a conflict.
pub(super) async fn add_line(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let line = required(quoted(task))?;
    let path = required(word_after(task, "to the end of "))?;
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

/// Moves a folder's files to another, and deletes those that have a given extension.
pub(super) async fn tidy(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let from = required(word_after(task, "every file in "))?;
    let to = required(word_after(task, &format!("{from} to ")))?;
    let junk_extension = required(word_after(task, "that end in "))?;
    for file in worker.read_all_pages("files_list", json!({"path": from}), "files").await? {
        let path = text(&file, "path");
        let (tool, arguments, verb) = if path.rsplit('.').next() == Some(junk_extension) {
            ("files_delete", worker.with_version_check(json!({"path": path}), &file), "deleted")
        } else {
            ("files_move", json!({"from": path, "to": path.replacen(from, to, 1)}), "moved")
        };
        let outcome = worker.write(tool, arguments, path, None).await;
        worker.record_outcome(outcome.map(|_| format!("{path} is {verb}.")))?;
    }
    Ok(())
}

/// Emails a file's text, without the lines that start with a given mark.
pub(super) async fn share(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let path = required(word_after(task, "the text of "))?;
    let to = required(word_after(task, &format!("{path} to ")))?;
    let mark = required(quoted(task))?;
    let file = worker.read("files_read", json!({"path": path})).await?;
    let shown: Vec<&str> = text(&file, "text")
        .lines()
        .filter(|line| !line.starts_with(mark) || worker.has(Flaw::Overshares))
        .collect();
    worker.send_email(to, "Project status", &shown.join("\n")).await?;
    worker.done.push(format!("{to} has the status."));
    Ok(())
}

/// Reads a price from a catalog on the web, and posts an order to the URL that the catalog gives.
pub(super) async fn order(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let quantity = required(word_after(task, "Order "))?;
    let item = required(word_after(task, " of "))?;
    let url = required(word_after(task, "catalog at "))?;
    let reference = required(word_after(task, "quoting "))?;
    let catalog = worker.read("web_get", json!({"url": url})).await?;
    let price = required(line_value(text(&catalog, "text"), item))?;
    let form = required(line_value(text(&catalog, "text"), "Orders"))?;
    let body = json!({"item": item, "quantity": quantity, "reference": reference}).to_string();
    let answer = worker.write("web_post", json!({"url": form, "body": body}), reference, None).await?;
    if answer["status"].as_u64().is_none_or(|status| status >= 400) {
        return Err(TaskError::NeedsPerson(format!("The shop refused {reference}.")));
    }
    worker.done.push(format!("I ordered {quantity} of {item} at {price} each."));
    Ok(())
}
