//! Every stated limit, at its edge and past it. The numbers are those of `docs/format.md`.

use std::time::Duration;

use serde_json::{Value, json};
use subgrant::*;

use crate::by_hand;
use crate::support::*;

const COUNT: u64 = 1_000_000_000_000_000;

fn appended(entries: &[(u64, Cbor)]) -> Result<Token, Error> {
    Token::parse(&by_hand::append(&mint(lead()).expose(), &hop(entries)))
}

#[test]
fn a_token_has_at_most_8000_characters() {
    let padded =
        |bytes| mint(lead()).delegate(to("forger").scopes(["Read".into(), "x".repeat(bytes)]));
    let fits = (5_800..6_000).rfind(|&bytes| padded(bytes).is_ok()).unwrap();
    let longest = padded(fits).unwrap().expose();
    assert_eq!(longest.len(), 8_000);
    assert!(stateless().authorize(&format!("Bearer {longest}\n"), &read()).is_ok());
    assert_refused(padded(fits + 1), "longer than 8,000 characters");
    assert_refused(appended(&[(9, cbor!(format!("Read\0{}\0", "x".repeat(fits + 1))))]), "8,000");
    // It is the length that is named, so nothing was decoded.
    assert_refused(
        stateless().authorize(&format!("subg1_{}", "!".repeat(7_995)), &read()),
        "8,000",
    );
}

#[test]
fn a_chain_is_at_most_32_deep() {
    let world = World::new();
    let root = mint(lead().max_depth(32).steps(1));
    let deepest = (0..32).fold(root, |token, _| token.delegate(to("w")).unwrap());
    assert_eq!(world.call(&deepest, &read()).unwrap().depth(), 32);
    assert_eq!(parsed::<HopId>(&deepest.id().to_string()), deepest.id());
    assert_eq!(HopId::from_bytes(deepest.id().as_bytes()), Some(deepest.id()));
    assert_refused(deepest.delegate(to("w")), "depth 32");
    assert_refused(Token::parse(&by_hand::append(&deepest.expose(), &hop(&[]))), "32 delegations");
    assert_refused(keyring().mint("alice", lead().max_depth(33)), "over 32");
    assert!(format!("{}.{}", deepest.id(), "00".repeat(8)).parse::<HopId>().is_err());
    assert_eq!(HopId::from_bytes(&[0; 16 + 33 * 8]), None);
}

#[test]
fn a_name_has_1_to_128_bytes_in_at_most_8_segments() {
    let (longest, too_long) = ("é".repeat(64), "é".repeat(64) + "x");
    let agent = |name: &str| {
        let answers = [
            mint(lead()).delegate(to(name)).is_ok(),
            keyring().agent_key(name).is_ok(),
            store::Agent::new(name).is_ok(),
        ];
        assert_eq!(answers, [answers[0]; 3], "{name}");
        answers[0]
    };
    assert!([&longest, "a", "a/b/c/d/e/f/g/h"].into_iter().all(agent));
    assert!(![&too_long, "", "a/b/c/d/e/f/g/h/i", "/a", "a/", "/", "a//b"].into_iter().any(agent));
    for (name, fits) in [(&*longest, true), (&too_long, false), ("", false)] {
        assert_eq!(keyring().mint(name, lead()).is_ok(), fits);
        assert_eq!(keyring().approver_key(name).is_ok(), fits);
        assert_eq!(keyring().mint("alice", lead().audience(name)).is_ok(), fits);
    }
    let token = keyring().mint(&longest, to(&longest).scopes(["*"]).ttl(HOUR)).unwrap();
    let allowed = stateless().authorize(&token.expose(), &read()).unwrap();
    assert_eq!([allowed.agent(), allowed.subject()], [&longest; 2]);
}

#[test]
fn a_purpose_over_512_bytes_is_refused_and_never_cut() {
    let (longest, too_long) = ("é".repeat(256), "é".repeat(256) + "x");
    assert_eq!(mint(lead().purpose(&longest)).hops()[0].purpose, Some(longest));
    assert_refused(keyring().mint("alice", lead().purpose(&too_long)), "over 512 bytes");
    assert_refused(appended(&[(6, cbor!(too_long))]), "over 512 bytes");
}

#[test]
fn a_count_is_at_most_10_to_the_15() {
    for (count, fits) in [(COUNT, true), (COUNT + 1, false), (u64::MAX, false)] {
        assert_eq!(keyring().mint("alice", lead().steps(count)).is_ok(), fits);
        assert_eq!(Amount::from_micros(count).is_ok(), fits);
        assert_eq!(Amount::saturating_from_micros(count).as_micros(), COUNT);
        assert_eq!(Rate::new(count, SECOND).is_ok(), fits);
        assert_eq!(Rate::new(1, Duration::from_micros(count)).is_ok(), fits);
        for entry in [(17, cbor!(count)), (18, cbor!(count)), (19, cbor!([count, 1_000]))] {
            assert_eq!(appended(&[entry]).is_ok(), fits);
        }
    }
    assert!(Rate::new(1, 1_000 * MICROSECOND).is_ok() && Rate::new(1, 999 * MICROSECOND).is_err());
}

