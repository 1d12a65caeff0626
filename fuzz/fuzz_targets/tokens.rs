//! Any text as a token, and any bytes as its frame, so that base64 does not stand in the way.

#![no_main]

use subgrant::{Reason, Token};
use subgrant_fuzz::{VERIFIER, action, assert_harmless, by_hand, token};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match str::from_utf8(bytes) {
    Ok(text) => check_unsigned(text),
    Err(_) => check_unsigned(&by_hand::to_text(by_hand::TOKEN, bytes)),
});

/// Holds text that nobody signed against the parser and the verifier.
fn check_unsigned(input: &str) {
    let parsed = Token::parse(input);
    if let Ok(token) = &parsed {
        assert!(input.contains(&token.expose()), "a token has a second spelling");
        serde_json::to_string(&token.inspect()).unwrap();
        assert_harmless(&token.effective().to_string().replace('\n', " "));
    }
    match VERIFIER.authorize(input, &action("Read").tier(1)) {
        Ok(_) => {
            // The fuzzer can mend a faulty vector, so the tag is computed again, not looked up.
            let text = parsed.unwrap().expose();
            let parts = by_hand::parts(&text);
            let below = parts[1..parts.len() - 1].iter();
            let genuine =
                below.fold(by_hand::mint(&parts[0]), |token, hop| by_hand::append(&token, hop));
            assert!(text == genuine || text == token("older key"), "a forged token is allowed");
        }
        Err(denial) => {
            assert!(parsed.is_err() || denial.reason() != Reason::Malformed);
            assert_harmless(&denial.to_string());
        }
    }
}
