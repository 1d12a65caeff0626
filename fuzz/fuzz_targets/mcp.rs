//! What a server would get is one line with no credential, and means what was checked.

#![no_main]

use subgrant::text::holds_credential;
use subgrant_mcp::screen;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match screen(bytes) {
        Ok(message) => {
            let text = message.text();
            assert!(!text.contains(['\n', '\r']) && !holds_credential(text));
            assert_eq!(screen(text.as_bytes()).expect("it passed once").text(), text);
        }
        Err(rejected) => assert!(!holds_credential(&rejected.to_string())),
    }
});
