//! Who may call: the key, and the checks that keep other sites' pages out.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::*;
use subtle::ConstantTimeEq;

use super::app::App;
use super::failure::Failure;

const PROBES: [&str; 2] = ["/health", "/ready"];

pub async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, Failure> {
    if !PROBES.contains(&request.uri().path()) {
        check_site(&app, request.headers())?;
        app.options.api_key.iter().try_for_each(|key| check_key(key, request.headers()))?;
    }
    Ok(next.run(request).await)
}

fn check_site(app: &App, headers: &HeaderMap) -> Result<(), Failure> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default().to_lowercase());
    let name_in = |authority: &str| authority.parse::<Authority>().map_or(String::new(), |own| own.host().to_owned());
    let is_allowed =
        |authority: &str| app.options.allowed_hosts.iter().any(|own| own.eq_ignore_ascii_case(&name_in(authority)));
    let host = text(header::HOST);

    // A page can point its own name at this machine, and is then of the same origin as we are. It would not know a key.
    if let Some(host) = host.as_ref().filter(|_| app.is_loopback && app.options.api_key.is_none()) {
        let name = name_in(host);
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if !(is_address || name == "localhost" || name.ends_with(".localhost") || is_allowed(host)) {
            let message = "this server does not answer to that host name; see --allow-host";
            return Err(Failure::new(StatusCode::FORBIDDEN, "foreign_host", message));
        }
    }
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, site)| Some(site) == host.as_deref() || is_allowed(site))
    };
    if text(header::ORIGIN).is_some_and(|origin| !is_own(&origin)) {
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            "foreign_origin",
            "pages of other origins may not call this server",
        ));
    }
    Ok(())
}

/// As a bearer token, or as the password of a browser's login with any user name.
fn check_key(key: &str, headers: &HeaderMap) -> Result<(), Failure> {
    let offered = || {
        let (scheme, credentials) =
            str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
        match scheme.to_lowercase().as_str() {
            "bearer" => Some(credentials.trim().to_owned()),
            "basic" => Some(
                String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?.split_once(':')?.1.into(),
            ),
            _ => None,
        }
    };
    if offered().is_some_and(|offered| offered.as_bytes().ct_eq(key.as_bytes()).into()) {
        return Ok(());
    }
    Err(Failure::new(
        StatusCode::UNAUTHORIZED,
        "invalid_api_key",
        "send this server's key as `Authorization: Bearer KEY`",
    ))
}
