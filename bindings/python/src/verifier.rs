//! Decides actions.

use pyo3::prelude::*;
use subgrant::{Denial, HopId, Reason, ToolOutcome};
use subgrant_bindings::Facts;

use crate::convert::{Argument, Keywords, Text, module};
use crate::credential::Credential;
use crate::decision::Decision;
use crate::error::{Error, Result};
use crate::holder::Holder;
use crate::keys::Keyring;
use crate::messages::Report;
use crate::setup::Setup;
use crate::store::Store;
use crate::token::Verified;
use crate::{action, grant, json};

const NO_TOKEN: &str = "no token is in use; call the tool inside `with subgrant.use(token)`";

/// Decides whether a token allows an action. Threads and tasks may share one.
#[pyclass(frozen, module = "subgrant")]
pub struct Verifier(pub Setup);

#[pymethods]
impl Verifier {
    #[new]
    #[pyo3(signature = (keyring, store, **options))]
    fn new(keyring: &Keyring, store: &Store, options: Option<&Keywords<'_>>) -> Result<Self> {
        Setup::new(keyring, Some(store))?.with_options(options).map(Self)
    }

    #[staticmethod]
    #[pyo3(signature = (keyring, **options))]
    fn stateless(keyring: &Keyring, options: Option<&Keywords<'_>>) -> Result<Self> {
        Setup::new(keyring, None)?.with_options(options).map(Self)
    }

    #[getter]
    fn audience(&self) -> &str {
        self.0.audience()
    }

