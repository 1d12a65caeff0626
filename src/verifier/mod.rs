//! Decides actions: first the tag, then the proof, the stateless caveats and the store.

mod evaluate;
mod evidence;
mod stateful;
mod usage;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use self::evaluate::Evaluation;
pub use self::usage::HopUsage;
use crate::audit::{Event, Record};
use crate::caveat::{Test, scope};
use crate::chain::{self, Link};
use crate::crypto::Digest;
use crate::decision::deny;
use crate::keyring::{Keys, RootKey};
use crate::message::proof;
use crate::store::{Nonce, Store};
use crate::text::quote;
use crate::wire::{Buffer, Headers, HopView, Kind, Malformed};
use crate::{Action, Allowed, Decision, Denial, Keyring, Reason, Timestamp, Token};

type Handlers = BTreeMap<String, Arc<dyn Fn(&str, &Action<'_>) -> bool + Send + Sync>>;
type AuditHook = Arc<dyn Fn(&Record) -> std::io::Result<()> + Send + Sync>;

/// Decides whether a token allows an action. Share one between threads: it is `Send + Sync`,
/// and takes no lock of its own.
#[derive(Clone)]
#[must_use]
pub struct Verifier {
    keyring: Keyring,
    store: Option<Arc<dyn Store>>,
    audience: Option<String>,
    handlers: Handlers,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    audit: Option<AuditHook>,
    require_bound: bool,
    require_registered: bool,
}

/// A token whose tag has matched. That allows nothing yet: [`Verifier::check`] decides each
/// action, and looks at the time, the key and the store again every time.
pub struct Verified {
    token: Token,
    link: Link,
    fingerprint: Digest,
}

/// A chain whose tag has matched, with the last hop's link and the key at its root.
struct Authentic<'a> {
    hops: &'a [HopView<'a>],
    link: &'a Link,
    key: &'a RootKey,
}

impl Verifier {
    /// A verifier that keeps revocations, agents, counters, nonces and approvals in `store`.
    pub fn new(keyring: &Keyring, store: Arc<dyn Store>) -> Self {
        Self { store: Some(store), ..Self::stateless(keyring) }
    }

    /// A verifier with no store. It knows of no revocation, and denies any call that needs a
    /// counter, a proof or an approval.
    pub fn stateless(keyring: &Keyring) -> Self {
        Self {
            keyring: keyring.clone(),
            store: None,
            audience: None,
            handlers: Handlers::new(),
            clock: Arc::new(Timestamp::now),
            audit: None,
            require_bound: false,
            require_registered: false,
        }
    }

    /// Gives the verifier the name that audience caveats, proofs and approvals refer to.
    pub fn audience(self, name: impl Into<String>) -> Self {
        Self { audience: Some(name.into()), ..self }
    }

    /// Denies a token unless it is bound from its root down. Whoever steals a bearer token can
    /// append a bound hop of its own, so a bound last hop alone would prove little.
    pub fn require_bound(self) -> Self {
        Self { require_bound: true, ..self }
    }

    /// Denies a chain unless each of its agents, or a name above it, is registered in the store.
    pub fn require_registered(self) -> Self {
        Self { require_registered: true, ..self }
    }

    /// Has `handler` decide the custom caveats called `name`. A value that is not a `T` denies.
    pub fn custom<T: DeserializeOwned>(
        mut self,
        name: impl Into<String>,
        handler: impl Fn(T, &Action<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let clears = move |json: &str, action: &Action<'_>| {
            serde_json::from_str(json).is_ok_and(|value| handler(value, action))
        };
        self.handlers.insert(name.into(), Arc::new(clears));
        self
    }

    /// Hands `hook` the record of every decision. If it fails, the call is denied.
    pub fn audit(
        self,
        hook: impl Fn(&Record) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { audit: Some(Arc::new(hook)), ..self }
    }

    /// Takes the time from `clock`, in place of the system's.
    pub fn clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// The verifier's name, as proofs and approvals must give it: empty if it has none.
    pub fn name(&self) -> &str {
        self.audience.as_deref().unwrap_or_default()
    }

    /// Its store; none if it is stateless.
    pub fn store(&self) -> Option<&dyn Store> {
        self.store.as_deref()
    }

    /// Whether a decision may wait for a disk or a network, and so belongs off an async runtime.
    pub fn may_block(&self) -> bool {
        self.store.as_ref().is_some_and(|store| store.may_block())
    }

    /// Verifies a token's text and decides one action.
    ///
    /// # Errors
    /// The denial, if the action may not run.
    pub fn authorize(&self, token: &str, action: &Action<'_>) -> Decision {
        self.with_text(token, action, |chain, now| self.decide(chain, action, now))
    }

