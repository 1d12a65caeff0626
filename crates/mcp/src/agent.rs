//! The agent on whose behalf a stdio proxy runs.

use subgrant::{AgentKey, Holder, Token};
use subgrant_gateway::{Call, Gateway};
use zeroize::Zeroizing;

use crate::owners::Owner;
use crate::policy::Caller;

/// Presents an agent's token to a gateway and makes its proofs, so that its client need not.
pub struct Agent {
    pub(crate) gateway: Gateway,
    token: Box<dyn Fn() -> Zeroizing<String> + Send + Sync>,
    keys: Vec<AgentKey>,
}

impl Agent {
    /// `token` is asked anew for every message, so a long connection can be renewed. Only a bound
    /// token needs `keys`.
    pub fn new(
        gateway: Gateway,
        token: impl Fn() -> Zeroizing<String> + Send + Sync + 'static,
        keys: Vec<AgentKey>,
    ) -> Self {
        Self { gateway, token: Box::new(token), keys }
    }

    /// The token that it holds now.
    pub(crate) fn token(&self) -> Zeroizing<String> {
        (self.token)()
    }

    /// The credentials for one message, which comes to these calls.
    pub(crate) fn caller(&self, calls: impl FnOnce(&str) -> Vec<Call>) -> Caller {
        let token = self.token();
        Caller { proofs: self.prove(&token, calls), approval: None, owner: Owner::Client, token }
    }

    /// Where no proof can be made, the gateway denies the call and says what is missing.
    fn prove(&self, text: &str, calls: impl FnOnce(&str) -> Vec<Call>) -> Option<String> {
        if self.keys.is_empty() {
            return None;
        }
        let token = text.parse().ok().filter(Token::is_bound)?;
        let holder = Holder::with_keys(token, self.keys.iter().cloned()).ok()?;
        let audience = self.gateway.audience().ok()?;
        let prove = |call: &Call| holder.prove(audience, &call.action()).ok();
        Some(calls(text).iter().map(prove).collect::<Option<Vec<_>>>()?.join(" "))
    }
}
