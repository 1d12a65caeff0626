//! The commonest decision, with no string converted and nothing built.
//!
//! Node-API reads each string twice and into an allocation, which costs about a third of the
//! decision itself. So `src/shortcut.ts` writes the token, the scope and the path into one shared
//! buffer, and passes only where each ends.

use napi::bindgen_prelude::{Function, FunctionCallContext, Uint8Array, Unknown};
use napi::{Env, Result};
use subgrant::{Action, Verifier};

use crate::failure::Failure;
use crate::keys::Keyring;

/// A function of `(tokenEnd, scopeEnd, pathEnd, tier)` that gives `true` or throws. A negative
/// path end or tier is not stated. It owns its verifier, so no call has a handle to check.
pub fn function(
    env: &Env,
    keyring: Keyring,
    verifier: Verifier,
    frame: Uint8Array,
) -> Result<Function<'_, Unknown<'_>, bool>> {
    env.create_function_from_closure("authorize", move |call: FunctionCallContext<'_>| {
        let (token_end, scope_end, path_end, tier) = call.args::<(u32, u32, i32, i32)>()?;
        let (token, scope, path) = split(&frame, token_end, scope_end, path_end.try_into().ok())
            .ok_or_else(|| Failure::new("internal", "the frame does not hold a call"))?;
        let mut action = Action::new(scope);
        if let Ok(tier) = u8::try_from(tier) {
            action = action.tier(tier);
        }
        if let Some(path) = path {
            action = action.path(path);
        }
        keyring.current()?;
        verifier.authorize(token, &action).map_err(Failure::from)?;
        Ok(true)
    })
}

fn split(
    frame: &[u8],
    token_end: u32,
    scope_end: u32,
    path_end: Option<u32>,
) -> Option<(&str, &str, Option<&str>)> {
    let text = str::from_utf8(frame.get(..path_end.unwrap_or(scope_end) as usize)?).ok()?;
    let (text, path) = text.split_at_checked(scope_end as usize)?;
    let (token, scope) = text.split_at_checked(token_end as usize)?;
    Some((token, scope, path_end.and(Some(path))))
}
