//! The last step of a decision: one atomic question to the store, and its answer in words.

use arrayvec::ArrayVec;

use super::{Authentic, Verified, Verifier, evaluate};
use crate::audit::Event;
use crate::message::{approval, proof};
use crate::store::{
    Attempt, Call, Cause, Chain, Counter, Gate, HopTerms, Nonce, Store, StoreError, Verdict,
};
use crate::text::{holds_credential, quote};
use crate::wire::{HopView, chain_id};
use crate::{Action, Amount, Denial, HopId, Pending, Reason, Timestamp, limits};

impl Verifier {
    /// Records a cost that was known only after the call, such as a model's. It is charged to the
    /// hop and every ancestor even if the token has since expired or been revoked. It asks for no
    /// proof and heeds no quota, so use it only after a call that was allowed, never at an
    /// agent's request.
    ///
    /// # Errors
    /// A `budget` denial if it passed a budget, which ends that hop: the charge still stands.
    /// Any other denial but `audit_unavailable` means that the store did not acknowledge it.
    pub fn charge(&self, token: &Verified, cost: Amount) -> Result<(), Denial> {
        let (hops, now) = (token.token.views(), (self.clock)());
        let outcome = self.with_verified(token, |_| {
            let store = self.store_for("a charge")?;
            let verdict = with_chain(hops, now, |chain| store.charge(&chain, cost))?;
            settle(verdict, hops, cost)
        });
        self.conclude(Event::Charge, hops, &Action::new("subgrant.charge").cost(cost), now, outcome)
            .map(drop)
    }

    /// Revokes `hop` for the holder of `token`, who may revoke only its own hop or one below.
    /// A bound holder shows a proof from [`Holder::prove_revocation`](crate::Holder::prove_revocation).
    /// An operator calls [`Store::revoke`] instead.
    ///
    /// # Errors
    /// If the hop is not the holder's to revoke, or the store did not acknowledge it.
    pub fn revoke(&self, token: &Verified, hop: &HopId, proof: Option<&str>) -> Result<(), Denial> {
        let (hops, now) = (token.token.views(), (self.clock)());
        let (arguments, loggable) = (proof::revocation_arguments(hop), ["hop".to_owned()]);
        let request = Action {
            proof,
            ..Action::new(proof::REVOKE).arguments(&arguments).log_arguments(&loggable)
        };
        let outcome = self.with_verified(token, |chain| {
            // Revoking twice changes nothing, so the proof's nonce need not be spent.
            self.check_holder(chain, &request, now)?;
            self.evaluation(&request, now).clear_standing(hops)?;
            if !hop.is_within(&token.token.id()) {
                let why = format!("hop {hop} is not this token's own or one below it");
                return Err(Denial::new(Reason::Holder, why).at_last(hops));
            }
            // A holder that has been cut off must not go on adding rows.
            match self.ask_standing(hops, None, true, now) {
                Err(denial) if denial.reason() == Reason::Revoked => return Ok(()),
                Err(denial) if !matches!(denial.reason(), Reason::Steps | Reason::Budget) => {
                    return Err(denial);
                }
                _ => {}
            }
            let verdict = self.store_for("a revocation")?.revoke_as_holder(
                hop,
                token.token.expires() + limits::CLOCK_SKEW,
                now,
            )?;
            settle(verdict, hops, Amount::ZERO)
        });
        self.conclude(Event::Revoke, hops, &request, now, outcome).map(drop)
    }

    /// Gives the denial that an action would get wherever its paths lead: holder, standing, scope,
    /// tier, classes and agents' records. Resolving paths is costly and tells what exists, so ask
    /// this first. It allows, spends and charges nothing.
    ///
    /// # Errors
    /// That denial, which is audited.
    pub fn screen(&self, token: &Verified, action: &Action<'_>) -> Result<(), Denial> {
        let (hops, now) = (token.token.views(), self.now(action));
        self.with_verified(token, |chain| {
            let proof = self.check_holder(chain, action, now)?;
            self.evaluation(action, now).clear_standing(hops)?;
            hops.iter().enumerate().rev().try_for_each(|(depth, hop)| {
                evaluate::kind_of_action(hop, action).map_err(|denial| denial.at(hops, depth))
            })?;
            let Some(store) = self.store() else { return self.need_no_store(hops, None) };
            let cost = stated_cost(hops, action)?;
            let attempt = Attempt { scope: action.scope, tier: action.tier, cost, gate: None };
            match self.call(store, hops, Some(attempt), proof, true, now)? {
                // Passing a limit ends a hop, which only the decision itself may do.
                Verdict::Denied { cause: Cause::Exceeds { .. }, .. } => Ok(()),
                verdict => settle(verdict, hops, cost),
            }
        })
        .or_else(|denial| self.conclude(Event::Call, hops, action, now, Err(denial)).map(drop))
    }

