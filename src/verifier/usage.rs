//! What each hop of a chain has used, and what it has left.

use serde::{Deserialize, Serialize};

use super::{Verified, Verifier};
use crate::store::Counter;
use crate::{Action, Amount, Denial, Grant, HopId, Rate, Reason};

/// The counters of one hop. What is used includes every hop below; what is left takes every
/// hop above into account, and is none where nothing limits it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HopUsage {
    /// The hop's id.
    pub hop: HopId,
    /// Its depth.
    pub depth: usize,
    /// Its agent.
    pub agent: String,
    /// Why it can no longer call, if it cannot.
    pub stopped: Option<Reason>,
    /// The calls made.
    pub steps_used: u64,
    /// The calls that it may still make.
    pub steps_left: Option<u64>,
    /// What they cost.
    pub spent: Amount,
    /// What it may still spend.
    pub budget_left: Option<Amount>,
    /// Its own rate limit.
    pub rate: Option<Rate>,
    /// The calls that it may still make in the current window.
    pub rate_left: Option<u64>,
}

impl Verifier {
    /// The usage of each hop, from the root down. It asks for no proof: before showing it to
    /// whoever sent a bound token, call [`Verifier::admit`].
    ///
    /// # Errors
    /// If there is no store, it does not answer, or the token's key is retired.
    pub fn usage(&self, token: &Verified) -> Result<Vec<HopUsage>, Denial> {
        self.with_verified(token, |chain| {
            let (id, now) = (token.token.id(), (self.clock)());
            let rows = self.store_for("usage")?.usage(&id)?;
            let mut stopped = None;
            let mut left = [None; 3];
            let mut usage = Vec::new();
            for ((hop, view), row) in id.lineage().zip(chain.hops).zip(rows) {
                let depth = hop.depth();
                if stopped.is_none() {
                    stopped = match self.ask_standing(&chain.hops[..=depth], None, true, now) {
                        Err(denial) if denial.reason() == Reason::StoreUnavailable => {
                            return Err(denial);
                        }
                        Err(denial) => Some(denial.reason()),
                        Ok(()) => view
                            .expires
                            .filter(|&expires| expires <= now)
                            .and(Some(Reason::Expired)),
                    };
                }
                for (left, &counter) in left.iter_mut().zip(Counter::ALL) {
                    let own = row.left(counter, view.steps, view.budget, view.rate, now);
                    *left = own.into_iter().chain(*left).min();
                }
                let [steps_left, budget_left, rate_left] = left;
                usage.push(HopUsage {
                    hop,
                    depth,
                    agent: view.header.agent.to_owned(),
                    stopped,
                    steps_used: row.steps,
                    steps_left,
                    spent: row.spent,
                    budget_left: budget_left.map(Amount::saturating_from_micros),
                    rate: view.rate,
                    rate_left,
                });
            }
            Ok(usage)
        })
    }

    /// Limits a sub-agent's grant to the steps and budget that its lead has left now, wherever
    /// the grant names none of its own. The lead's counters bind it either way; this lets the
    /// sub-agent read its allowance from its token.
    ///
    /// # Errors
    /// If the lead can no longer call, or has counters and the store does not answer.
    pub fn pass_down<S, E>(
        &self,
        lead: &Verified,
        mut grant: Grant<S, E>,
    ) -> Result<Grant<S, E>, Denial> {
        let hops = lead.token.views();
        self.evaluation(&Action::new(""), (self.clock)()).clear_standing(hops)?;
        if self.store.is_some()
            || hops.iter().any(|hop| hop.steps.is_some() || hop.budget.is_some())
        {
            self.ask_standing(hops, None, true, (self.clock)())?;
            if let Some(usage) = self.usage(lead)?.pop() {
                let caveats = &mut grant.terms.caveats;
                caveats.steps = caveats.steps.or(usage.steps_left);
                caveats.budget = caveats.budget.or(usage.budget_left);
            }
        }
        Ok(grant)
    }
}
