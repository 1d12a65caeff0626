//! The root keys. Issuers and verifiers hold them; agents never do.

use std::fmt;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::crypto::{Digest, Label, MAC_BYTES, PreparedKey, Secret, nonce, random};
use crate::grant::Named;
use crate::id::ROOT_NONCE_BYTES;
use crate::wire::{self, Malformed, Place};
use crate::{
    AgentKey, ApproverKey, Error, Grant, Holder, KeyId, Timestamp, Token, chain, name, text,
};

const FILE_VERSION: u32 = 1;

/// A set of root keys. The newest mints; every one that is not retired verifies.
///
/// Clones share their keys, so a rotation, retirement or reload reaches every
/// [`Verifier`](crate::Verifier) made from any of them, on its next call.
#[derive(Clone)]
pub struct Keyring(Arc<ArcSwap<Keys>>);

words! {
    /// What a root key is still good for.
    KeyStatus {
        /// It mints and verifies.
        Current = "current",
        /// It only verifies.
        Verifying = "verifying",
        /// Its secret is gone, and its tokens are denied.
        Retired = "retired",
    }
}

/// What may be shown of a root key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeyInfo {
    /// Its id.
    pub id: KeyId,
    /// When it was made.
    pub created: Timestamp,
    /// What it is still good for.
    pub status: KeyStatus,
}

impl Keyring {
    /// A keyring with one new random key.
    ///
    /// # Errors
    /// If the operating system gives no random bytes.
    pub fn generate() -> Result<Self, Error> {
        Ok(Self::of(Keys { older: Vec::new(), current: Arc::new(RootKey::generate()?) }))
    }

    /// Reads what [`Keyring::expose_json`] wrote.
    ///
    /// # Errors
    /// If it is not a keyring of a known version.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        Keys::from_json(json).map(Self::of)
    }

    /// Replaces the keys with those in `json`. On an error they stay as they were.
    ///
    /// # Errors
    /// If it is not a keyring of a known version.
    pub fn reload(&self, json: &str) -> Result<(), Error> {
        self.0.store(Arc::new(Keys::from_json(json)?));
        Ok(())
    }

    /// The keyring with its secrets, to store where no agent can read it.
    pub fn expose_json(&self) -> Zeroizing<String> {
        self.keys().to_json()
    }

    /// Mints a root token that acts on behalf of `subject`.
    ///
    /// # Errors
    /// If a name or caveat is invalid, or the token would be past a limit.
    pub fn mint(&self, subject: &str, grant: Grant<Named, Named>) -> Result<Token, Error> {
        let mut terms = grant.terms;
        let issued = terms.issued.unwrap_or_else(Timestamp::now);
        terms.prepare(issued)?;
        let keys = self.keys();
        let place = Place::Root { key_id: keys.current.id, subject };
        let hop = wire::write_hop(&place, &nonce::<ROOT_NONCE_BYTES>()?, issued, &terms);
        Token::seal(&[], &hop, &keys.current.mac.mac(Label::ROOT, &hop))
    }

    /// Adds a key, which mints from now on. Tokens of the older keys keep working.
    ///
    /// # Errors
    /// If the operating system gives no random bytes.
    pub fn rotate(&self) -> Result<KeyId, Error> {
        let new = Arc::new(RootKey::generate()?);
        if self.list().iter().any(|key| key.id == new.id) {
            return self.rotate();
        }
        self.0.rcu(|keys| Keys { older: keys.entries().collect(), current: new.clone() });
        Ok(new.id)
    }

    /// Destroys a key: every token that it minted is denied from the next call on.
    ///
    /// # Errors
    /// If there is no such key, or it is the one that mints.
    pub fn retire(&self, id: KeyId) -> Result<(), Error> {
        match self.list().iter().find(|key| key.id == id).map(|key| key.status) {
            None => return Err(Error::Key(format!("key {id} is not in the keyring"))),
            Some(KeyStatus::Current) => {
                return Err(Error::Key(format!("key {id} mints new tokens: rotate first")));
            }
            Some(KeyStatus::Verifying | KeyStatus::Retired) => {}
        }
        self.0.rcu(|keys| {
            let mut keys = Keys::clone(keys);
            keys.older
                .iter_mut()
                .filter(|entry| entry.id == id)
                .for_each(|entry| entry.live = None);
            keys
        });
        Ok(())
    }

    /// Every key, oldest first.
    pub fn list(&self) -> Vec<KeyInfo> {
        let keys = self.keys();
        let status = |entry: &Entry| match entry.live {
            None => KeyStatus::Retired,
            Some(_) if entry.id == keys.current.id => KeyStatus::Current,
            Some(_) => KeyStatus::Verifying,
        };
        keys.entries()
            .map(|entry| KeyInfo { id: entry.id, created: entry.created, status: status(&entry) })
            .collect()
    }

    /// The key of the agent `name`, for tokens of the current root key.
    ///
    /// # Errors
    /// If the name is past its limits.
    pub fn agent_key(&self, name: &str) -> Result<AgentKey, Error> {
        self.agent_key_under(self.keys().current.id, name)
    }

    /// The key of the agent `name`, for tokens of the root key `id`.
    ///
    /// # Errors
    /// If the name is past its limits, or the root key is unknown or retired.
    pub fn agent_key_under(&self, id: KeyId, name: &str) -> Result<AgentKey, Error> {
        name::check_agent(name).map_err(|Malformed(why)| Error::invalid("agent", why))?;
        Ok(AgentKey::new(
            id,
            name,
            chain::agent_key(&self.keys().find(id).map_err(Error::Key)?.mac, name),
        ))
    }

    /// The key with which the person `subject` approves, for tokens of the current root key.
    ///
    /// # Errors
    /// If the name is past its limit.
    pub fn approver_key(&self, subject: &str) -> Result<ApproverKey, Error> {
        self.approver_key_under(self.keys().current.id, subject)
    }

    /// The key with which the person `subject` approves, for tokens of the root key `id`.
    ///
    /// # Errors
    /// If the name is past its limit, or the root key is unknown or retired.
    pub fn approver_key_under(&self, id: KeyId, subject: &str) -> Result<ApproverKey, Error> {
        name::check(subject).map_err(|Malformed(why)| Error::invalid("subject", why))?;
        Ok(ApproverKey::new(
            id,
            subject,
            self.keys().find(id).map_err(Error::Key)?.approver(subject),
        ))
    }

    /// A throwaway keyring, and the same hops tagged under it, to try a token out with the real
    /// evaluator and no real key. Nothing made from either works anywhere else.
    ///
    /// # Errors
    /// If the operating system gives no random bytes.
    pub fn rehearse(token: &Token) -> Result<(Self, Holder), Error> {
        let key = RootKey::new(token.key_id(), Timestamp::now(), Secret::new(&random()?));
        let hops = token.views();
        let link = chain::walk(&key.mac, hops.iter().map(|hop| &hop.header), |_| ());
        let copy = Token::seal(&hops[..token.depth()], token.last().header.bytes, &link.tag)?;
        let keyring = Self::of(Keys { older: Vec::new(), current: Arc::new(key) });
        let holder = Holder::with_keys(copy, [keyring.agent_key(token.agent())?])?;
        Ok((keyring, holder))
    }

    /// The keys as they are now. This takes no lock.
    #[inline]
    pub(crate) fn keys(&self) -> Guard<Arc<Keys>> {
        self.0.load()
    }

    fn of(keys: Keys) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(keys)))
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyring").field(&self.list()).finish()
    }
}