    pub(super) fn ask_store(
        &self,
        store: &dyn Store,
        chain: &Authentic<'_>,
        action: &Action<'_>,
        now: Timestamp,
        proof: Option<Nonce>,
        gate: Option<usize>,
    ) -> Result<(), Denial> {
        let (hops, cost) = (chain.hops, stated_cost(chain.hops, action)?);
        let ask = |gate: Option<Gate<'_>>| {
            let attempt = Some(Attempt { scope: action.scope, tier: action.tier, cost, gate });
            self.call(store, hops, attempt, proof, action.dry_run, now)
        };
        let Some(depth) = gate else {
            return settle(ask(None)?, hops, cost);
        };

        let pending = Pending::new(hops, self.name(), action, now);
        let (id, request) = (pending.id, pending.to_json());
        // It would have to be hidden from the person, who must see all that they approve.
        if holds_credential(&request) {
            let why = "the call needs approval and holds a token or key, which cannot be shown";
            return Err(Denial::new(Reason::Argument, why).at(hops, depth));
        }
        let check = |text: &str| {
            approval::check(text, &chain.key.approver(&pending.subject), &pending, action, now)
        };
        let mut approval = action.approval.map(check);
        let gate = |approval: &Option<Result<Nonce, String>>, answer_seen| {
            Some(Gate {
                id,
                request: &request,
                approval: approval.clone().and_then(Result::ok),
                answer_seen,
            })
        };
        let mut verdict = ask(gate(&approval, false))?;
        // The store only carries the person's answer. It counts once its MAC has matched here.
        if let Verdict::Answered(text) = &verdict {
            approval = Some(check(text));
            verdict = ask(gate(&approval, true))?;
        }
        if verdict != Verdict::Held {
            return settle(verdict, hops, cost);
        }
        let note = approval.map(|approval| {
            format!(" ({})", approval.err().unwrap_or("the approval has been used".into()))
        });
        let (subject, name) = (quote(&pending.subject), quote(action.name()));
        let why = format!(
            "{subject} must approve this call to {name}{}; retry it once {id} is accepted",
            note.unwrap_or_default()
        );
        Err(Denial::new(Reason::Approval, why).at(hops, depth).waiting_as(id))
    }

    /// Asks whether the chain stands, with no action in mind.
    pub(super) fn ask_standing(
        &self,
        hops: &[HopView<'_>],
        proof: Option<Nonce>,
        dry_run: bool,
        now: Timestamp,
    ) -> Result<(), Denial> {
        match &self.store {
            Some(store) => {
                settle(self.call(&**store, hops, None, proof, dry_run, now)?, hops, Amount::ZERO)
            }
            None => self.need_no_store(hops, None),
        }
    }

    /// Denies whatever only a store could enforce.
    #[inline]
    pub(super) fn need_no_store(
        &self,
        hops: &[HopView<'_>],
        gate: Option<usize>,
    ) -> Result<(), Denial> {
        let counts =
            |hop: &HopView<'_>| hop.steps.is_some() || hop.budget.is_some() || hop.rate.is_some();
        let last = hops.len() - 1;
        let need = (hops.iter().rposition(counts).zip(Some("a limit on steps, budget or rate")))
            .or(gate.zip(Some("an approval")))
            .or(hops[last].header.bound.then_some((last, "a proof")))
            .or(self.require_registered.then_some((0, "a register of agents")));
        need.map_or(Ok(()), |(depth, what)| Err(store_required(what).at(hops, depth)))
    }

    pub(super) fn store_for(&self, what: &str) -> Result<&dyn Store, Denial> {
        self.store().ok_or_else(|| store_required(what))
    }

    #[inline]
    fn call(
        &self,
        store: &dyn Store,
        hops: &[HopView<'_>],
        attempt: Option<Attempt<'_>>,
        proof: Option<Nonce>,
        dry_run: bool,
        now: Timestamp,
    ) -> Result<Verdict, StoreError> {
        let require_registered = self.require_registered;
        with_chain(hops, now, |chain| {
            store.decide(&Call { chain, attempt, proof, require_registered, dry_run })
        })
    }
}

/// The action's cost, which it must state if any hop has a budget.
#[inline]
pub(super) fn stated_cost(hops: &[HopView<'_>], action: &Action<'_>) -> Result<Amount, Denial> {
    match (action.cost, hops.iter().rposition(|hop| hop.budget.is_some())) {
        (None, Some(depth)) => {
            let why =
                "it has a budget, and the action states no cost: declare one, 0 if it is free";
            Err(Denial::new(Reason::Budget, why).at(hops, depth))
        }
        (cost, _) => Ok(cost.unwrap_or(Amount::ZERO)),
    }
}

#[inline]
fn with_chain<T>(hops: &[HopView<'_>], now: Timestamp, then: impl FnOnce(Chain<'_>) -> T) -> T {
    let id = chain_id(hops);
    let mut terms = ArrayVec::<HopTerms<'_>, { limits::HOPS }>::new();
    let mut keep_until = Timestamp::MAX;
    for (depth, hop) in hops.iter().enumerate() {
        keep_until =
            hop.expires.map_or(keep_until, |expires| keep_until.min(expires + limits::CLOCK_SKEW));
        let (id, agent) = (&id[..HopId::len_at(depth)], hop.header.agent);
        terms.push(HopTerms {
            id,
            agent,
            keep_until,
            steps: hop.steps,
            budget: hop.budget,
            rate: hop.rate,
        });
    }
    then(Chain { subject: hops[0].header.subject, issued: hops[0].issued, hops: &terms, now })
}

#[inline]
fn settle(verdict: Verdict, hops: &[HopView<'_>], cost: Amount) -> Result<(), Denial> {
    match verdict {
        Verdict::Allowed => Ok(()),
        Verdict::Denied { depth, cause } => {
            Err(explain(&cause, hops.get(depth), cost).at(hops, depth))
        }
        Verdict::Held | Verdict::Answered(_) => {
            Err(StoreError::new("it gave an answer that does not fit the question").into())
        }
    }
}

fn explain(cause: &Cause, hop: Option<&HopView<'_>>, cost: Amount) -> Denial {
    let limit = |counter: &Counter| {
        let limit = hop.and_then(|hop| match counter {
            Counter::Steps => hop.steps.map(|steps| steps.to_string()),
            Counter::Budget => hop.budget.map(|budget| budget.to_string()),
            Counter::Rate => hop.rate.map(|rate| rate.to_string()),
        });
        limit.map_or_else(
            || format!("{counter} limit"),
            |limit| format!("{counter} limit of {limit}"),
        )
    };
    let (reason, why) = match cause {
        Cause::Revoked => (Reason::Revoked, "this hop is revoked".into()),
        Cause::SubjectRevoked => {
            (Reason::Revoked, "all that was issued to its subject by then is revoked".into())
        }
        Cause::Suspended { agent } => {
            (Reason::Suspended, format!("agent {} is suspended", quote(agent)))
        }
        Cause::Unregistered => (Reason::Unregistered, "its agent is not registered".into()),
        Cause::AgentScope { agent } => (
            Reason::Scope,
            format!("the record of agent {} does not allow this scope", quote(agent)),
        ),
        Cause::AgentTier { agent, limit } => (
            Reason::Tier,
            format!("the record of agent {} needs a stated tier of at most {limit}", quote(agent)),
        ),
        Cause::Ended(counter) => {
            (counter.reason(), format!("it ended when a call passed its {}", limit(counter)))
        }
        Cause::Exceeds { counter: counter @ Counter::Budget, left } => {
            let left = Amount::saturating_from_micros(*left);
            (
                Reason::Budget,
                format!("a cost of {cost} is more than the {left} left of its {}", limit(counter)),
            )
        }
        Cause::Exceeds { counter, .. } => {
            (counter.reason(), format!("no call is left of its {}", limit(counter)))
        }
        Cause::Replay => {
            (Reason::Replay, "the proof has been used; make a new one for each call".into())
        }
        Cause::Rejected => (Reason::Rejected, "the subject rejected this action".into()),
        Cause::Quota => (
            Reason::StoreQuota,
            "it and the hops below it have as many live rows as the store allows".into(),
        ),
        Cause::Late => (
            Reason::Expired,
            "by the store's clock the token, proof or approval has expired".into(),
        ),
    };
    Denial::new(reason, why)
}

#[cold]
fn store_required(what: &str) -> Denial {
    Denial::new(
        Reason::StoreRequired,
        format!("{what} needs a store, and this verifier is stateless"),
    )
}

impl From<StoreError> for Denial {
    fn from(error: StoreError) -> Self {
        Self::new(Reason::StoreUnavailable, error.to_string())
    }
}
