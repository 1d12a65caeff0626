//! A receipt: the verifier's side says what a tool really returned to one hop's call.

use serde::Serialize;
use serde_json::Value;

use crate::crypto::{self, Digest, Label, MAC_BYTES, Secret};
use crate::wire::{Kind, Malformed, Reader, Writer};
use crate::{Action, Error, HopId, ReportError, Timestamp, json};

words! {
    /// Whether a tool did what it was asked.
    ToolOutcome {
        /// It did.
        Success = "success",
        /// It reported an error.
        Error = "error",
    }
}

/// A receipt that the lead has checked. It shows that a call happened, not that none was left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Receipt {
    /// The hop that called.
    pub hop: HopId,
    /// The verifier that let it.
    pub audience: String,
    /// The tool's name, or else the action's scope.
    pub name: String,
    /// Whether the tool succeeded.
    pub outcome: ToolOutcome,
    /// When the receipt was issued.
    pub time: Timestamp,
    #[serde(serialize_with = "as_hex")]
    call_digest: Digest,
    #[serde(serialize_with = "as_hex")]
    result_digest: Digest,
}

impl Receipt {
    /// Whether it is for a call with this name, these arguments and these paths.
    pub fn is_for(&self, call: &Action<'_>) -> bool {
        self.call_digest == call.digest_without_cost()
    }

    /// Whether the tool returned exactly this.
    pub fn gave(&self, result: &Value) -> bool {
        digest(result).is_ok_and(|digest| digest == self.result_digest)
    }
}

pub(crate) fn body(
    hop: &HopId,
    audience: &str,
    call: &Action<'_>,
    result: &Value,
    outcome: ToolOutcome,
    time: Timestamp,
) -> Result<Vec<u8>, Error> {
    let result = digest(result)?;
    Ok(Writer::collect(|writer| {
        writer.array(7).bytes(hop.as_bytes()).text(audience).text(call.name());
        writer.bytes(&call.digest_without_cost()).bytes(&result);
        writer.bool(outcome == ToolOutcome::Success).uint(time.as_micros());
    }))
}

pub(crate) fn mac(ancestor: &Secret, body: &[u8]) -> Secret {
    ancestor.mac(Label::RECEIPT, body)
}

/// `[body, MAC, …]`, with one MAC for each hop above the caller, from the root down.
pub(crate) fn encode(body: &[u8], macs: &[Secret]) -> String {
    Kind::RECEIPT.encode(&Writer::collect(|writer| {
        macs.iter().fold(writer.array(1 + macs.len()).bytes(body), |writer, mac| {
            writer.bytes(mac.expose())
        });
    }))
}

/// The bytes of a receipt's text, for a report to carry.
pub(crate) fn decode(text: &str) -> Result<Vec<u8>, Malformed> {
    let bytes = Kind::RECEIPT.decode_to_vec(text)?;
    split(&bytes)?;
    Ok(bytes)
}

/// Checks the MAC that was made for the lead at `depth`, and that the call was the reporter's
/// or one below it.
pub(crate) fn verify(
    bytes: &[u8],
    lead: &Secret,
    depth: usize,
    reporter: &HopId,
) -> Result<Receipt, ReportError> {
    let (body, macs) = split(bytes)?;
    if !macs.get(depth).is_some_and(|claimed| mac(lead, body).matches(claimed)) {
        return Err(ReportError::Receipt("was not issued for a call below this lead"));
    }
    let receipt = super::read_whole(body, read_body)?;
    if !receipt.hop.is_within(reporter) {
        return Err(ReportError::Receipt("is for another hop's call"));
    }
    Ok(receipt)
}

fn split(bytes: &[u8]) -> Result<(&[u8], Vec<&[u8; MAC_BYTES]>), Malformed> {
    super::read_whole(bytes, |reader| {
        let macs = reader.array()?.checked_sub(1).ok_or(Malformed("it has too few parts"))?;
        Ok((reader.bytes()?, (0..macs).map(|_| reader.fixed()).collect::<Result<_, _>>()?))
    })
}

fn read_body(body: &mut Reader<'_>) -> Result<Receipt, Malformed> {
    body.tuple(7)?;
    Ok(Receipt {
        hop: HopId::from_bytes(body.bytes()?).ok_or(Malformed("a hop id has the wrong size"))?,
        audience: body.text()?.to_owned(),
        name: body.text()?.to_owned(),
        call_digest: *body.fixed()?,
        result_digest: *body.fixed()?,
        outcome: if body.bool()? { ToolOutcome::Success } else { ToolOutcome::Error },
        time: Timestamp::from_micros(body.uint()?),
    })
}

fn digest(result: &Value) -> Result<Digest, Error> {
    json::check_depth(result)?;
    Ok(crypto::digest(Label::RESULT, |writer| json::write(writer, result)))
}

fn as_hex<S: serde::Serializer>(digest: &Digest, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(digest))
}
