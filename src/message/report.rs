//! A report: a child's result, signed with its hop's secret for a lead above it to check.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::receipt;
use crate::chain::Link;
use crate::crypto::{Label, Secret};
use crate::text::{holds_credential, quote};
use crate::wire::{self, Headers, Items, Kind, Malformed, Reader, Writer};
use crate::{Action, Denial, Error, HopId, Receipt, Token, ToolOutcome, json, limits};

/// A report that the expected hop signed for the expected task. Its payload is still only that
/// agent's word: act on what [`Report::confirm`] bears out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report<T> {
    /// The hop that signed it.
    pub hop: HopId,
    /// That hop's agent.
    pub agent: String,
    /// Whether that hop is bound. If not, the name is only the word of the hop above it.
    pub bound: bool,
    /// The task.
    pub task: String,
    /// The findings, in the shape that the lead asked for.
    pub payload: T,
    /// The receipts that came with it, each checked.
    pub receipts: Vec<Receipt>,
}

impl<T> Report<T> {
    /// The newest receipt for `call`, if the tool succeeded and, where `result` is given,
    /// returned exactly that.
    ///
    /// # Errors
    /// If no receipt bears that out.
    pub fn confirm(
        &self,
        call: &Action<'_>,
        result: Option<&Value>,
    ) -> Result<&Receipt, ReportError> {
        let newest = self
            .receipts
            .iter()
            .filter(|receipt| receipt.is_for(call))
            .max_by_key(|receipt| receipt.time);
        let why = match newest {
            None => "has no receipt with these arguments",
            Some(receipt) if receipt.outcome != ToolOutcome::Success => "failed, by its receipt",
            Some(receipt) if result.is_some_and(|result| !receipt.gave(result)) => {
                "gave another result, by its receipt"
            }
            Some(receipt) => return Ok(receipt),
        };
        Err(ReportError::Unconfirmed { call: quote(call.name()), why })
    }
}

/// Why a lead must not believe a report.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// It is not in the format.
    #[error("malformed report: {0}")]
    Malformed(&'static str),
    /// It does not come from the hop that the lead named, or that hop is not below the lead.
    #[error("the report is not from the expected hop below this token")]
    OtherHop,
    /// Its MAC does not match.
    #[error("the report was not signed by the hop that it names")]
    Forged,
    /// The lead cannot derive the key of this bound agent.
    #[error(
        "the report passes through bound agent {0}, whose key this holder cannot derive: ask a verifier"
    )]
    NeedsVerifier(String),
    /// It answers another task.
    #[error("the report is for task {0}")]
    OtherTask(String),
    /// Its payload is not of the expected shape, or holds a credential.
    #[error("the report's payload does not fit: {0}")]
    Shape(String),
    /// One of its receipts does not hold.
    #[error("a receipt in the report {0}")]
    Receipt(&'static str),
    /// No receipt bears out a claim.
    #[error("the call to {call} {why}")]
    Unconfirmed {
        /// The call's name.
        call: String,
        /// What the receipts show.
        why: &'static str,
    },
    /// The verifier no longer accepts the lead's token.
    #[error(transparent)]
    Denied(#[from] Denial),
}

impl ReportError {
    /// A stable word for the kind of error, the same in every language.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::OtherHop => "other_hop",
            Self::Forged => "bad_signature",
            Self::NeedsVerifier(_) => "needs_verifier",
            Self::OtherTask(_) => "other_task",
            Self::Shape(_) => "shape",
            Self::Receipt(_) => "receipt",
            Self::Unconfirmed { .. } => "unconfirmed",
            Self::Denied(denial) => denial.reason().as_str(),
        }
    }
}

impl From<Malformed> for ReportError {
    fn from(Malformed(why): Malformed) -> Self {
        Self::Malformed(why)
    }
}

const CREDENTIAL: &str =
    "it holds a token, key, proof or approval, and a report carries no authority";

