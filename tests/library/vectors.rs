//! The shared vectors, run as `tests/vectors/README.md` says.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use subgrant::*;

fn keyring() -> Keyring {
    Keyring::from_json(include_str!("../vectors/keyring.json")).unwrap()
}

fn parse(file: &str) -> Value {
    serde_json::from_str(file).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Facts {
    scope: String,
    tier: Option<u8>,
    paths: Option<Vec<String>>,
    recursive: Option<bool>,
    #[serde(default)]
    classes: BTreeMap<String, u8>,
    arguments: Option<String>,
    cost: Option<Amount>,
    caller: Option<String>,
}

fn with_action<T>(facts: &Value, then: impl FnOnce(Action<'_>) -> T) -> T {
    let facts = Facts::deserialize(facts).unwrap();
    let arguments: Option<Arguments> = facts.arguments.map(|json| json.parse().unwrap());
    let mut action = Action::new(&facts.scope);
    action = facts.tier.into_iter().fold(action, Action::tier);
    action = facts.paths.iter().fold(action, |action, paths| action.paths(paths));
    action = facts.classes.iter().fold(action, |action, (name, &level)| action.class(name, level));
    action = arguments.iter().fold(action, Action::arguments);
    action = facts.cost.into_iter().fold(action, Action::cost);
    action = facts.caller.as_deref().into_iter().fold(action, Action::caller);
    then(if facts.recursive == Some(false) { action.non_recursive() } else { action })
}

#[test]
fn keys() {
    let keyring = keyring();
    for (name, key) in parse(include_str!("../vectors/keys.json")).as_object().unwrap() {
        let (id, owner, expected) =
            (text(&key["key_id"]).parse().unwrap(), text(&key["owner"]), text(&key["text"]));
        let (derived, reread) = match text(&key["kind"]) {
            "agent" => (
                keyring.agent_key_under(id, owner).unwrap().expose(),
                expected.parse::<AgentKey>().unwrap().expose(),
            ),
            _ => (
                keyring.approver_key_under(id, owner).unwrap().expose(),
                expected.parse::<ApproverKey>().unwrap().expose(),
            ),
        };
        assert_eq!([derived, reread], [expected; 2], "{name}");
    }
}

#[test]
fn decisions() {
    let tokens = parse(include_str!("../vectors/tokens.json"));
    let file = parse(include_str!("../vectors/decisions.json"));
    let (keyring, now): (_, Timestamp) = (keyring(), text(&file["now"]).parse().unwrap());
    for case in file["cases"].as_array().unwrap() {
        let token = &tokens[text(&case["token"])];
        let verifier = match case["stateless"].as_bool() {
            Some(true) => Verifier::stateless(&keyring),
            _ => Verifier::new(&keyring, Arc::new(MemoryStore::new())),
        };
        let verifier = verifier.audience(text(&file["audience"]));
        with_action(&case["action"], |action| {
            let action = case["proof"]["text"].as_str().into_iter().fold(action, Action::proof);
            let action =
                case["approval"]["text"].as_str().into_iter().fold(action, Action::approval);
            let dry_run = (verifier.verify(text(&token["text"])))
                .and_then(|verified| verifier.check(&verified, &action.clone().at(now)));
            let decision =
                verifier.clone().clock(move || now).authorize(text(&token["text"]), &action);
            assert_eq!(dry_run, decision, "{}", case["name"]);
            let decision = json!(DecisionJson::from(&decision));
            for (field, expected) in case["expect"].as_object().unwrap() {
                assert_eq!(&decision[field], expected, "{}: {decision}", case["name"]);
            }
            if decision["decision"] == "allow" {
                assert_eq!(decision["hop"], token["id"]);
            }
        });
    }
}

#[test]
fn reports() {
    let tokens = parse(include_str!("../vectors/tokens.json"));
    let keys = parse(include_str!("../vectors/keys.json"));
    for case in parse(include_str!("../vectors/reports.json"))["cases"].as_array().unwrap() {
        let token = Token::parse(text(&tokens[text(&case["lead"])]["text"])).unwrap();
        let key = case["lead_key"].as_str().map(|name| text(&keys[name]["text"]).parse().unwrap());
        let hop = text(&tokens[text(&case["hop"])]["id"]).parse().unwrap();
        let outcome = (Holder::with_keys(token, key).unwrap())
            .verify_report::<Value>(text(&case["report"]["text"]), &hop, text(&case["task"]))
            .and_then(|report| {
                assert_eq!(report.payload, parse(text(&case["report"]["payload"])));
                case.get("confirm").map_or(Ok(()), |claim| {
                    let result = parse(text(&claim["result"]));
                    with_action(&claim["action"], |call| {
                        report.confirm(&call, Some(&result)).map(drop)
                    })
                })
            });
        let code = outcome.as_ref().map_or_else(ReportError::code, |()| "ok");
        assert_eq!(code, case["expect"], "{}", case["name"]);
    }
}
