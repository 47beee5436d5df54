//! Why a request was not met: JSON in OpenAI's shape for a program, and a page for a browser.

use axum::{
    Extension,
    body::to_bytes,
    http::{HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use minijinja::context;
use serde_json::{Value, json};

use crate::{domain::Refusal, runs::Unavailable, web::templates};

pub type ApiResult<T = Response> = Result<T, ApiError>;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: None }
    }

    pub fn json(&self) -> Value {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_client_error() => "invalid_request_error",
            _ => "server_error",
        };
        json!({ "error": { "message": self.message, "type": kind, "param": null, "code": null } })
    }

    /// Gives any failed response its body, the framework's own included. Others pass as they are.
    /// The body is a page whose links start with `page_root`, if that is given.
    pub async fn with_body(response: Response, page_root: Option<&str>) -> Response {
        let status = response.status();
        if !status.is_client_error() && !status.is_server_error() {
            return response;
        }
        let (mut parts, body) = response.into_parts();
        let fault = match parts.extensions.remove::<Self>() {
            Some(fault) => fault,
            None => match to_bytes(body, 10_000).await.ok().filter(|said| !said.is_empty()) {
                Some(said) => Self::new(status, String::from_utf8_lossy(&said)),
                None => Self::new(status, status.canonical_reason().unwrap_or_default().to_lowercase()),
            },
        };
        let page = |root: &str| {
            let values = context! { root, status => status.as_u16(), message => fault.message.as_str() };
            templates::render("serve/error.html", values).ok()
        };
        let mut response = match page_root.and_then(page) {
            Some(page) => (status, Html(page)).into_response(),
            None => (status, axum::Json(fault.json())).into_response(),
        };
        let headers = response.headers_mut();
        headers.extend(parts.headers.remove(header::ALLOW).map(|methods| (header::ALLOW, methods)));
        headers.extend(fault.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status.is_server_error() {
            // OpenAI's clients would otherwise make a failed run twice more.
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.downcast_ref() {
            Some(Unavailable::Running(_)) => StatusCode::CONFLICT,
            Some(Unavailable::Missing(_)) => StatusCode::NOT_FOUND,
            None if error.is::<Refusal>() => StatusCode::BAD_REQUEST,
            None => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, format!("{error:#}"))
    }
}

/// It has no body until [`ApiError::with_body`].
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
