//! Any text as a token.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| subgrant_fuzz::check_unsigned(text));
