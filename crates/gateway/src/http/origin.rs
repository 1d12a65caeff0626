//! Keeps web pages out, also those whose name has been pointed at this machine.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};

use super::message::only;

/// The `Host` and `Origin` values that a server accepts besides loopback.
#[derive(Debug, Clone, Default)]
pub struct Origins {
    /// Names by which the server is reached, without a port. An IP address always passes.
    pub hosts: Vec<String>,
    /// Origins of web pages that may call, such as `https://app.example`.
    pub origins: Vec<String>,
}

impl Origins {
    /// Says why a request is refused, if it is.
    pub(super) fn check(&self, headers: &HeaderMap, any_host: bool) -> Result<(), &'static str> {
        let listed =
            |list: &[String], value: &str| list.iter().any(|item| item.eq_ignore_ascii_case(value));
        let host_passes =
            |host: &str| address(host).is_some() || is_loopback(host) || listed(&self.hosts, host);
        let host = only(headers, &HOST).and_then(|host| host.parse::<Authority>().ok());
        if !any_host && !host.is_some_and(|host| host_passes(host.host())) {
            return Err("this Host is not allowed");
        }
        let origin_passes = |origin: &str| {
            listed(&self.origins, origin)
                || origin.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_loopback))
        };
        if headers.contains_key(ORIGIN) && !only(headers, &ORIGIN).is_some_and(origin_passes) {
            return Err("this Origin is not allowed");
        }
        Ok(())
    }
}

/// Whether a URL's host can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
