//! Work that may wait for a disk or a network.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::Env;
use napi::bindgen_prelude::{Object, ToNapiValue};

use crate::failure::{Failure, Fallible};

/// Runs `work` on another thread, and gives the promise of its result.
///
/// libuv's pool would not do: a slow store would hold its four threads against the application's
/// own file and DNS calls, and `process.exit` would wait for a thread that waits for a hook.
pub fn promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> Fallible<T> + Send + 'static,
) -> napi::Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    blocking::unblock(move || {
        let outcome = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Failure::new("internal", "the native library panicked")));
        deferred.resolve(move |_| Ok(outcome?));
    })
    .detach();
    Ok(promise)
}
