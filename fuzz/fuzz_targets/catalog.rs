//! Any text is a catalog that can decide calls, or an error that can be shown.

#![no_main]

use subgrant::text::holds_credential;
use subgrant_fuzz::{VERIFIER, now, token};
use subgrant_gateway::{Call, Catalog, Gateway};
use subgrant_host::Paths;

libfuzzer_sys::fuzz_target!(|text: &str| match text.parse::<Catalog>() {
    Ok(catalog) => {
        let gateway = Gateway::new(VERIFIER.clone().clock(now), catalog, Paths::absolute_only());
        let none = token("no scopes");
        for call in [Call::route(none, "GET", "/notes/a"), Call::resource(none, "wiki://public/a")]
        {
            assert!(gateway.decide(&call).is_err(), "a catalog grants a scope");
        }
    }
    Err(error) => assert!(!holds_credential(&error.to_string())),
});
