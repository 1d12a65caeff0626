//! A proof: a bound hop's holder says that it makes this call, at this verifier, now.

use crate::crypto::{Label, Secret, random};
use crate::store::{NONCE_BYTES, Nonce};
use crate::text::quote;
use crate::wire::{Buffer, Kind, Writer};
use crate::{Action, Arguments, Error, HopId, Timestamp, limits};

/// The name of the action that a holder proves in order to revoke.
pub(crate) const REVOKE: &str = "subgrant.revoke";

pub(crate) fn revocation_arguments(hop: &HopId) -> Arguments {
    serde_json::json!({ "hop": hop }).try_into().expect("it is an object with one key")
}

pub(crate) fn sign(secret: &Secret, audience: &str, action: &Action<'_>) -> Result<String, Error> {
    let (time, nonce) = (action.at.unwrap_or_else(Timestamp::now), random::<NONCE_BYTES>()?);
    let body = Writer::collect(|writer| {
        writer.array(4).text(audience).bytes(&action.digest()).uint(time.as_micros()).bytes(&nonce);
    });
    Ok(super::seal(&Kind::PROOF, Label::PROOF, secret, &body))
}

/// Checks the action's proof, and gives the nonce that the store must see only once.
pub(crate) fn check(
    secret: &Secret,
    verifier: &str,
    action: &Action<'_>,
    now: Timestamp,
) -> Result<Nonce, String> {
    let text = action.proof.ok_or("the token is bound, and the call carries no proof")?;
    let mut buffer = Buffer::new();
    let (audience, digest, time, nonce) =
        super::open(&Kind::PROOF, Label::PROOF, secret, text, &mut buffer, |body| {
            body.tuple(4)?;
            Ok((body.text()?, body.fixed()?, Timestamp::from_micros(body.uint()?), body.fixed()?))
        })?;
    if audience != verifier {
        return Err(format!(
            "the proof is for audience {}, not {}",
            quote(audience),
            quote(verifier)
        ));
    }
    if *digest != action.digest() {
        return Err("the proof is for another action".into());
    }
    if now.since(time).max(time.since(now)) > limits::CLOCK_SKEW {
        return Err(format!("the proof is dated {time}, over a minute from {now}"));
    }
    // It passes for one skew past its time, by a clock that may trail the store's by another.
    Ok(Nonce { bytes: *nonce, keep_until: time + 2 * limits::CLOCK_SKEW })
}
