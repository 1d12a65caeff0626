//! Any text as each small value that people type or save. What parses must print and parse again.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use subgrant::*;
use subgrant_fuzz::assert_harmless;

libfuzzer_sys::fuzz_target!(|text: &str| {
    round_trip::<Amount>(text);
    round_trip::<ArgRule>(text);
    round_trip::<Custom>(text);
    round_trip::<HopId>(text);
    round_trip::<KeyId>(text);
    round_trip::<PendingId>(text);
    round_trip::<Rate>(text);
    round_trip::<Timestamp>(text);
    if let Ok(duration) = parse_duration(text) {
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
    if let Ok(arguments) = text.parse::<Arguments>() {
        let plain = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        assert_eq!(
            plain.parse::<serde_json::Value>().unwrap().as_object(),
            Some(arguments.as_map())
        );
    }
    if let Ok(keyring) = Keyring::from_json(text) {
        assert_eq!(Keyring::from_json(&keyring.expose_json()).unwrap().list(), keyring.list());
    }
    if let Some(clean) = path::clean(text) {
        assert!(clean.starts_with('/') && !clean.split('/').any(|name| name == ".."));
        assert_eq!(path::clean(&clean).unwrap(), clean);
    }
    assert_safely_shown(text, &text::printable(text));
    assert_safely_shown(text, &text::quote(text));
});

fn assert_safely_shown(text: &str, shown: &str) {
    // An escape such as `\0` can make what is no keyring look like one.
    if text.contains("secret") && !text::holds_credential(text) {
        assert!(!shown.contains(char::is_control), "{shown:?}");
    } else {
        assert_harmless(shown);
    }
}

fn round_trip<T: FromStr<Err = Error> + Display + Debug + PartialEq>(text: &str) {
    match text.parse::<T>() {
        Ok(value) => assert_eq!(value.to_string().parse(), Ok(value)),
        Err(error) => assert_safely_shown(text, &error.to_string()),
    }
}
