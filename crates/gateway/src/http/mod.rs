//! The gateway over HTTP.

mod message;

pub use message::{APPROVAL_HEADER, PROOF_HEADER, bearer};

/// Whether a URL's host can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>()
            .is_ok_and(|ip| ip.is_loopback())
}
