//! Any bytes as a token's frame, so that base64 does not stand in the fuzzer's way.

#![no_main]

use subgrant_fuzz::{by_hand, check_unsigned};

libfuzzer_sys::fuzz_target!(|frame: &[u8]| check_unsigned(&by_hand::to_text(
    by_hand::TOKEN,
    frame
)));