    /// Checks a token's tag once, for many calls to [`Verifier::check`].
    ///
    /// # Errors
    /// If the token is malformed, forged or under an unknown key. That is not audited: no
    /// action was asked about.
    pub fn verify(&self, token: &str) -> Result<Verified, Denial> {
        let (mut buffer, mut headers, keys) = (Buffer::new(), Headers::new(), self.keyring.keys());
        let bytes = Kind::TOKEN.decode(token, &mut buffer)?;
        let (link, key) = authenticate(&keys, bytes, &mut headers)?;
        Ok(Verified { token: Token::from_bytes(bytes)?, link, fingerprint: key.fingerprint })
    }

    /// Decides one action on a verified token.
    ///
    /// # Errors
    /// The denial, if the action may not run.
    pub fn check(&self, token: &Verified, action: &Action<'_>) -> Decision {
        let now = self.now(action);
        let outcome = self.with_verified(token, |chain| self.decide(chain, action, now));
        self.conclude(Event::Call, token.token.views(), action, now, outcome)
    }

    /// Checks that a token stands and that its holder is calling, for a request that runs no
    /// tool: time, audience, revocation, agents and proof. It grants no scope and charges
    /// nothing, and only a denial is audited.
    ///
    /// # Errors
    /// The denial, if the token does not stand.
    pub fn admit(&self, token: &Verified, request: &Action<'_>) -> Result<(), Denial> {
        self.standing(token, request, |chain, now| self.check_holder(chain, request, now))
    }

    /// Checks that a token stands, whoever shows it: all that [`Verifier::admit`] checks but the
    /// holder. That admits nobody. It is for turning a dead token away before reading the body
    /// that its proof would cover, and for ending a stream that was admitted earlier.
    ///
    /// # Errors
    /// The denial, which is audited, if the token does not stand.
    pub fn check_standing(&self, token: &Verified, request: &Action<'_>) -> Result<(), Denial> {
        self.standing(token, request, |_, _| Ok(None))
    }

    /// Denies an action for a reason of the caller's own, such as a tool that it does not know,
    /// and audits that like any other decision. A token that fails to verify is the reason instead.
    pub fn refuse(&self, token: &str, action: &Action<'_>, denial: Denial) -> Denial {
        let decision = self.with_text(token, action, |chain, _| {
            // One from a dry run already names its hop.
            Err(denial.clone().at(chain.hops, denial.depth().unwrap_or(usize::MAX)))
        });
        decision.err().unwrap_or(denial)
    }

