//! The MAC chain: how each hop's tag and secret follow from the one above.

use crate::crypto::{Label, PreparedKey, Secret};
use crate::name::segments_below;
use crate::wire::Header;

/// One hop's place in the chain.
pub(crate) struct Link {
    pub tag: Secret,
    /// The secret of a bound hop. A bearer hop's secret is its tag.
    bound: Option<Secret>,
}

impl Link {
    /// `agent_key` must be given exactly when the hop is bound.
    #[inline(always)]
    pub fn new(tag: Secret, agent_key: Option<&Secret>) -> Self {
        Self { bound: agent_key.map(|key| key.mac(Label::BIND, tag.expose())), tag }
    }

    /// What only the hop's holder, those above it and the verifier can compute.
    #[inline]
    pub fn secret(&self) -> &Secret {
        self.bound.as_ref().unwrap_or(&self.tag)
    }
}

/// Computes the last link from the root key, showing `visit` each link above it.
#[inline(always)]
pub(crate) fn walk<'a>(
    root_key: &PreparedKey,
    mut headers: impl Iterator<Item = &'a Header<'a>>,
    mut visit: impl FnMut(&Link),
) -> Link {
    let root = headers.next().expect("a chain has a root");
    let mut keys = AgentKeys { root_key, last: None };
    let mut link = Link::new(root_key.mac(Label::ROOT, root.bytes), keys.of(root));
    for header in headers {
        visit(&link);
        link = Link::new(link.secret().mac(Label::HOP, header.bytes), keys.of(header));
    }
    link
}

/// The key of the agent with this name, derived from a root key a segment at a time.
pub(crate) fn agent_key(root_key: &PreparedKey, name: &str) -> Secret {
    let mut segments = name.split('/');
    let top = root_key.mac(Label::AGENT, segments.next().unwrap_or_default().as_bytes());
    segments.fold(top, descend)
}

/// The key of `name`, derived from the key of `owner`, if it is that name or one below.
pub(crate) fn agent_key_below(owner: &str, key: &Secret, name: &str) -> Option<Secret> {
    Some(segments_below(name, owner)?.fold(key.clone(), descend))
}

fn descend(key: Secret, segment: &str) -> Secret {
    key.mac(Label::AGENT, segment.as_bytes())
}

/// Agent keys along one chain. A worker is mostly named below its lead, and then its key is
/// one HMAC from the last.
struct AgentKeys<'a, 'k> {
    root_key: &'k PreparedKey,
    last: Option<(&'a str, Secret)>,
}

impl<'a> AgentKeys<'a, '_> {
    #[inline]
    fn of(&mut self, header: &Header<'a>) -> Option<&Secret> {
        header.bound.then(|| self.derive(header.agent))
    }

    fn derive(&mut self, name: &'a str) -> &Secret {
        let from_last =
            self.last.as_ref().and_then(|(owner, key)| agent_key_below(owner, key, name));
        let key = from_last.unwrap_or_else(|| agent_key(self.root_key, name));
        &self.last.insert((name, key)).1
    }
}