    #[getter]
    fn aio<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        module!(this.py(), "subgrant._aio")?.call_method1("AsyncVerifier", (this,))
    }

    #[pyo3(signature = (token, scope, **facts))]
    fn authorize(
        &self,
        token: &Bound<'_, PyAny>,
        scope: Text,
        facts: Option<&Keywords<'_>>,
    ) -> Result<Decision> {
        let (credential, facts) = (Credential::read(token)?, action::read(facts)?);
        let decide = |verifier: &_| credential.decide(verifier, &facts.action(&scope));
        self.0.run(token.py(), decide).map(Decision)
    }

    #[pyo3(signature = (token, scope, **facts))]
    fn require(
        &self,
        token: &Bound<'_, PyAny>,
        scope: Text,
        facts: Option<&Keywords<'_>>,
    ) -> Result<Decision> {
        Ok(Decision(Ok(self.authorize(token, scope, facts)?.0?)))
    }

    /// `require` for the guard, with the arguments that a tool was `given` and the names of
    /// those that hold paths, which this resolves.
    #[pyo3(signature = (token, scope, given, path_arguments, **facts))]
    fn _require_call(
        &self,
        token: &Bound<'_, PyAny>,
        scope: Text,
        given: &Bound<'_, PyAny>,
        path_arguments: Option<Vec<String>>,
        facts: Option<&Keywords<'_>>,
    ) -> Result<()> {
        let credential = (!token.is_none()).then(|| Credential::read(token)).transpose()?;
        let mut facts = Facts { path_arguments, ..action::read(facts)? };
        // A model chose these values, so an ambiguous one is a denial, to be audited.
        let arguments = match json::read_arguments(Argument::new("arguments", given)) {
            Err(Error::Library(why)) => Err(Denial::new(Reason::Argument, why.to_string())),
            read => Ok(read?),
        };
        self.0.run(token.py(), |verifier| {
            let Some(credential) = credential else {
                let denial = Denial::new(Reason::Malformed, NO_TOKEN);
                let _audited = verifier.refuse("", &facts.action(&scope), denial.clone());
                return Err(denial.into());
            };
            let text = credential.text();
            let refuse = |why| verifier.refuse(&text, &facts.action(&scope), why);
            facts.arguments = Some(arguments.map_err(refuse)?);
            if let Some(holder) = credential.bound_holder() {
                let proof = holder.prove(verifier.name(), &facts.action(&scope))?;
                facts.proof = Some(proof.into());
            }
            self.0.own_files.authorize(verifier, &text, &scope, facts)??;
            Ok(())
        })
    }

    #[getter]
    fn _may_block(&self) -> bool {
        self.0.may_block()
    }

    /// Whether a guard must look at a disk even if its tool declares no path.
    fn _confines_arguments(&self, token: &Bound<'_, PyAny>, scope: Text) -> bool {
        self.verify(token).is_ok_and(|token| token.0.confines_arguments(&scope))
    }

    fn verify(&self, token: &Bound<'_, PyAny>) -> Result<Verified> {
        self.with_verified(token, |_, verified| Ok(Verified(verified)))
    }

    #[pyo3(signature = (lead, *, agent, scopes, **terms))]
    fn subagent(
        &self,
        lead: &Bound<'_, PyAny>,
        agent: Text,
        scopes: &Bound<'_, PyAny>,
        terms: Option<&Keywords<'_>>,
    ) -> Result<Holder> {
        let grant = grant::read(&agent, terms)?.scopes(Argument::new("scopes", scopes).strings()?);
        let credential = Credential::read(lead)?;
        self.with_verified(lead, |verifier, verified| {
            let grant = verifier.pass_down(&verified, grant)?;
            Ok(Holder(match credential {
                Credential::Holder(holder) => holder.spawn(grant)?,
                _ => subgrant::Holder::new(verified.token().clone())?.spawn(grant)?,
            }))
        })
    }

    fn usage<'py>(&self, token: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        let usage = self.with_verified(token, |verifier, token| Ok(verifier.usage(&token)?))?;
        json::record(token.py(), "HopUsage", &usage)
    }

    fn charge(&self, token: &Bound<'_, PyAny>, cost: &Bound<'_, PyAny>) -> Result<()> {
        let cost = Argument::new("cost", cost).amount()?;
        self.with_verified(token, |verifier, token| Ok(verifier.charge(&token, cost)?))
    }

    #[pyo3(signature = (token, hop, *, proof = None))]
    fn revoke(&self, token: &Bound<'_, PyAny>, hop: Text, proof: Option<Text>) -> Result<()> {
        let hop: HopId = hop.parse()?;
        let proof = match Credential::read(token)?.bound_holder() {
            Some(holder) => Some(holder.prove_revocation(self.audience(), &hop)?),
            None => proof.map(|proof| proof.to_string()),
        };
        self.with_verified(token, |verifier, token| {
            Ok(verifier.revoke(&token, &hop, proof.as_deref())?)
        })
    }

    #[pyo3(signature = (token, scope, *, result, failed = false, **facts))]
    fn receipt(
        &self,
        token: &Bound<'_, PyAny>,
        scope: Text,
        result: &Bound<'_, PyAny>,
        failed: bool,
        facts: Option<&Keywords<'_>>,
    ) -> Result<String> {
        let (result, facts) = (json::read(Argument::new("result", result))?, action::read(facts)?);
        let outcome = if failed { ToolOutcome::Error } else { ToolOutcome::Success };
        self.with_verified(token, |verifier, token| {
            Ok(verifier.receipt(&token, &facts.action(&scope), &result, outcome)?)
        })
    }

    #[pyo3(signature = (lead, report, *, hop, task, shape = None))]
    fn verify_report(
        &self,
        lead: &Bound<'_, PyAny>,
        report: Text,
        hop: Text,
        task: Text,
        shape: Option<&Bound<'_, PyAny>>,
    ) -> Result<Report> {
        let report = self.with_verified(lead, |verifier, lead| {
            Ok(verifier.verify_report(&lead, &report, &hop.parse()?, &task)?)
        })?;
        Report::new(lead.py(), report, shape)
    }
}

impl Verifier {
    fn with_verified<T: Send>(
        &self,
        token: &Bound<'_, PyAny>,
        work: impl FnOnce(&subgrant::Verifier, subgrant::Verified) -> Result<T> + Send,
    ) -> Result<T> {
        let credential = Credential::read(token)?;
        self.0.run(token.py(), |verifier| work(verifier, verifier.verify(&credential.text())?))
    }
}
