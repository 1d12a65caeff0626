//! Asks a decision service, for a gateway that runs beside an agent and so holds no keyring.

use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subgrant::text::printable;
use subgrant::{DecisionJson, HopId, Status, Token};
use subgrant_host::Paths;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use zeroize::Zeroizing;

use super::placement::{Placement, Question};
use super::unavailable;
use crate::{Call, Kind, Permit, Refusal, Verdict};

pub(crate) const DECIDE: &str = "/v1/remote/decide";
pub(crate) const OFFERED: &str = "/v1/remote/offered";
pub(crate) const STANDING: &str = "/v1/remote/standing";
pub(crate) const AUDIENCE: &str = "/v1/audience";

const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a URL cannot name a decision service. The URL is left out: it could hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the verifier's URL {0}")]
pub struct InvalidUrl(&'static str);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ask {
    pub call: Call,
    pub placement: Option<Placement>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listing {
    pub kind: Kind,
    pub names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Standing {
    pub audit_as: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Allow { hop: HopId, agent: String, subject: String },
    Resolve(Question),
    Offered(Vec<bool>),
    Stands {},
    Audience(String),
}

pub(super) struct Remote {
    url: String,
    client: ureq::Agent,
    paths: Paths,
    audience: OnceLock<String>,
}

impl Remote {
    pub fn new(url: &str, paths: Paths) -> Result<Self, InvalidUrl> {
        let uri: Uri = url.parse().map_err(|_| InvalidUrl("is not a URL"))?;
        if url.contains(['@', '?', '#']) {
            return Err(InvalidUrl("may not have a user, a query or a fragment"));
        }
        // A proxy from the environment or a redirect would take the token somewhere else.
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        let config = match uri.scheme_str() {
            Some("https") => config.tls_config(tls()),
            Some("http") if uri.host().is_some_and(crate::http::is_loopback) => config,
            _ => return Err(InvalidUrl("must start with https://, or with http:// on loopback")),
        };
        Ok(Self {
            url: url.trim_end_matches('/').into(),
            client: config.build().into(),
            paths,
            audience: OnceLock::new(),
        })
    }

    pub fn decide(&self, call: &Call) -> Verdict {
        let ask =
            |placement| self.post(DECIDE, &call.token, &Ask { call: call.clone(), placement });
        let answer = match ask(None)? {
            Answer::Resolve(question) => ask(Some(question.answer(&self.paths, call)))?,
            answer => answer,
        };
        match answer {
            Answer::Allow { hop, agent, subject } => Ok(Permit { hop, agent, subject }),
            _ => Err(self.failed("gave no decision")),
        }
    }

    pub fn check_standing(&self, token: &str, audit_as: Option<&str>) -> Result<(), Refusal> {
        match self.post(STANDING, token, &Standing { audit_as: audit_as.map(str::to_owned) })? {
            Answer::Stands {} => Ok(()),
            _ => Err(self.failed("did not say whether the token stands")),
        }
    }

    pub fn offered(&self, token: &str, kind: Kind, names: &[String]) -> Result<Vec<bool>, Refusal> {
        match self.post(OFFERED, token, &Listing { kind, names: names.to_vec() })? {
            Answer::Offered(offered) if offered.len() == names.len() => Ok(offered),
            _ => Err(self.failed("gave no list")),
        }
    }

    pub fn audience(&self) -> Result<&str, Refusal> {
        if let Some(audience) = self.audience.get() {
            return Ok(audience);
        }
        match self.read(self.client.get(format!("{}{AUDIENCE}", self.url)).call())? {
            Answer::Audience(audience) => Ok(self.audience.get_or_init(|| audience)),
            _ => Err(self.failed("gave no name")),
        }
    }

    fn post(&self, path: &str, token: &str, body: &impl Serialize) -> Result<Answer, Refusal> {
        // Text that is no token may be some other secret, and is refused just the same if left out.
        let token =
            Zeroizing::new(Token::parse(token).map(|token| token.expose()).unwrap_or_default());
        let body = serde_json::to_vec(body).map_err(|error| self.failed(error))?;
        let request =
            self.client.post(format!("{}{path}", self.url)).content_type("application/json");
        self.read(request.header("authorization", format!("Bearer {}", *token)).send(&body))
    }

    fn read(
        &self,
        response: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
    ) -> Result<Answer, Refusal> {
        let mut response =
            response.map_err(|error| self.failed(format_args!("did not answer: {error}")))?;
        if response.status() == 200 {
            return json(&mut response)
                .ok_or_else(|| self.failed("is not a Subgrant decision service"));
        }
        Err(match json::<DecisionJson>(&mut response) {
            Some(decision) if decision.decision != Status::Allow => Refusal(Box::new(decision)),
            _ => self.failed(format_args!("answered {}", response.status())),
        })
    }

    fn failed(&self, what: impl std::fmt::Display) -> Refusal {
        unavailable(printable(&format!("the verifier at {} {what}", self.url)))
    }
}

fn json<T: DeserializeOwned>(response: &mut ureq::http::Response<ureq::Body>) -> Option<T> {
    serde_json::from_slice(&response.body_mut().read_to_vec().ok()?).ok()
}

/// Trusts the system's roots, or those that `SSL_CERT_FILE` names.
fn tls() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crate::http::tls::provider())
        .root_certs(RootCerts::new_with_certs(&roots))
        .build()
}
