//! Reads Python's values strictly. An error names the argument and its type, never its value.

use std::ops::Deref;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyInt, PyMapping, PyString, PyType};
use subgrant::text::quote;
use subgrant::{Amount, Timestamp};

use crate::error::{Error, Result, invalid};

/// The `**keywords` of a call.
pub type Keywords<'py> = Bound<'py, PyDict>;

/// One argument, with the name under which errors mention it.
#[derive(Clone, Copy)]
pub struct Argument<'a, 'py> {
    pub name: &'a str,
    pub value: &'a Bound<'py, PyAny>,
}

/// Hands `read` each keyword argument.
pub fn each_keyword(
    keywords: Option<&Keywords<'_>>,
    mut read: impl FnMut(Argument<'_, '_>) -> Result<()>,
) -> Result<()> {
    keywords.into_iter().flatten().try_for_each(|(name, value)| {
        read(Argument::new(Argument::new("a keyword", &name).text()?, &value))
    })
}

/// A module of Python's, imported once.
macro_rules! module {
    ($py:expr, $name:literal) => {{
        static MODULE: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
        let module = MODULE.get_or_try_init($py, || $py.import($name).map(Bound::unbind));
        module.map(|module| module.bind($py))
    }};
}
pub(crate) use module;

/// The class that makes `decimal.Decimal`s.
pub fn decimal(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

impl<'a, 'py> Argument<'a, 'py> {
    pub fn new(name: &'a str, value: &'a Bound<'py, PyAny>) -> Self {
        Self { name, value }
    }

    /// `None` is the same as leaving the argument out.
    pub fn optional<T>(self, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        (!self.value.is_none()).then(|| read(self)).transpose()
    }

    pub fn text(self) -> Result<&'a str> {
        let text = self.value.cast::<PyString>().ok().and_then(|text| text.to_str().ok());
        text.ok_or_else(|| self.is_not_text())
    }

    pub fn string(self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub fn parsed<T: FromStr<Err = subgrant::Error>>(self) -> Result<T> {
        Ok(self.text()?.parse()?)
    }

    pub fn flag(self) -> Result<bool> {
        self.value.extract().map_err(|_| self.is_not("True or False"))
    }

    pub fn count<T: TryFrom<u64>>(self) -> Result<T> {
        if !self.value.is_instance_of::<PyInt>() || self.value.is_instance_of::<PyBool>() {
            return Err(self.is_not("an int"));
        }
        let count = self.value.extract::<u64>().ok().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| self.invalid("is negative or too large"))
    }

    pub fn amount(self) -> Result<Amount> {
        /// Past this, an exponent is not worth writing out: the amount is refused anyway.
        const WIDEST: i64 = 40;
        let value = self.value;
        if value.is_instance_of::<PyString>() {
            self.parsed()
        } else if value.is_instance_of::<PyInt>() {
            Ok(self.count::<u64>()?.to_string().parse()?)
        } else if value.is_instance(decimal(value.py())?)? {
            let exponent: i64 = value.call_method0("adjusted")?.extract()?;
            let format = if exponent.abs() < WIDEST { "f" } else { "e" };
            Argument::new(self.name, &value.call_method1("__format__", (format,))?).parsed()
        } else {
            Err(self.is_not("a Decimal, an int or a str like \"0.25\""))
        }
    }

    pub fn duration(self) -> Result<Duration> {
        if self.value.is_instance_of::<PyString>() {
            return Ok(subgrant::parse_duration(self.text()?)?);
        }
        self.value.extract().map_err(|_| self.is_not("a positive timedelta or a str like \"30m\""))
    }

    pub fn instant(self) -> Result<Timestamp> {
        if self.value.is_instance_of::<PyString>() {
            return self.parsed();
        }
        (self.value.extract::<SystemTime>().map(Timestamp::from))
            .map_err(|_| self.is_not("a datetime after 1970 with a time zone, or RFC 3339 text"))
    }

    pub fn path(self) -> Result<String> {
        if self.value.is_instance_of::<PyString>() {
            return self.string();
        }
        let path =
            self.value.call_method0("__fspath__").map_err(|_| self.is_not("a str or a Path"))?;
        Argument::new(self.name, &path).string()
    }

    /// The items of any iterable but a string, whose items would be its letters.
    pub fn list<T>(self, read: impl Fn(Argument<'_, 'py>) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.try_iter().ok().filter(|_| !self.value.is_instance_of::<PyString>());
        let items = items.ok_or_else(|| self.is_not("a list, even of one"))?;
        items.map(|item| read(Argument::new(self.name, &item?))).collect()
    }

    pub fn strings(self) -> Result<Vec<String>> {
        self.list(|item| item.string())
    }

    pub fn paths(self) -> Result<Vec<String>> {
        self.list(|item| item.path())
    }

    /// The entries of a mapping whose keys are strings.
    pub fn entries<T>(
        self,
        read: impl Fn(Argument<'_, 'py>) -> Result<T>,
    ) -> Result<Vec<(String, T)>> {
        let mapping = self.value.cast::<PyMapping>().map_err(|_| self.is_not("a dict"))?;
        let entries = mapping.items()?.into_iter().map(|entry| {
            let (key, value): (Bound<'py, PyAny>, Bound<'py, PyAny>) = entry.extract()?;
            let key = Argument::new("a key of a dict", &key).text()?;
            Ok((key.to_owned(), read(Argument::new(key, &value))?))
        });
        entries.collect()
    }

    pub fn callable(self) -> Result<Py<PyAny>> {
        let callable = self.value.is_callable().then(|| self.value.clone().unbind());
        callable.ok_or_else(|| self.is_not("a function"))
    }

    #[cold]
    pub fn is_not(self, expected: &str) -> Error {
        let found = self.value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        PyTypeError::new_err(format!("{} must be {expected}; got {found}", quote(self.name))).into()
    }

    /// Python's own error would carry the whole string, which may be a secret.
    #[cold]
    fn is_not_text(self) -> Error {
        if self.value.is_instance_of::<PyString>() {
            self.invalid("is not valid Unicode")
        } else {
            self.is_not("a str")
        }
    }

    #[cold]
    pub fn invalid(self, why: &str) -> Error {
        invalid("value", format!("{} {why}", quote(self.name)))
    }

    /// A misspelt restriction must not be dropped.
    #[cold]
    pub fn unexpected(self) -> Error {
        PyTypeError::new_err(format!("unexpected keyword argument {}", quote(self.name))).into()
    }
}

/// Text for a message, without any credential in it.
#[pyfunction]
#[pyo3(name = "_quote")]
pub fn quoted(text: Text) -> String {
    quote(&text)
}

/// A `str` parameter. Unlike a `&str`, it fails without showing the text, which may be a secret.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a str);

impl<'a> FromPyObject<'a, '_> for Text<'a> {
    type Error = Error;

    fn extract(value: Borrowed<'a, '_, PyAny>) -> Result<Self> {
        value.extract().map(Self).map_err(|_| Argument::new("the argument", &value).is_not_text())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

/// A parameter that names a file. Like [`Text`], it fails without showing the name.
pub struct File(pub PathBuf);

impl FromPyObject<'_, '_> for File {
    type Error = Error;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> Result<Self> {
        let argument = Argument::new("path", &value);
        value
            .extract()
            .map(Self)
            .map_err(|_| argument.is_not("a str or a Path that can name a file"))
    }
}
