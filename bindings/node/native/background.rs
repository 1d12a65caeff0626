//! Work that may wait for a disk or a network.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::{Either, Object, ToNapiValue};
use napi::{Env, Result};

use crate::failure::{Failure, Fallible};

/// A value, or the promise of it. `Result` must stay out of this alias: `#[napi]` knows it by its
/// name, and would otherwise return an error where it should throw it.
pub type Answer<'env, T> = Either<T, Object<'env>>;

/// Runs `work` here unless it `waits`: another thread costs far more than a decision in memory.
pub fn answer<T: ToNapiValue + Send + 'static>(
    env: &Env,
    waits: bool,
    work: impl FnOnce() -> Fallible<T> + Send + 'static,
) -> Result<Answer<'_, T>> {
    if waits { promise(env, work).map(Either::B) } else { Ok(Either::A(work()?)) }
}

/// Runs `work` on another thread, and gives the promise of its result.
///
/// libuv's pool would not do: a slow store would hold its four threads against the application's
/// own file and DNS calls, and `process.exit` would wait for a thread that waits for a hook.
pub fn promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> Fallible<T> + Send + 'static,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    blocking::unblock(move || {
        let outcome = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Failure::new("internal", "the native library panicked")));
        deferred.resolve(move |_| Ok(outcome?));
    })
    .detach();
    Ok(promise)
}
