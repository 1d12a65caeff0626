//! Any text is a catalog or an error that can be shown.
#![no_main]

use subgrant_gateway::Catalog;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = text.parse::<Catalog>() {
        assert!(!error.to_string().is_empty());
    }
});
