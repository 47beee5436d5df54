//! Request bodies: JSON, alone or with files, within their limits.

use anyhow::Result;
use axum::{
    body::{Bytes, to_bytes},
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, multipart::MultipartError},
    http::{StatusCode, header},
};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    app::App,
    error::{ApiError, ApiResult},
};
use crate::{
    documents,
    domain::{Refusal, text},
    driver::{Job, Question},
    refuse,
};

/// Room for the longest question, however much of it is escaped.
const JSON_BYTES: usize = 4 * text::MAX_INPUT_BYTES;
pub const UPLOAD_BYTES: usize = 100_000_000;
pub const MOST_FILES: usize = 100;

/// An upload is held in memory, and takes a thread while it is read.
static UPLOADING: Semaphore = Semaphore::const_new(4);

/// JSON. An empty body is an empty object.
pub struct JsonBody<T>(pub T);

/// JSON that may hold files. One that is long enough to has its turn among the uploads.
pub struct InlineFiles<T>(pub T, pub Option<SemaphorePermit<'static>>);

/// JSON, or a multipart form with the JSON as its `request` part and any number of `file` and `saved` parts.
pub struct WithFiles<T>(pub T, pub Uploads);

#[derive(Default)]
pub struct Uploads {
    files: Vec<(String, Bytes)>,
    /// For [`App::create_with`].
    saved: Vec<String>,
    _turn: Option<SemaphorePermit<'static>>,
}

pub fn limit() -> DefaultBodyLimit {
    DefaultBodyLimit::max(UPLOAD_BYTES)
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        check_length(&request, JSON_BYTES)?;
        parse(&to_bytes(request.into_body(), JSON_BYTES).await.map_err(|_| too_large(JSON_BYTES))?, JSON_BYTES)
            .map(Self)
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for InlineFiles<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> ApiResult<Self> {
        check_length(&request, UPLOAD_BYTES)?;
        let turn = length(&request).is_none_or(|length| length > JSON_BYTES).then(upload_turn).transpose()?;
        let body = to_bytes(request.into_body(), UPLOAD_BYTES).await.map_err(|_| too_large(UPLOAD_BYTES))?;
        Ok(Self(parse(&body, UPLOAD_BYTES)?, turn))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for WithFiles<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        if !request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
            return JsonBody::from_request(request, state).await.map(|JsonBody(json)| Self(json, Uploads::default()));
        }
        check_length(&request, UPLOAD_BYTES)?;
        let turn = upload_turn()?;
        let mut form = Multipart::from_request(request, state).await.map_err(Refusal::of)?;
        let (mut json, mut files, mut saved) = (None, Vec::new(), Vec::new());
        while let Some(part) = form.next_field().await.map_err(bad_form)? {
            match (part.name().unwrap_or_default(), part.file_name().map(String::from)) {
                ("request", _) if json.is_none() => json = Some(part.bytes().await.map_err(bad_form)?),
                ("file" | "saved", _) if files.len() + saved.len() == MOST_FILES => {
                    refuse!("a question may have {MOST_FILES} files")
                }
                ("saved", None) => saved.push(part.text().await.map_err(bad_form)?),
                ("file", Some(name)) => files.push((name, part.bytes().await.map_err(bad_form)?)),
                (name, _) => refuse!("a form has one `request` part and named `file` parts; `{name}` is not one"),
            }
        }
        Ok(Self(parse(&json.unwrap_or_default(), JSON_BYTES)?, Uploads { files, saved, _turn: Some(turn) }))
    }
}

fn upload_turn() -> ApiResult<SemaphorePermit<'static>> {
    let busy = ApiError::new(StatusCode::TOO_MANY_REQUESTS, "four uploads are being read already; try again shortly");
    UPLOADING.try_acquire().map_err(|_| ApiError { retry_after: Some(5), ..busy })
}

fn length(request: &Request) -> Option<usize> {
    request.headers().get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Refuses a body by its announced length, before any of it is read.
fn check_length(request: &Request, limit: usize) -> ApiResult<()> {
    if length(request) > Some(limit) { Err(too_large(limit)) } else { Ok(()) }
}

fn too_large(limit: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request is over the limit of {}", text::size(limit as u64)),
    )
}

fn bad_form(error: MultipartError) -> ApiError {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(UPLOAD_BYTES),
        _ => ApiError::new(StatusCode::BAD_REQUEST, format!("bad form: {}", error.body_text())),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8], limit: usize) -> ApiResult<T> {
    if body.len() > limit {
        return Err(too_large(limit));
    }
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(if json.is_empty() { b"{}" } else { json })
        .map_err(|fault| ApiError::new(StatusCode::BAD_REQUEST, format!("bad request: {fault}")))
}

impl Uploads {
    /// A run with these as its documents. The files never reach the disk.
    pub fn create(mut self, app: &App, question: Question) -> ApiResult<Job> {
        let documents = documents::read_bytes(self.take_files()?)?;
        app.create_with(Question { documents, ..question }, &self.saved)
    }

    /// Each file's name and bytes, where a saved run's document will not do.
    pub fn into_files(mut self) -> ApiResult<Vec<(String, Vec<u8>)>> {
        if !self.saved.is_empty() {
            refuse!("a `saved` part goes only with a question");
        }
        self.take_files()
    }

    fn take_files(&mut self) -> ApiResult<Vec<(String, Vec<u8>)>> {
        let mut files = IndexMap::new();
        for (given, bytes) in self.files.drain(..) {
            let name = file_name(&given)?;
            if files.insert(name.to_owned(), bytes.into()).is_some() {
                refuse!("two files are called {name}; rename one");
            }
        }
        Ok(Vec::from_iter(files))
    }
}

/// The name that a client gave, without its folders.
pub fn file_name(given: &str) -> Result<&str> {
    let name = given.rsplit(['/', '\\']).next().unwrap_or_default();
    if matches!(name, "" | "." | "..") || name.len() > 255 || name.contains('\0') {
        refuse!("`{given}` cannot be a file's name");
    }
    Ok(name)
}
