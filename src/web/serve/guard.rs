//! What every request must pass, and what every response is sent with.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};

use super::{
    app::{App, SharedApp},
    error::{ApiError, ApiResult},
    token::same,
};
use crate::regex;

const ALWAYS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Keeps the root from other servers. Under `no-referrer` a browser may hide the origin of our own requests too.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Runs before routing, since it takes a browser's [root](App::root) off the address.
pub async fn guard(State(app): State<SharedApp>, mut request: Request, next: Next) -> Response {
    let has_root = take_root(&app, request.uri_mut());
    let as_page = !regex!("^/(?:api|v1)(?:/|$)").is_match(request.uri().path());
    let local_origin = request.headers().get(header::ORIGIN).filter(|origin| is_local_origin(origin)).cloned();
    let response = match screen(&app, &request, as_page, has_root) {
        Ok(None) => next.run(request).await,
        Ok(Some(response)) => response,
        Err(fault) => fault.into_response(),
    };
    // Anyone can get a fault's page, so its links name the root only to those who gave it.
    let page_root = as_page.then_some(if has_root { app.root.as_str() } else { "" });
    let mut response = ApiError::with_body(response, page_root).await;
    let headers = response.headers_mut();
    headers.extend(ALWAYS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    // Credentials are not allowed, so another local page can read nothing without the token itself.
    headers.extend(local_origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

/// Says whether it was this start's. An earlier one's is taken off too, so that its address can be signed in to.
fn take_root(app: &App, uri: &mut Uri) -> bool {
    let whole = uri.path_and_query().map_or("", |whole| whole.as_str());
    let Some(parts) = regex!(r"^(/[0-9a-f]{48})(?:/|$)(.*)").captures(whole) else { return false };
    let (is_current, rest) = (same(&parts[1], &app.root), format!("/{}", &parts[2]).parse());
    rest.map(|rest| *uri = rest).is_ok() && is_current
}

/// None lets the request through.
fn screen(app: &App, request: &Request, is_page: bool, has_root: bool) -> ApiResult<Option<Response>> {
    let headers = request.headers();
    // A site can point a name of its own at 127.0.0.1, and is then its own origin.
    let host = text(headers, header::HOST);
    let is_container = is_docker_host(host) && !is_page && has_token(app, headers);
    if !is_local(host) && !is_container {
        let message = "this server answers only to 127.0.0.1 and localhost, and its API to host.docker.internal with \
                       the right bearer token";
        return Err(ApiError::new(StatusCode::FORBIDDEN, message));
    }
    if headers.get(header::ORIGIN).is_some_and(|origin| !is_local_origin(origin)) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "pages from other sites may not use this server"));
    }
    if request.method() == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, text(headers, header::ACCESS_CONTROL_REQUEST_HEADERS)),
        ];
        return Ok(Some((StatusCode::NO_CONTENT, allowed).into_response()));
    }
    if let Some(given) = token_in(request.uri()).filter(|_| is_page) {
        return sign_in(app, given.trim(), request.uri()).map(Some);
    }
    if has_root || has_token(app, headers) || request.uri().path().starts_with("/assets/") {
        return Ok(None);
    }
    let remedy = if is_page { "open that link" } else { "send it as `Authorization: Bearer TOKEN`" };
    let message = format!("this needs the token in the link that `council serve` printed; {remedy}");
    Err(ApiError::new(StatusCode::UNAUTHORIZED, message))
}

fn token_in(uri: &Uri) -> Option<String> {
    let mut query = url::form_urlencoded::parse(uri.query()?.as_bytes());
    query.find(|(name, _)| name == "token").map(|(_, token)| token.into())
}

/// Trades the token, or the whole link pasted in its place, for the same page under the root.
fn sign_in(app: &App, given: &str, wanted: &Uri) -> ApiResult {
    let in_link = given.parse().ok().and_then(|link| token_in(&link));
    if !in_link.as_deref().into_iter().chain([given]).any(|token| same(token, app.token.secret())) {
        let message = "that is not this server's token; open the link that `council serve` printed";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, message));
    }
    let query = url::form_urlencoded::parse(wanted.query().unwrap_or_default().as_bytes());
    let others = query.filter(|(name, _)| name != "token");
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
    let mark = if query.is_empty() { "" } else { "?" };
    Ok(Redirect::to(&format!("{}{}{mark}{query}", app.root, wanted.path())).into_response())
}

fn has_token(app: &App, headers: &HeaderMap) -> bool {
    let given = text(headers, header::AUTHORIZATION).split_once(' ');
    given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && same(given.trim(), app.token.secret()))
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// On any port, since a tunnel may change it.
fn is_local(host: &str) -> bool {
    regex!(r"^(?i-u:localhost|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?$").is_match(host)
}

/// What a container in Docker Desktop calls this machine.
fn is_docker_host(host: &str) -> bool {
    regex!(r"^(?i-u:host\.docker\.internal)(?::[0-9]{1,5})?$").is_match(host)
}

fn is_local_origin(origin: &HeaderValue) -> bool {
    let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    parts.is_some_and(|(scheme, host)| matches!(scheme, "http" | "https") && is_local(host))
}
