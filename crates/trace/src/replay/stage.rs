//! The real evaluator on a throwaway key, a store in memory and a clock that is set by hand.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use subgrant::audit::Record;
use subgrant::{
    Action, Amount, ApproverKey, Denial, Holder, Keyring, MemoryStore, Pending, Timestamp, Token,
    Verified, Verifier,
};

use crate::Error;

/// A verifier that has seen no call yet, with a holder of the token and the subject's key.
pub(super) struct Stage {
    verifier: Verifier,
    verified: Verified,
    holder: Holder,
    approver: ApproverKey,
    clock: Arc<AtomicU64>,
}

impl Stage {
    /// The records of its decisions go to `records`, and nowhere else.
    pub fn new(
        token: &Token,
        audience: Option<&str>,
        records: Option<mpsc::Sender<Record>>,
    ) -> Result<Self, Error> {
        let (keyring, holder) = Keyring::rehearse(token)?;
        let clock = Arc::new(AtomicU64::new(0));
        let time = clock.clone();
        let mut verifier = Verifier::new(&keyring, Arc::new(MemoryStore::new()))
            .clock(move || Timestamp::from_micros(time.load(Ordering::Relaxed)));
        verifier = audience.into_iter().fold(verifier, Verifier::audience);
        if let Some(records) = records {
            verifier = verifier
                .audit(move |record| records.send(record.clone()).map_err(std::io::Error::other));
        }
        let verified = (verifier.verify(&holder.token().expose()))
            .map_err(|denial| Error::Unusable(denial.to_string()))?;
        let approver = keyring.approver_key(token.subject())?;
        Ok(Self { verifier, verified, holder, approver, clock })
    }

    /// Makes a call as an honest holder would. Gives the denial, if there is one.
    pub fn call(&self, action: Action<'_>, now: Timestamp) -> Result<Option<Denial>, Error> {
        self.set_clock(now);
        let prove = || self.holder.prove(self.verifier.name(), &action.clone().at(now));
        let proof = self.holder.token().is_bound().then(prove).transpose()?;
        let action = proof.as_deref().into_iter().fold(action, Action::proof);
        Ok(self.verifier.check(&self.verified, &action).err())
    }

    /// Has the subject approve a call, and makes it again.
    pub fn approve(&self, action: Action<'_>, now: Timestamp) -> Result<Option<Denial>, Error> {
        let request = Pending::of(self.holder.token(), self.verifier.name(), &action);
        let approval = self.approver.approve_at(&request, now)?;
        self.call(action.approval(&approval), now)
    }

    pub fn charge(&self, cost: Amount, now: Timestamp) {
        self.set_clock(now);
        // A charge that passes a budget stands, and shows in the calls that follow.
        let _ = self.verifier.charge(&self.verified, cost);
    }

    fn set_clock(&self, now: Timestamp) {
        self.clock.store(now.as_micros(), Ordering::Relaxed);
    }
}
