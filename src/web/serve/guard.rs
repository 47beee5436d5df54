//! What every request must pass, and what every response is sent with.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};

use super::{
    App, Shared,
    fault::{Fault, Reply},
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
    // Under `no-referrer` a browser may hide the origin of the page's own requests too.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn guard(State(app): State<Shared>, request: Request, next: Next) -> Response {
    let as_page = !regex!("^/(?:api|v1)(?:/|$)").is_match(request.uri().path());
    let local_origin = request.headers().get(header::ORIGIN).filter(|origin| is_local_origin(origin)).cloned();
    let response = match screen(&app, &request, as_page) {
        Ok(None) => next.run(request).await,
        Ok(Some(response)) => response,
        Err(fault) => fault.into_response(),
    };
    let mut response = Fault::dress(response, as_page).await;
    let headers = response.headers_mut();
    headers.extend(ALWAYS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    // Credentials are not allowed, so another local page can read nothing without the token itself.
    headers.extend(local_origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

/// None lets the request through.
fn screen(app: &App, request: &Request, is_page: bool) -> Reply<Option<Response>> {
    let headers = request.headers();
    // A site can point a name of its own at 127.0.0.1, and is then its own origin.
    if !is_local(text(headers, header::HOST)) {
        return Err(Fault::new(StatusCode::FORBIDDEN, "this server answers only to 127.0.0.1 and localhost"));
    }
    if headers.get(header::ORIGIN).is_some_and(|origin| !is_local_origin(origin)) {
        return Err(Fault::new(StatusCode::FORBIDDEN, "pages from other sites may not use this server"));
    }
    if request.method() == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, text(headers, header::ACCESS_CONTROL_REQUEST_HEADERS)),
        ];
        return Ok(Some((StatusCode::NO_CONTENT, allowed).into_response()));
    }
    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    if let Some((_, given)) = query.find(|(name, _)| name == "token").filter(|_| is_page) {
        return sign_in(app, given.trim()).map(Some);
    }
    if request.uri().path().starts_with("/assets/") || has_token(app, headers) || has_cookie(app, request) {
        return Ok(None);
    }
    let remedy = if is_page { "open that link" } else { "send it as `Authorization: Bearer TOKEN`" };
    let message = format!("this needs the token in the link that `council serve` printed; {remedy}");
    Err(Fault::new(StatusCode::UNAUTHORIZED, message))
}

/// Trades the link's token for a cookie, and takes it out of the address bar.
fn sign_in(app: &App, given: &str) -> Reply {
    if !same(given, app.token.secret()) {
        let message = "that is not this server's token; open the link that `council serve` printed";
        return Err(Fault::new(StatusCode::UNAUTHORIZED, message));
    }
    let (name, value) = (cookie_name(app), &app.cookie);
    let cookie = format!("{name}={value}; Path=/; HttpOnly; SameSite=Strict");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

/// All of a host's ports share their cookies.
fn cookie_name(app: &App) -> String {
    format!("council-{}", app.options.port)
}

fn has_token(app: &App, headers: &HeaderMap) -> bool {
    let given = text(headers, header::AUTHORIZATION).split_once(' ');
    given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && same(given.trim(), app.token.secret()))
}

/// A browser also sends the cookie for pages on this host's other ports, so it counts only for our own.
fn has_cookie(app: &App, request: &Request) -> bool {
    let (headers, name) = (request.headers(), cookie_name(app));
    let is_ours = match text(headers, header::ORIGIN) {
        "" => request.method().is_safe(),
        origin => origin.strip_prefix("http://") == Some(text(headers, header::HOST)),
    };
    // Another program's cookie may hold any bytes.
    let jar = headers.get(header::COOKIE).map(|jar| String::from_utf8_lossy(jar.as_bytes())).unwrap_or_default();
    let mut cookies = jar.split(';').filter_map(|cookie| cookie.trim().split_once('='));
    is_ours && cookies.any(|(given, value)| given == name && same(value, &app.cookie))
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// On any port, since a tunnel may change it.
fn is_local(host: &str) -> bool {
    regex!(r"^(?i-u:localhost|127\.0\.0\.1|\[::1\])(?::[0-9]{1,5})?$").is_match(host)
}

fn is_local_origin(origin: &HeaderValue) -> bool {
    let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    parts.is_some_and(|(scheme, host)| matches!(scheme, "http" | "https") && is_local(host))
}
