//! The gateway over HTTP: a decision service, forward-auth for reverse proxies, a tower layer, and
//! a server to run them in.

mod body;
mod forward_auth;
mod holder;
mod json_body;
mod layer;
mod message;
mod origin;
mod server;
mod service;
pub(crate) mod tls;

pub use forward_auth::{Proxy, forward_auth};
pub use layer::{Guarded, SubgrantLayer};
pub use message::{APPROVAL_HEADER, PROOF_HEADER, bearer};
pub use origin::{Origins, is_loopback};
pub use server::{Limits, Server};
pub use service::decision_service;
pub use tls::Tls;
