//! The shared vectors, which hold what no command makes: wider hops appended by hand, unknown
//! caveats and other spellings of a token.

use serde_json::Value;

use crate::{Machine, Outcome};

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn flags(case: &Value) -> Vec<String> {
    let mut flags = Vec::new();
    for (fact, value) in case["action"].as_object().unwrap() {
        match (fact.as_str(), value) {
            ("paths", Value::Array(paths)) if paths.is_empty() => flags.push("--no-paths".into()),
            ("paths", Value::Array(paths)) => {
                flags.extend(paths.iter().map(|path| format!("--path={}", text(path))));
            }
            ("classes", Value::Object(classes)) => {
                flags.extend(classes.iter().map(|(name, level)| format!("--class={name}={level}")));
            }
            ("recursive", _) => flags.extend((value == false).then(|| "--non-recursive".into())),
            ("arguments", _) => flags.push(format!("--args={}", text(value))),
            _ => flags.push(format!("--{fact}={}", text(value))),
        }
    }
    for message in ["proof", "approval"] {
        flags.extend(case[message]["text"].as_str().map(|text| format!("--{message}={text}")));
    }
    flags
}

#[test]
fn check_decides_as_the_vectors_say() {
    let m = Machine::with_keyring(include_str!("../../../../tests/vectors/keyring.json"));
    let [tokens, file] = [
        include_str!("../../../../tests/vectors/tokens.json"),
        include_str!("../../../../tests/vectors/decisions.json"),
    ]
    .map(|json| serde_json::from_str::<Value>(json).unwrap());
    let check = format!("check --json --at {} --audience {}", file["now"], file["audience"]);
    // The command line always has a store.
    let cases = file["cases"].as_array().unwrap().iter().filter(|case| case["stateless"] != true);
    for case in cases {
        let token = text(&tokens[text(&case["token"])]["text"]);
        let decision = Outcome::of(m.command(&check).args(flags(case)), token).json();
        for (field, expected) in case["expect"].as_object().unwrap() {
            assert_eq!(&decision[field], expected, "{}: {decision}", case["name"]);
        }
    }
}