pub(crate) fn sign(
    token: &Token,
    secret: &Secret,
    task: &str,
    payload: &impl Serialize,
    receipts: &[&str],
) -> Result<String, Error> {
    let refuse = |Malformed(why)| Error::invalid("report", why);
    let payload =
        serde_json::to_string(payload).map_err(|error| Error::invalid("report", error))?;
    json::parse(&payload)?;
    Malformed::unless(!holds_credential(&payload) && !holds_credential(task), CREDENTIAL)
        .map_err(refuse)?;
    Malformed::unless(receipts.len() <= limits::RECEIPTS, TOO_MANY_RECEIPTS).map_err(refuse)?;
    let receipts: Result<Vec<_>, _> = receipts.iter().map(|text| receipt::decode(text)).collect();
    let receipts = receipts.map_err(|malformed| malformed.in_a("receipt"))?;
    let hops = token.views();
    let body = Writer::collect(|writer| {
        hops.iter()
            .fold(writer.array(4).array(hops.len()), |writer, hop| writer.bytes(hop.header.bytes));
        writer.text(task).text(&payload);
        receipts.iter().fold(writer.array(receipts.len()), |writer, receipt| writer.bytes(receipt));
    });
    let bytes = wire::frame([&*body].into_iter(), &secret.mac(Label::REPORT, &body));
    Kind::REPORT.check_size(&bytes).map_err(refuse)?;
    Ok(Kind::REPORT.encode(&bytes))
}

/// Checks a report from `hop` with the secret of `lead`, and `key_of` for bound agents below it.
pub(crate) fn verify<T: DeserializeOwned>(
    lead: &Token,
    secret: &Secret,
    key_of: impl Fn(&str) -> Option<Secret>,
    text: &str,
    hop: &HopId,
    task: &str,
) -> Result<Report<T>, ReportError> {
    let bytes = Kind::REPORT.decode_to_vec(text)?;
    let (body, mac) = wire::read_message(&bytes)?;
    let mut headers = Headers::new();
    let (claimed_task, payload, receipts) =
        super::read_whole(body, |body| read_body(body, &mut headers))?;

    let headers: Vec<_> = headers.iter().collect();
    let (above, below) =
        headers.split_at_checked(lead.views().len()).ok_or(ReportError::OtherHop)?;
    let reporter = below.last().ok_or(ReportError::OtherHop)?;
    let extends_lead =
        above.iter().map(|header| header.bytes).eq(lead.views().iter().map(|hop| hop.header.bytes));
    if !extends_lead || !headers.iter().flat_map(|header| header.nonce).eq(hop.as_bytes()) {
        return Err(ReportError::OtherHop);
    }
    let signer = below.iter().try_fold(secret.clone(), |secret, header| {
        let key = header.bound.then(|| {
            key_of(header.agent).ok_or_else(|| ReportError::NeedsVerifier(quote(header.agent)))
        });
        Ok::<_, ReportError>(
            Link::new(secret.mac(Label::HOP, header.bytes), key.transpose()?.as_ref())
                .secret()
                .clone(),
        )
    })?;
    if !signer.mac(Label::REPORT, body).matches(mac) {
        return Err(ReportError::Forged);
    }

    if claimed_task != task {
        return Err(ReportError::OtherTask(quote(claimed_task)));
    }
    let receipts =
        receipts.read(Reader::bytes).map(|bytes| receipt::verify(bytes, secret, lead.depth(), hop));
    Ok(Report {
        hop: hop.clone(),
        agent: reporter.agent.to_owned(),
        bound: reporter.bound,
        task: task.to_owned(),
        receipts: receipts.collect::<Result<_, _>>()?,
        payload: shape(payload)?,
    })
}

const TOO_MANY_RECEIPTS: &str = "it has more than 1,000 receipts";

fn read_body<'a>(
    body: &mut Reader<'a>,
    headers: &mut Headers<'a>,
) -> Result<(&'a str, &'a str, Items<'a>), Malformed> {
    body.tuple(4)?;
    for _ in 0..body.array()? {
        headers.append(body.bytes()?)?;
    }
    let (task, payload, receipts) = (body.text()?, body.text()?, body.items(Reader::bytes)?);
    Malformed::unless(receipts.read(Reader::bytes).count() <= limits::RECEIPTS, TOO_MANY_RECEIPTS)?;
    Ok((task, payload, receipts))
}

fn shape<T: DeserializeOwned>(payload: &str) -> Result<T, ReportError> {
    // A parser's message can repeat the child's words, so it is quoted like them.
    let refuse = |why: String| ReportError::Shape(quote(&why));
    let payload = json::parse(payload).map_err(|error| refuse(error.to_string()))?;
    // Written out again, so that no escape hides one.
    if holds_credential(&payload.to_string()) {
        return Err(ReportError::Shape(CREDENTIAL.into()));
    }
    T::deserialize(payload).map_err(|error| refuse(error.to_string()))
}