    fn standing(
        &self,
        token: &Verified,
        request: &Action<'_>,
        check_holder: impl FnOnce(&Authentic<'_>, Timestamp) -> Result<Option<Nonce>, Denial>,
    ) -> Result<(), Denial> {
        let now = self.now(request);
        self.with_verified(token, |chain| {
            let proof = check_holder(chain, now)?;
            self.evaluation(request, now).clear_standing(chain.hops)?;
            self.ask_standing(chain.hops, proof, request.dry_run, now)
        })
        .or_else(|denial| {
            self.conclude(Event::Call, token.token.views(), request, now, Err(denial)).map(drop)
        })
    }

    /// Runs `decide` on the chain in `token`, all on the stack, and audits what comes of it.
    #[inline]
    fn with_text(
        &self,
        token: &str,
        action: &Action<'_>,
        decide: impl FnOnce(&Authentic<'_>, Timestamp) -> Result<(), Denial>,
    ) -> Decision {
        let now = self.now(action);
        let keys = self.keyring.keys();
        let mut buffer = Buffer::new();
        let mut headers = Headers::new();
        let authentic = (Kind::TOKEN.decode(token, &mut buffer).map_err(Denial::from))
            .and_then(|bytes| authenticate(&keys, bytes, &mut headers));
        let (hops, outcome) = match authentic {
            Ok((ref link, key)) => match headers.read_caveats() {
                (hops, Ok(())) => (hops, decide(&Authentic { hops, link, key }, now)),
                (hops, Err(malformed)) => (hops, Err(malformed.into())),
            },
            Err(denial) => (&[][..], Err(denial)),
        };
        self.conclude(Event::Call, hops, action, now, outcome)
    }

    /// Runs `then` if the key that verified the token is still in this verifier's keyring.
    #[inline]
    fn with_verified<T, E: From<Denial>>(
        &self,
        verified: &Verified,
        then: impl FnOnce(&Authentic<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let keys = self.keyring.keys();
        let key = keys
            .find(verified.token.key_id())
            .map_err(|why| Denial::new(Reason::UnknownKey, why))?;
        if key.fingerprint != verified.fingerprint {
            return Err(Denial::new(
                Reason::UnknownKey,
                "the token was verified under another keyring",
            )
            .into());
        }
        then(&Authentic { hops: verified.token.views(), link: &verified.link, key })
    }

    #[inline]
    fn decide(
        &self,
        chain: &Authentic<'_>,
        action: &Action<'_>,
        now: Timestamp,
    ) -> Result<(), Denial> {
        let proof = self.check_holder(chain, action, now)?;
        let gate = self.evaluation(action, now).clear(chain.hops)?;
        match &self.store {
            Some(store) => self.ask_store(&**store, chain, action, now, proof, gate),
            None => self.need_no_store(chain.hops, gate),
        }
    }

    /// Checks that the last hop's agent is calling. Gives the nonce of a bound token's proof.
    #[inline]
    fn check_holder(
        &self,
        chain: &Authentic<'_>,
        action: &Action<'_>,
        now: Timestamp,
    ) -> Result<Option<Nonce>, Denial> {
        if self.require_bound && !chain.hops[0].header.bound {
            return Err(Denial::new(
                Reason::Holder,
                "this verifier requires a token that is bound from its root",
            )
            .at(chain.hops, 0));
        }
        let last = &chain.hops[chain.hops.len() - 1].header;
        let refuse = |why: String| Denial::new(Reason::Holder, why).at_last(chain.hops);
        if let Some(caller) = action.caller.filter(|&caller| caller != last.agent) {
            return Err(refuse(format!("the caller is {}, not the token's agent", quote(caller))));
        }
        last.bound
            .then(|| proof::check(chain.link.secret(), self.name(), action, now).map_err(refuse))
            .transpose()
    }

    #[inline]
    fn evaluation<'a>(&'a self, action: &'a Action<'a>, now: Timestamp) -> Evaluation<'a> {
        Evaluation {
            action,
            now,
            audience: self.audience.as_deref(),
            handlers: &self.handlers,
            work: 0,
        }
    }

    #[inline]
    fn now(&self, action: &Action<'_>) -> Timestamp {
        action.at.unwrap_or_else(|| (self.clock)())
    }

    /// Audits an outcome and makes it the decision. `hops` holds only what is authentic.
    #[inline(always)]
    fn conclude(
        &self,
        event: Event,
        hops: &[HopView<'_>],
        action: &Action<'_>,
        now: Timestamp,
        outcome: Result<(), Denial>,
    ) -> Decision {
        if self.audit.is_some() || crate::audit::is_traced() {
            self.record(Record::new(event, now, hops, action, outcome.as_ref().err()), outcome)?;
        } else {
            outcome?;
        }
        Ok(Allowed::new(hops))
    }

    fn record(&self, mut record: Record, mut outcome: Result<(), Denial>) -> Result<(), Denial> {
        if let Some(Err(error)) = self.audit.as_ref().map(|hook| hook(&record))
            && outcome.is_ok()
        {
            let denial = Denial::unrecorded(&error);
            (record.decision, record.reason) = (denial.status(), Some(denial.reason()));
            outcome = Err(denial);
        }
        crate::audit::trace(&record);
        outcome
    }
}

/// Reads framing and headers only, and compares the tag in constant time.
#[inline(always)]
fn authenticate<'k, 'a>(
    keys: &'k Keys,
    token: &'a [u8],
    headers: &mut Headers<'a>,
) -> Result<(Link, &'k RootKey), Denial> {
    let tag = headers.read_token(token)?;
    let key_id = headers.iter().next().expect("a chain has a root").key_id;
    let key = keys.find(key_id).map_err(|why| Denial::new(Reason::UnknownKey, why))?;
    let link = chain::walk(&key.mac, headers.iter(), |_| ());
    if !link.tag.matches(tag) {
        deny!(BadSignature, "the token's tag does not match its hops");
    }
    Ok((link, key))
}

impl From<Malformed> for Denial {
    #[cold]
    fn from(malformed: Malformed) -> Self {
        Self::new(Reason::Malformed, malformed.in_a("token").to_string())
    }
}

impl Verified {
    /// The token, whose subject, hops and effective grant are now fact.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// Whether some call with this scope, tier and classes could clear, to decide which tools
    /// to list. This is no decision: it looks at no path, argument, clock or store.
    pub fn offers(&self, action: &Action<'_>) -> bool {
        let hops = self.token.views();
        hops.iter().all(|hop| evaluate::kind_of_action(hop, action).is_ok())
            && stateful::stated_cost(hops, action).is_ok()
    }

    /// Whether an `under` rule applies in this scope, so that a decision asks its
    /// [resolver](Action::resolver) even about an action that states no path.
    pub fn confines_arguments(&self, scope: &str) -> bool {
        (self.token.views().iter().flat_map(HopView::rules))
            .any(|rule| matches!(rule.test, Test::Under(_)) && scope::covers(rule.scope, scope))
    }
}

impl fmt::Debug for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Verified").field(&self.token).finish()
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut verifier = f.debug_struct("Verifier");
        verifier
            .field("audience", &self.audience)
            .field("stateless", &self.store.is_none())
            .finish_non_exhaustive()
    }
}
