//! What a new hop says: who gets it, what for, and under which caveats.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::time::Duration;

use crate::caveat::{cap_class, path, scope};
use crate::text::quote;
use crate::{Amount, ArgRule, Caveats, Custom, Error, Rate, Timestamp, name};

/// Marks what a [`Grant`] has not named.
#[derive(Debug, Clone, Copy)]
pub struct Open;

/// Marks what a [`Grant`] has named.
#[derive(Debug, Clone, Copy)]
pub struct Named;

/// The terms of a new hop. A child inherits whatever is not named; a root must name its scopes
/// and its expiry, and the type parameters track both.
///
/// ```compile_fail
/// # use subgrant::{Grant, Keyring};
/// # let keyring = Keyring::generate().unwrap();
/// keyring.mint("alice", Grant::to("lead").scopes(["Read"])); // no expiry
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Grant<Scopes = Open, Expiry = Open> {
    pub(crate) terms: Terms,
    named: PhantomData<(Scopes, Expiry)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Terms {
    pub agent: String,
    pub purpose: Option<String>,
    pub ttl: Option<Duration>,
    pub issued: Option<Timestamp>,
    pub clamp: bool,
    pub caveats: Caveats,
}

impl Grant {
    /// A grant to the agent with this name.
    pub fn to(agent: impl Into<String>) -> Self {
        Self::with_caveats(agent, Caveats::default())
    }

    /// A grant whose caveats are known only at run time. See [`Grant::for_root`].
    pub fn with_caveats(agent: impl Into<String>, caveats: Caveats) -> Self {
        Self {
            terms: Terms { agent: agent.into(), caveats, ..Terms::default() },
            named: PhantomData,
        }
    }
}

impl<S, E> Grant<S, E> {
    /// Allows these scopes: exact names, `crm.*` or `*`. They replace any named before.
    pub fn scopes(self, scopes: impl IntoIterator<Item: Into<String>>) -> Grant<Named, E> {
        self.edit(|terms| terms.caveats.scopes = Some(scopes.into_iter().map(Into::into).collect()))
    }

    /// Ends the hop this long after it is issued, or with its parent if that is sooner.
    pub fn ttl(self, ttl: Duration) -> Grant<S, Named> {
        self.edit(|terms| terms.ttl = Some(ttl))
    }

    /// [`Grant::ttl`], for one that may or may not be given at run time.
    pub fn optional_ttl(self, ttl: Option<Duration>) -> Self {
        self.edit(|terms| terms.ttl = ttl.or(terms.ttl))
    }

    /// Ends the hop at this instant.
    pub fn expires(self, at: impl Into<Timestamp>) -> Grant<S, Named> {
        self.edit(|terms| terms.caveats.expires = Some(at.into()))
    }

    /// Starts the hop at this instant.
    pub fn not_before(self, at: impl Into<Timestamp>) -> Self {
        self.edit(|terms| terms.caveats.not_before = Some(at.into()))
    }

    /// Says what the hop is for. People see it; it restricts nothing.
    pub fn purpose(self, purpose: impl Into<String>) -> Self {
        self.edit(|terms| terms.purpose = Some(purpose.into()))
    }

    /// Allows actions up to this tier.
    pub fn tier(self, tier: u8) -> Self {
        self.edit(|terms| terms.caveats.tier = Some(tier))
    }

    /// Adds a verifier that may accept the token.
    pub fn audience(self, verifier: impl Into<String>) -> Self {
        self.edit(|terms| terms.caveats.audience.get_or_insert_default().push(verifier.into()))
    }

    /// Adds an absolute directory in which paths may lie. Give its real path, past any symlinks.
    pub fn workspace(self, directory: impl Into<String>) -> Self {
        self.edit(|terms| terms.caveats.workspace.get_or_insert_default().push(directory.into()))
    }

    /// Adds an absolute directory in which no path may lie.
    pub fn exclude(self, directory: impl Into<String>) -> Self {
        self.edit(|terms| terms.caveats.exclude.push(directory.into()))
    }

    /// Caps the level of a class of data. Of two caps on one class, the lower holds.
    pub fn class(self, name: impl Into<String>, cap: u8) -> Self {
        self.edit(|terms| cap_class(&mut terms.caveats.classes, name.into(), cap))
    }

    /// Adds a rule on an argument: `.arg("pay:amount 1..500".parse()?)`.
    pub fn arg(self, rule: ArgRule) -> Self {
        self.edit(|terms| terms.caveats.args.push(rule))
    }

    /// Allows this many more delegations; 0 seals the token.
    pub fn max_depth(self, depth: u8) -> Self {
        self.edit(|terms| terms.caveats.max_depth = Some(depth))
    }

    /// Limits the calls of this hop and all below it together.
    pub fn steps(self, steps: u64) -> Self {
        self.edit(|terms| terms.caveats.steps = Some(steps))
    }

    /// Limits what this hop and all below it spend together.
    pub fn budget(self, budget: Amount) -> Self {
        self.edit(|terms| terms.caveats.budget = Some(budget))
    }

    /// Limits how often this hop and all below it call together.
    pub fn rate(self, rate: Rate) -> Self {
        self.edit(|terms| terms.caveats.rate = Some(rate))
    }

    /// Has the subject approve each action at this tier or above.
    pub fn escalate_at(self, tier: u8) -> Self {
        self.edit(|terms| terms.caveats.escalate_at = Some(tier))
    }

    /// Has the subject approve each action in this scope.
    pub fn approve(self, scope: impl Into<String>) -> Self {
        self.edit(|terms| terms.caveats.approve.push(scope.into()))
    }

    /// Binds this hop and all below it: the token is worthless without the agent's key.
    pub fn bound(self) -> Self {
        self.edit(|terms| terms.caveats.bound = true)
    }

    /// Adds a caveat for a handler on the verifier.
    pub fn custom(self, caveat: Custom) -> Self {
        self.edit(|terms| terms.caveats.custom.push(caveat))
    }

    /// Cuts what is wider than the parent down to it, where delegation would refuse it.
    pub fn clamp(self) -> Self {
        self.edit(|terms| terms.clamp = true)
    }

    /// Issues the hop at this instant, in place of the system clock's.
    pub fn issued_at(self, at: impl Into<Timestamp>) -> Self {
        self.edit(|terms| terms.issued = Some(at.into()))
    }

    /// Checks at run time that the grant names what a root must.
    ///
    /// # Errors
    /// If it has no scopes or no expiry.
    pub fn for_root(self) -> Result<Grant<Named, Named>, Error> {
        if self.terms.caveats.scopes.is_none() {
            return Err(Error::invalid("grant", "a root must name its scopes"));
        }
        if self.terms.ttl.is_none() && self.terms.caveats.expires.is_none() {
            return Err(Error::invalid("grant", "a root must have a TTL or an expiry"));
        }
        Ok(self.edit(|_| ()))
    }

    #[inline]
    fn edit<S2, E2>(mut self, change: impl FnOnce(&mut Terms)) -> Grant<S2, E2> {
        change(&mut self.terms);
        Grant { terms: self.terms, named: PhantomData }
    }
}

impl Terms {
    /// When the hop itself ends: the sooner of its TTL and its stated expiry.
    pub fn expiry(&self, issued: Timestamp) -> Option<Timestamp> {
        self.ttl.map(|ttl| issued + ttl).into_iter().chain(self.caveats.expires).min()
    }

    /// Cleans the directories, and refuses what a reader would take but nobody means.
    pub fn prepare(&mut self, issued: Timestamp) -> Result<(), Error> {
        let caveats = &mut self.caveats;
        for scope in caveats.scopes.iter().flatten().chain(&caveats.approve) {
            scope::check(scope)?;
        }
        for audience in caveats.audience.iter().flatten() {
            if name::check(audience).is_err() || audience.contains('\0') {
                return Err(Error::invalid(
                    "audience",
                    "a verifier's name has 1 to 128 bytes, none of them NUL",
                ));
            }
        }
        for directory in caveats.workspace.iter_mut().flatten().chain(&mut caveats.exclude) {
            match path::clean(directory) {
                Some(Cow::Borrowed(_)) => {}
                Some(Cow::Owned(clean)) => *directory = clean,
                None => {
                    let why = format!("{} is not an absolute path", quote(directory));
                    return Err(Error::invalid("directory", why));
                }
            }
        }
        let start = caveats.not_before.map_or(issued, |start| start.max(issued));
        match self.expiry(issued) {
            Some(end) if end <= start => Err(Error::invalid(
                "expiry",
                format_args!("the hop would end at {end}, no later than its start at {start}"),
            )),
            _ => Ok(()),
        }
    }
}
