//! A verifier's options, and the bridge to the Python functions among them.

use std::io;
use std::path::{Path, PathBuf};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde_json::Value;
use subgrant::audit::Record;
use subgrant::{Action, Verifier};
use subgrant_bindings::{Keys, OwnFiles};
use subgrant_host::{AuditLog, Home};

use crate::convert::{Argument, Keywords, each_keyword};
use crate::error::Result;
use crate::json;
use crate::keys::Keyring;
use crate::store::Store;

/// A verifier, with what must happen around each call to it.
pub struct Setup {
    verifier: Verifier,
    keys: Keys,
    clock: Option<Py<PyAny>>,
    log: Option<PathBuf>,
    has_hooks: bool,
    pub own_files: OwnFiles,
}

impl Setup {
    pub fn new(keyring: &Keyring, store: Option<&Store>) -> Result<Self> {
        let verifier = match store {
            Some(store) => Verifier::new(keyring.0.current()?, store.0.clone()),
            None => Verifier::stateless(keyring.0.current()?),
        };
        let own_files = OwnFiles(keyring.0.path().map(Path::to_owned).into_iter().collect());
        let keys = keyring.0.clone();
        Ok(Self { verifier, keys, clock: None, log: None, has_hooks: false, own_files })
    }

    pub fn at_home(mut self, home: &Home) -> Result<Self> {
        self.own_files.0.push(std::path::absolute(home.path()).map_err(PyErr::from)?);
        Ok(Self { log: Some(home.audit_path()), ..self })
    }

    pub fn with_options(mut self, options: Option<&Keywords<'_>>) -> Result<Self> {
        let (mut audience, mut on_decision, mut handlers) = (None, None, Vec::new());
        let (mut require_bound, mut require_registered) = (false, false);
        each_keyword(options, |option| {
            match option.name {
                "audience" => audience = option.optional(Argument::string)?,
                "require_bound" => require_bound = option.flag()?,
                "require_registered" => require_registered = option.flag()?,
                "custom" => handlers = option.entries(|handler| handler.callable())?,
                "audit_log" => self.log = Some(option.path()?.into()),
                "on_decision" => on_decision = option.optional(Argument::callable)?,
                "clock" => self.clock = option.optional(Argument::callable)?,
                _ => return Err(option.unexpected()),
            }
            Ok(())
        })?;

        self.has_hooks = on_decision.is_some() || !handlers.is_empty();
        let mut verifier = self.verifier;
        if let Some(audience) = audience {
            verifier = verifier.audience(audience);
        }
        if require_bound {
            verifier = verifier.require_bound();
        }
        if require_registered {
            verifier = verifier.require_registered();
        }
        for (name, handler) in handlers {
            verifier = verifier.custom(name, move |value, action| clears(&handler, &value, action));
        }
        let path = self.log.as_ref().map(std::path::absolute).transpose().map_err(PyErr::from)?;
        self.own_files.0.extend(path.clone());
        let log = path.map(AuditLog::at);
        if log.is_some() || on_decision.is_some() {
            verifier = verifier.audit(move |record| {
                // Each gets the record even if the other fails.
                let told = on_decision.as_ref().map_or(Ok(()), |hook| tell(hook, record));
                log.as_ref().map_or(Ok(()), |log| log.append(record)).and(told)
            });
        }
        Ok(Self { verifier, ..self })
    }

    pub fn audience(&self) -> &str {
        self.verifier.name()
    }

    /// Runs `work`, and lets other threads run meanwhile if it may wait for a disk or a network.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Verifier) -> Result<T> + Send,
    ) -> Result<T> {
        let clocked;
        let mut verifier = &self.verifier;
        if let Some(clock) = &self.clock {
            let now = Argument::new("the clock's time", &clock.bind(py).call0()?).instant()?;
            clocked = verifier.clone().clock(move || now);
            verifier = &clocked;
        }
        if verifier.may_block() || !self.own_files.0.is_empty() {
            py.detach(|| {
                self.keys.current()?;
                work(verifier)
            })
        } else {
            work(verifier)
        }
    }

    /// Whether a call may wait for a disk, a network or a function of the application's.
    pub fn may_block(&self) -> bool {
        self.verifier.may_block() || !self.own_files.0.is_empty() || self.has_hooks
    }
}

/// Asks a custom caveat's handler. Only `True` clears, so a coroutine or an exception denies.
fn clears(handler: &Py<PyAny>, value: &Value, action: &Action<'_>) -> bool {
    let answer = call_back(handler, |py| {
        let arguments = action.all_arguments().cloned().unwrap_or_default();
        let call = (json::write(py, value)?, action.scope(), json::write(py, &arguments)?);
        Argument::new("a handler's answer", &handler.bind(py).call1(call)?).flag()
    });
    answer == Some(true)
}

fn tell(hook: &Py<PyAny>, record: &Record) -> io::Result<()> {
    let told = call_back(hook, |py| {
        if hook.bind(py).call1((json::write(py, record)?,))?.hasattr("__await__")? {
            return Err(PyTypeError::new_err("on_decision must not be async").into());
        }
        Ok(())
    });
    told.ok_or_else(|| io::Error::other("on_decision failed"))
}

/// An exception cannot cross the verifier, so it goes to `sys.unraisablehook`.
fn call_back<T>(function: &Py<PyAny>, call: impl FnOnce(Python<'_>) -> Result<T>) -> Option<T> {
    Python::attach(|py| {
        let report = |error| PyErr::from(error).write_unraisable(py, Some(function.bind(py)));
        call(py).map_err(report).ok()
    })
}
