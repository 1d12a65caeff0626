//! A call that waits for the subject, with all that the person needs to judge it.

use serde::{Deserialize, Serialize};

use crate::crypto::{self, Digest, Label};
use crate::wire::{HopView, chain_id};
use crate::{Action, Amount, Arguments, HopId, KeyId, PendingId, Timestamp, Token};

/// One action of one hop, as its subject is asked to approve it. An approval is computed from
/// these fields, so the person signs what is shown. All text in it is untrusted: print it
/// through [`printable`](crate::text::printable).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pending {
    /// The id that the denial gave.
    pub id: PendingId,
    /// When the call was first made.
    pub requested: Timestamp,
    /// The person who must approve.
    pub subject: String,
    /// The root key that the approver key must serve.
    pub key_id: KeyId,
    /// The hop that calls.
    pub hop: HopId,
    /// The agents from the root down to that hop.
    pub chain: Vec<Delegate>,
    /// The verifier's name; empty if it has none.
    pub audience: String,
    /// The action's scope.
    pub scope: String,
    /// The tool, if the action is a call to one.
    pub tool: Option<String>,
    /// The action's tier.
    pub tier: Option<u8>,
    /// Its arguments.
    #[serde(deserialize_with = "crate::json::stored_arguments")]
    pub arguments: Arguments,
    /// The paths that it touches.
    pub paths: Vec<String>,
    /// What it costs.
    pub cost: Option<Amount>,
}

/// One agent in a chain, and why it was given its hop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delegate {
    /// The agent's name.
    pub agent: String,
    /// The hop's purpose.
    pub purpose: Option<String>,
}

impl Pending {
    /// The request for an action that has not been tried yet, to approve it offline.
    pub fn of(token: &Token, audience: &str, action: &Action<'_>) -> Self {
        Self::new(token.views(), audience, action, action.at.unwrap_or_else(Timestamp::now))
    }

    pub(crate) fn new(
        hops: &[HopView<'_>],
        audience: &str,
        action: &Action<'_>,
        requested: Timestamp,
    ) -> Self {
        let hop = HopId::of_chain(&chain_id(hops));
        let digest = crypto::digest(Label::PENDING, |writer| {
            writer.array(3).bytes(hop.as_bytes()).text(audience).bytes(&action.full_digest());
        });
        let delegate = |hop: &HopView<'_>| Delegate {
            agent: hop.header.agent.to_owned(),
            purpose: hop.purpose.map(str::to_owned),
        };
        Self {
            id: PendingId(std::array::from_fn(|index| digest[index])),
            requested,
            subject: hops[0].header.subject.to_owned(),
            key_id: hops[0].header.key_id,
            hop,
            chain: hops.iter().map(delegate).collect(),
            audience: audience.to_owned(),
            scope: action.scope.to_owned(),
            tool: action.tool.map(str::to_owned),
            tier: action.tier,
            arguments: action.arguments.cloned().unwrap_or_default(),
            paths: action
                .paths
                .as_deref()
                .unwrap_or_default()
                .iter()
                .map(|path| path.to_string())
                .collect(),
            cost: action.cost,
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("all of its keys are text")
    }

    pub(crate) fn digest(&self) -> Digest {
        let action = Action::new(&self.scope).arguments(&self.arguments).paths(&self.paths);
        Action { tool: self.tool.as_deref(), cost: self.cost, ..action }.full_digest()
    }
}
