//! The application's handlers and audit hook, called from within a decision.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, mpsc};

use napi::Env;
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use serde::Serialize;
use serde_json::Value;
use subgrant::audit::Record;
use subgrant::{Action, Verifier};

use crate::convert::data;

/// One JavaScript function that serves every hook of one request. It gets a [`Question`], and
/// answers whether the call may go on.
pub type Callback<'a> = Function<'a, String, bool>;

#[derive(Serialize)]
#[serde(untagged)]
enum Question<'a> {
    Custom { custom: &'a str, value: Value },
    Audit { record: &'a Record },
}

/// A [`Callback`] in the form that the library takes. Any failure to call it is a no.
#[derive(Clone)]
pub struct Hooks(Arc<dyn Fn(String) -> bool + Send + Sync>);

thread_local! {
    /// An `Env` must stay on its thread, and the library's hooks must be `Send`.
    static ENV: Cell<Option<Env>> = const { Cell::new(None) };
}

impl Hooks {
    /// For a request that runs on JavaScript's thread.
    pub fn direct(env: &Env, callback: &Callback<'_>) -> napi::Result<Self> {
        let callback = callback.create_ref()?;
        ENV.set(Some(*env));
        Ok(Self(Arc::new(move |question| {
            let answer = |env| callback.borrow_back(&env)?.call(question);
            ENV.get().is_some_and(|env| answer(env).unwrap_or(false))
        })))
    }

    /// For a request that runs on another thread, which waits for the event loop.
    pub fn queued(callback: &Callback<'_>) -> napi::Result<Self> {
        let callback = callback.build_threadsafe_function().build()?;
        Ok(Self(Arc::new(move |question| {
            let (reply, answer) = mpsc::channel();
            let mode = ThreadsafeFunctionCallMode::NonBlocking;
            callback.call_with_return_value(question, mode, move |clears, _| {
                reply
                    .send(clears.unwrap_or(false))
                    .map_err(|error| napi::Error::from_reason(error.to_string()))
            });
            answer.recv().unwrap_or(false)
        })))
    }

    pub fn handle(&self, verifier: Verifier, name: &str) -> Verifier {
        let (Self(ask), custom) = (self.clone(), name.to_owned());
        verifier.custom(name, move |value: Value, _: &Action<'_>| {
            ask(data(&Question::Custom { custom: &custom, value }))
        })
    }

    pub fn record(&self, record: &Record) -> io::Result<()> {
        let recorded = self.0(data(&Question::Audit { record }));
        recorded.then_some(()).ok_or_else(|| io::Error::other("the audit hook failed"))
    }
}