#[test]
fn json_has_at_most_16_mib_and_64_levels() {
    let spaced = |bytes: usize| json::parse(&format!("{:?}", "x".repeat(bytes - 2)));
    assert!(spaced(16 << 20).is_ok());
    assert_refused(spaced((16 << 20) + 1), "16 MiB");

    let world = World::new();
    let token = world.verify(&mint(lead()));
    for (levels, fits) in [(64, true), (65, false)] {
        for wrap in [|inner| json!([inner]), |inner: Value| json!({ "a": inner })] {
            let value = json!({ "a": (1..levels).fold(json!(1), |inner, _| wrap(inner)) });
            assert_eq!(json::parse(&value.to_string()).is_ok(), fits);
            let receipt = world.verifier.receipt(&token, &read(), &value, ToolOutcome::Success);
            assert_eq!(receipt.is_ok(), fits);
            assert_eq!(Arguments::try_from(value).is_ok(), fits);
        }
    }
    assert_refused(json::parse(&"[".repeat(1_000_000)), "64 levels");
}

#[test]
fn a_report_has_at_most_1000_receipts_and_24_mib() {
    let world = World::new();
    let lead = world.hold(mint(lead()));
    let worker = lead.spawn(to("lead/worker")).unwrap();
    let (token, id) = (worker.token().expose(), worker.token().id());
    let verified = world.verify(worker.token());
    let receipt =
        world.verifier.receipt(&verified, &read(), &json!(1), ToolOutcome::Success).unwrap();
    let report = worker.report("task", &1, &[&*receipt; 1_000]).unwrap();
    assert_eq!(lead.verify_report::<u8>(&report, &id, "task").unwrap().receipts.len(), 1_000);
    assert_refused(worker.report("task", &1, &[&*receipt; 1_001]), "1,000 receipts");

    let mut body: Vec<Cbor> = ciborium::from_reader(&by_hand::parts(&report)[0][..]).unwrap();
    body[3].as_array_mut().unwrap().push(by_hand::from_text(&receipt).1.into());
    let overfull =
        by_hand::message("report", &by_hand::last_part(&token), &by_hand::encode(&body.into()));
    assert_refused(lead.verify_report::<u8>(&overfull, &id, "task"), "1,000 receipts");

    let sized = |chars| lead.verify_report::<u8>(&"x".repeat(chars), &id, "task");
    assert_refused(sized(24 << 20), "does not start with");
    assert_refused(sized((24 << 20) + 1), "24 MiB");
}

/// Invariant 9. Each step costs 32 and its bytes, and a decision may cost 2^27.
mod work {
    use super::*;

    const LIMIT: usize = 1 << 27;

    /// `decide(n)` takes `n` steps of `cost` each, and is refused only if they pass the limit.
    #[track_caller]
    fn assert_step_costs(cost: usize, decide: impl Fn(usize) -> Decision) {
        assert_ne!(outcome(decide(LIMIT / cost)), "too_complex at 0");
        assert_eq!(outcome(decide(LIMIT / cost + 1)), "too_complex at 0");
    }

    fn decide(token: &Token, elements: usize, value: &str, action: Action<'_>) -> Decision {
        let arguments = json!({ "n": vec![value; elements] }).try_into().unwrap();
        stateless().authorize(&token.expose(), &action.arguments(&arguments))
    }

    #[test]
    fn paths_cost_the_directories() {
        let token = mint(lead().workspace("/").exclude(format!("/{}", "x".repeat(4_060))));
        assert_step_costs(32 + 2 + 4_062, |paths| {
            stateless().authorize(&token.expose(), &read().paths(vec!["/a"; paths]))
        });
    }

    #[test]
    fn a_list_costs_its_bytes() {
        let token = mint(lead().arg(parsed(&format!("Read:n in a,{}", "x".repeat(5_000)))));
        assert_step_costs(32 + 2 + 5_003, |elements| decide(&token, elements, "a", read()));
    }

    #[test]
    fn a_glob_costs_each_alternative_of_its_pattern_against_the_text() {
        let token = mint(lead().arg(parsed("Read:n glob {a,b}{a,b}{a,b}{a,b}")));
        assert_step_costs(32 + 5_usize.pow(4) * (4 + 1) * 20, |n| {
            decide(&token, n, "aaaa", read())
        });
        let exponential = mint(lead().arg(parsed(&format!("Read:n glob {}b", "{a,a}".repeat(10)))));
        assert_eq!(outcome(decide(&exponential, 1, "aaaaaaaaaac", read())), "too_complex at 0");
    }

    #[test]
    fn resolving_a_path_costs_4096_for_each_component() {
        let token = mint(lead().arg(parsed("Read:n under /")));
        let resolve = |_: &str| Some("/".to_owned());
        assert_step_costs(32 + 6 + 3 * 4_096, |n| {
            decide(&token, n, "/a/b/c", read().resolver(&resolve))
        });
    }

    #[test]
    fn an_absent_argument_costs_every_key() {
        let token = mint(lead().arg(parsed(&format!("Read:{} absent", "x".repeat(5_000)))));
        assert_step_costs(32 + 5_000, |keys| {
            let arguments = Value::from_iter((0..keys).map(|key| (key.to_string(), 0)));
            stateless()
                .authorize(&token.expose(), &read().arguments(&arguments.try_into().unwrap()))
        });
    }
}
