//! An approval: the subject's yes to one action of one hop, for a short time.

use crate::crypto::{Label, Secret, random};
use crate::store::{NONCE_BYTES, Nonce};
use crate::text::quote;
use crate::wire::{Buffer, Kind, Writer};
use crate::{Action, ApproverKey, Error, Pending, Timestamp, limits};

impl ApproverKey {
    /// Signs an approval of exactly what `request` shows. Hand it to the caller, or to
    /// [`Store::answer`](crate::Store::answer) for the retried call to find.
    ///
    /// # Errors
    /// If this is not the subject's key for the token's root key.
    pub fn approve(&self, request: &Pending) -> Result<String, Error> {
        self.approve_at(request, Timestamp::now())
    }

    /// [`ApproverKey::approve`] at a given time.
    ///
    /// # Errors
    /// If this is not the subject's key for the token's root key.
    pub fn approve_at(&self, request: &Pending, now: Timestamp) -> Result<String, Error> {
        if (self.name(), self.key_id()) != (&request.subject, request.key_id) {
            let (subject, root, owner) =
                (quote(&request.subject), request.key_id, quote(self.name()));
            return Err(Error::Key(format!(
                "it takes the approver key of {subject} under root key {root}, not that of {owner} under {}",
                self.key_id()
            )));
        }
        let (expires, nonce) = (now + limits::APPROVAL_LIFETIME, random::<NONCE_BYTES>()?);
        let body = Writer::collect(|writer| {
            writer
                .array(5)
                .bytes(request.hop.as_bytes())
                .text(&request.audience)
                .bytes(&request.digest());
            writer.uint(expires.as_micros()).bytes(&nonce);
        });
        Ok(super::seal(&Kind::APPROVAL, Label::APPROVAL, self.secret(), &body))
    }
}

/// Checks an approval against the call, and gives the nonce that the store must see only once.
pub(crate) fn check(
    text: &str,
    approver: &Secret,
    call: &Pending,
    action: &Action<'_>,
    now: Timestamp,
) -> Result<Nonce, String> {
    let mut buffer = Buffer::new();
    let (hop, audience, digest, expires, nonce) =
        super::open(&Kind::APPROVAL, Label::APPROVAL, approver, text, &mut buffer, |body| {
            body.tuple(5)?;
            Ok((
                body.bytes()?,
                body.text()?,
                body.fixed()?,
                Timestamp::from_micros(body.uint()?),
                body.fixed()?,
            ))
        })?;
    let flaw = if hop != call.hop.as_bytes() {
        "is for another token"
    } else if audience != call.audience {
        "is for another audience"
    } else if *digest != action.full_digest() && *digest != action.digest() {
        // The second is for a tool call approved offline, by a person who was shown no paths.
        "is for another action"
    } else if now >= expires {
        "has expired"
    } else if expires.since(now) > limits::APPROVAL_LIFETIME + limits::CLOCK_SKEW {
        "lasts longer than five minutes"
    } else {
        return Ok(Nonce { bytes: *nonce, keep_until: expires + limits::CLOCK_SKEW });
    };
    Err(format!("the approval {flaw}"))
}
