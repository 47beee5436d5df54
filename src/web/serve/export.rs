//! A run's memo, as a file to download.

use axum::{
    extract::{Path, Query, State},
    http::header,
    response::IntoResponse,
};
use clap::ValueEnum;
use serde::Deserialize;

use super::{app::SharedApp, error::ApiResult};
use crate::{
    refuse,
    web::memo::{Memo, MemoFormat, MemoOptions},
};

#[derive(Deserialize)]
pub struct FormatQuery {
    format: Option<String>,
}

pub async fn export(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    Query(FormatQuery { format }): Query<FormatQuery>,
    Query(options): Query<MemoOptions>,
) -> ApiResult {
    let Ok(format) = MemoFormat::from_str(format.as_deref().unwrap_or("markdown"), true) else {
        refuse!("`format` is markdown, html or docx")
    };
    let (kind, extension) = match format {
        MemoFormat::Markdown => ("text/markdown; charset=utf-8", "md"),
        MemoFormat::Html => ("text/html; charset=utf-8", "html"),
        MemoFormat::Docx => ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    };
    let name = format!("attachment; filename=\"council-{id}.{extension}\"");
    let memo =
        app.blocking(move |app| Ok(Memo::of(app.record(&id)?, &app.runs.matters, &options)?.write(format)?)).await?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &name)], memo).into_response())
}
