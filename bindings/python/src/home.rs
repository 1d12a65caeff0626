//! The folder that the command line uses.

use std::path::Path;

use pyo3::prelude::*;

use crate::convert::{File, Keywords};
use crate::error::Result;
use crate::keys::Keyring;
use crate::setup::Setup;
use crate::store::Store;
use crate::verifier::Verifier;

/// The folder with the keyring, store and audit log that the command line uses.
#[pyclass(frozen, module = "subgrant")]
pub struct Home(subgrant_host::Home);

#[pymethods]
impl Home {
    #[new]
    #[pyo3(signature = (path = None))]
    fn new(path: Option<File>) -> Result<Self> {
        Ok(Self(match path {
            Some(File(path)) => {
                subgrant_host::Home::at(std::path::absolute(path).map_err(PyErr::from)?)
            }
            None => subgrant_host::Home::from_env()?,
        }))
    }

    #[getter]
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn keyring(&self, py: Python<'_>) -> Result<Keyring> {
        Keyring::load(py, File(self.0.keyring_file().path().into()), true)
    }

    fn store(&self, py: Python<'_>) -> Result<Store> {
        Ok(Store(py.detach(|| self.0.store())?))
    }

    #[pyo3(signature = (**options))]
    fn verifier(&self, py: Python<'_>, options: Option<&Keywords<'_>>) -> Result<Verifier> {
        let setup = Setup::new(&self.keyring(py)?, Some(&self.store(py)?))?;
        setup.at_home(&self.0)?.with_options(options).map(Verifier)
    }
}