#[derive(Clone)]
pub(crate) struct Keys {
    older: Vec<Entry>,
    current: Arc<RootKey>,
}

#[derive(Clone)]
struct Entry {
    id: KeyId,
    created: Timestamp,
    live: Option<Arc<RootKey>>,
}

pub(crate) struct RootKey {
    id: KeyId,
    created: Timestamp,
    secret: Secret,
    pub mac: PreparedKey,
    /// Tells this key from another keyring's with the same id.
    pub fingerprint: Digest,
}

impl RootKey {
    fn generate() -> Result<Self, Error> {
        Ok(Self::new(KeyId(random()?), Timestamp::now(), Secret::new(&Zeroizing::new(random()?))))
    }

    fn new(id: KeyId, created: Timestamp, secret: Secret) -> Self {
        let fingerprint = *secret.mac(Label::FINGERPRINT, id.as_bytes()).expose();
        Self { id, created, mac: secret.prepare(), secret, fingerprint }
    }

    pub fn approver(&self, subject: &str) -> Secret {
        self.mac.mac(Label::APPROVER, subject.as_bytes())
    }
}

impl Keys {
    /// The key with this id, or a sentence on why there is none.
    #[inline]
    pub fn find(&self, id: KeyId) -> Result<&RootKey, String> {
        if self.current.id == id {
            return Ok(&self.current);
        }
        let entry = self.older.iter().rfind(|entry| entry.id == id);
        let entry = entry.ok_or_else(|| format!("key {id} is not in the keyring"))?;
        entry.live.as_deref().ok_or_else(|| format!("key {id} is retired"))
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let current = Entry {
            id: self.current.id,
            created: self.current.created,
            live: Some(self.current.clone()),
        };
        self.older.iter().cloned().chain([current])
    }

    fn to_json(&self) -> Zeroizing<String> {
        const BYTES_PER_KEY: usize = 256;
        let store = |entry: Entry| StoredKey {
            id: entry.id,
            created: entry.created,
            secret: entry.live.map(|key| Zeroizing::new(hex::encode(key.secret.expose()))),
        };
        let file = File { version: FILE_VERSION, keys: self.entries().map(store).collect() };
        // Sized in advance: growing would leave copies of the secrets behind.
        let mut json = Vec::with_capacity(file.keys.len() * BYTES_PER_KEY);
        serde_json::to_writer_pretty(&mut json, &file).expect("it holds only text and numbers");
        Zeroizing::new(String::from_utf8(json).expect("JSON is UTF-8"))
    }

    fn from_json(json: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::invalid("keyring", why);
        // The parser's own message may quote a secret.
        let file: File = serde_json::from_str(text::trim(json)).map_err(|error| {
            refuse(&format!("line {} is not in the format of a keyring", error.line()))
        })?;
        if file.version != FILE_VERSION {
            return Err(refuse(&format!(
                "its version is {}, and this release reads {FILE_VERSION}",
                file.version
            )));
        }
        let mut older: Vec<Entry> = Vec::new();
        for StoredKey { id, created, secret } in file.keys {
            if older.iter().any(|entry| entry.id == id) {
                return Err(refuse(&format!("it holds key {id} twice")));
            }
            let secret = secret.map(|digits| {
                <[u8; MAC_BYTES] as hex::FromHex>::from_hex(&*digits).map(Zeroizing::new)
            });
            let secret = secret
                .transpose()
                .map_err(|_| refuse(&format!("the secret of key {id} is not 64 hex digits")))?;
            let live =
                secret.map(|secret| Arc::new(RootKey::new(id, created, Secret::new(&secret))));
            older.push(Entry { id, created, live });
        }
        let current = older
            .pop()
            .and_then(|entry| entry.live)
            .ok_or_else(|| refuse("its last key must have a secret"))?;
        Ok(Self { older, current })
    }
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    keys: Vec<StoredKey>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredKey {
    id: KeyId,
    created: Timestamp,
    secret: Option<Zeroizing<String>>,
}
