//! The verifier's part in a handoff: it issues receipts, and checks reports for a lead that cannot.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Verified, Verifier};
use crate::message::{receipt, report};
use crate::{Action, Denial, HopId, Reason, Report, ReportError, ToolOutcome, chain};

impl Verifier {
    /// Issues a receipt for what a tool returned to an allowed call. Every hop above the caller
    /// can check it offline; the caller can neither forge nor alter it.
    ///
    /// # Errors
    /// If the token's key has been retired, or the result nests too deep.
    pub fn receipt(
        &self,
        token: &Verified,
        action: &Action<'_>,
        result: &Value,
        outcome: ToolOutcome,
    ) -> Result<String, Denial> {
        self.with_verified(token, |chain| {
            let body = receipt::body(
                &token.token.id(),
                self.name(),
                action,
                result,
                outcome,
                (self.clock)(),
            )
            .map_err(|error| Denial::new(Reason::TooComplex, error.to_string()))?;
            let mut macs = Vec::new();
            chain::walk(&chain.key.mac, chain.hops.iter().map(|hop| &hop.header), |link| {
                macs.push(receipt::mac(link.secret(), &body))
            });
            Ok(receipt::encode(&body, &macs))
        })
    }

    /// Does [`Holder::verify_report`](crate::Holder::verify_report) for a lead that cannot derive
    /// the reporter's key. It asks for no proof: before answering whoever sent a bound token,
    /// call [`Verifier::admit`].
    ///
    /// # Errors
    /// If the report is not what `hop` signed for `task`, or its payload is not a `T`.
    pub fn verify_report<T: DeserializeOwned>(
        &self,
        lead: &Verified,
        report: &str,
        hop: &HopId,
        task: &str,
    ) -> Result<Report<T>, ReportError> {
        self.with_verified(lead, |chain| {
            let key_of = |agent: &str| Some(chain::agent_key(&chain.key.mac, agent));
            report::verify(&lead.token, chain.link.secret(), key_of, report, hop, task)
        })
    }
}
