//! Invariants 2 and 4: a token has one spelling, and nothing in it counts before its tag matches.

use subgrant::*;

use crate::by_hand::{self, TOKEN, from_text, to_text};
use crate::support::*;

fn three_hops() -> Token {
    let root = mint(lead().tier(3).workspace("/w").arg(parsed("pay:n 1..5")));
    let middle = root.delegate(to("middle").scopes(["Read", "Write"]).purpose("sort")).unwrap();
    middle.delegate(to("last").ttl(MINUTE).class("pii", 1)).unwrap()
}

fn decide(token: &str) -> Decision {
    stateless().authorize(token, &read().tier(1).path("/w/x").class("pii", 1))
}

/// Every copy of `bytes` with one bit flipped, its end cut off, or one byte added or dropped.
pub fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).flat_map(|at| {
        let (before, byte, after) = (&bytes[..at], bytes[at], &bytes[at + 1..]);
        let flips = (0..8).map(move |bit| [before, &[byte ^ (1 << bit)], after].concat());
        flips.chain([
            before.to_vec(),
            [before, after].concat(),
            [before, &[byte, b'A'], after].concat(),
        ])
    })
}

/// Every damaged copy of a token's or message's frame, as text.
pub fn damaged_frames(text: &str) -> Vec<String> {
    let (prefix, bytes) = from_text(text);
    damaged(&bytes).map(|bytes| to_text(prefix, &bytes)).collect()
}

#[test]
fn every_truncation_and_bit_flip_is_refused_with_no_hop_named() {
    let (token, verifier) = (three_hops().expose(), stateless());
    assert!(decide(&token).is_ok());
    let texts = damaged(token.as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in texts.chain(damaged_frames(&token)) {
        let denial = verifier.authorize(&text, &read()).unwrap_err();
        let unauthentic = [Reason::Malformed, Reason::UnknownKey, Reason::BadSignature];
        assert!(unauthentic.contains(&denial.reason()) && denial.hop().is_none(), "{denial}");
        assert_eq!(verifier.verify(&text).unwrap_err(), denial);
    }
}

#[test]
fn hops_cannot_be_dropped_moved_or_repeated() {
    let parts = by_hand::parts(&three_hops().expose());
    let reorder = |order: &[usize]| {
        let parts: Vec<_> = order.iter().map(|&index| parts[index].clone()).collect();
        outcome(decide(&to_text(TOKEN, &by_hand::frame(&parts))))
    };
    assert_eq!(reorder(&[0, 1, 2, 3]), "allow");
    for order in [&[0, 3][..], &[0, 1, 3], &[0, 2, 3], &[0, 2, 1, 3], &[0, 1, 2, 2, 3]] {
        assert_eq!(reorder(order), "bad_signature");
    }
    for order in [&[][..], &[3], &[0, 1, 2], &[1, 2, 3], &[0, 0, 3], &[0, 1, 2, 3, 3]] {
        assert_eq!(reorder(order), "malformed");
    }
}

#[test]
fn what_files_and_headers_put_around_a_token_is_dropped() {
    let token = three_hops().expose();
    for wrapped in ["\u{feff}@\r\n", " \t@\n\n", "Bearer @", "bearer   @\n"] {
        assert_eq!(parsed::<Token>(&wrapped.replace('@', &token)).expose(), token);
    }
    for (wrapped, why) in [
        (" \n", "it is empty"),
        ("Basic @", "does not start with subg1_"),
        ("\"@\"", "does not start with subg1_"),
        ("@=", "base64url"),
        ("@\n@", "base64url"),
    ] {
        assert_refused(Token::parse(&wrapped.replace('@', &token)), why);
    }
}

#[track_caller]
fn assert_malformed(token: &str, why: &str) {
    assert_refused(Token::parse(token), why);
    assert_refused(decide(token), why);
    assert_eq!(outcome(stateless().verify(token)), "malformed");
}

/// The root with a child whose one caveat has these bytes as its value.
fn with_value(key: u64, value: &str) -> String {
    let mut hop = hop(&[(key, Cbor::Null)]);
    hop.pop();
    hop.extend(hex::decode(value.replace(' ', "")).unwrap());
    by_hand::append(&mint(lead()).expose(), &hop)
}

#[test]
fn each_number_has_one_width() {
    for (shortest, padded) in [
        ("17", "1817"),
        ("1818", "190018"),
        ("18ff", "1900ff"),
        ("190100", "1a00000100"),
        ("19ffff", "1a0000ffff"),
        ("1a00010000", "1b0000000000010000"),
        ("1affffffff", "1b00000000ffffffff"),
    ] {
        assert!(Token::parse(&with_value(17, shortest)).is_ok());
        assert_malformed(&with_value(17, padded), "padded");
    }
}

#[test]
fn other_spellings_are_refused_under_a_valid_tag() {
    for (key, value, why) in [
        (6, "7801 61", "padded"),
        (6, "7f 6161 ff", "wrong type"),
        (6, "61ff", "wrong type"),
        (6, "6261", "cut short"),
        (6, "c0 6161", "wrong type"),
        (10, "01 00", "bytes follow its end"),
        (14, "9800", "padded"),
        (14, "9fff", "no length"),
        (14, "9bffffffffffffffff", "cut short"),
        (15, "81 84 612a 616e 01 81 3817", "padded"),
        (15, "81 84 612a 616e 01 81 f93e00", "wrong type"),
        (15, "81 84 612a 616e 01 81 fa3fc00000", "wrong type"),
        (15, "81 84 612a 616e 01 81 fb7ff8000000000000", "too large"),
    ] {
        assert_malformed(&with_value(key, value), why);
    }
    assert!(Token::parse(&with_value(15, "81 84 612a 616e 01 82 37 3818")).is_ok());

    let (root, plain) = (mint(lead()).expose(), hop(&[]));
    assert_malformed(&by_hand::append(&root, &[&[0xb8, 3], &plain[1..]].concat()), "padded");
    assert_malformed(
        &by_hand::append(&root, &[&[0xbf], &plain[1..], &[0xff]].concat()),
        "no length",
    );
    let frame = from_text(&root).1;
    let (hops, tag) = frame.split_at(frame.len() - 32);
    let padded_tag = [&hops[..hops.len() - 2], &[0x59, 0, 32], tag].concat();
    assert_malformed(&to_text(TOKEN, &padded_tag), "padded");
    assert_malformed(&to_text(TOKEN, &[&[0x98, 2], &frame[1..]].concat()), "padded");
}

#[test]
fn a_caveat_out_of_shape_is_refused_under_a_valid_tag() {
    let root = mint(lead()).expose();
    let refused = |entries: &[(u64, Cbor)], why| {
        assert_malformed(&by_hand::append(&root, &hop(entries)), why)
    };
    refused(&[(10, cbor!(1)), (10, cbor!(3))], "repeated or out of order");
    refused(&[(16, cbor!(1)), (10, cbor!(3))], "repeated or out of order");
    for (key, value, why) in [
        (5, cbor!(1), "repeated or out of order"),
        (3, cbor!("mallory"), "repeated or out of order"),
        (9, cbor!("Read"), "does not end in NUL"),
        (9, cbor!(["Read"]), "wrong type"),
        (10, cbor!(256), "over 255"),
        (12, cbor!("/w\0w\0"), "shortest form"),
        (12, cbor!("/w/\0"), "shortest form"),
        (13, cbor!("/w/./a\0"), "shortest form"),
        (14, cbor!([["pii"]]), "wrong length"),
        (15, cbor!([["*", "n", 7, null]]), "no known kind"),
        (15, cbor!([["*", "n", 0, 0]]), "wrong type"),
        (15, cbor!([["*", "n", 2, [5, 1]]]), "below its start"),
        (15, cbor!([["*", "n", 4, "/w/.."]]), "must be absolute"),
        (18, cbor!(-2), "wrong type"),
        (19, cbor!([1, 0]), "out of range"),
        (22, cbor!([["a", "1", "2"]]), "wrong length"),
    ] {
        refused(&[(key, value)], why);
    }
}

#[test]
fn a_header_must_be_whole_and_in_its_place() {
    let root: Vec<(u64, Cbor)> = vec![
        (0, vec![1_u8; 16].into()),
        (1, cbor!("lead")),
        (2, vec![0_u8, 0, 0, 0xc].into()),
        (3, cbor!("alice")),
        (5, cbor!(0)),
        (7, cbor!(u64::MAX)),
        (9, cbor!("*\0")),
    ];
    let token = by_hand::mint(&map(&root));
    assert!(decide(&token).is_ok());
    assert_eq!(parsed::<Token>(&token).expires(), Timestamp::MAX);
    for dropped in 0..root.len() {
        let why = if dropped < 5 { "lacks a field" } else { "must have scopes and an expiry" };
        assert_malformed(
            &by_hand::mint(&map(&[&root[..dropped], &root[dropped + 1..]].concat())),
            why,
        );
    }
    for (index, value, why) in [
        (0, vec![1_u8; 8].into(), "nonce has the wrong size"),
        (2, vec![0_u8; 5].into(), "wrong size"),
        (3, cbor!(""), "a name is empty"),
    ] {
        let mut root = root.clone();
        root[index].1 = value;
        assert_malformed(&by_hand::mint(&map(&root)), why);
    }
    assert_malformed(&by_hand::append(&token, &map(&root)), "nonce has the wrong size");
    let mut child = root;
    child[0].1 = vec![1_u8; 8].into();
    assert_malformed(&by_hand::append(&token, &map(&child)), "out of place");
}

#[test]
fn no_caveat_is_read_before_the_tag_matches() {
    let verifier = stateless().custom("spy", |_: u8, _| panic!("a forged caveat was evaluated"));
    for caveat in [(22, cbor!([["spy", "1"]])), (10, cbor!("not a tier")), (7, cbor!(0))] {
        let mut parts = by_hand::parts(&mint(lead()).expose());
        parts.insert(1, hop(&[caveat]));
        let forged = to_text(TOKEN, &by_hand::frame(&parts));
        assert_eq!(outcome(verifier.authorize(&forged, &read())), "bad_signature");
    }
}

#[test]
fn three_typical_hops_fit_in_375_characters() {
    let hop = |agent, scopes: &[&str], tier, directory| {
        to(agent).scopes(scopes.iter().copied()).tier(tier).workspace(directory).ttl(HOUR)
    };
    let token = (mint(hop("orchestrator", &["Read", "Write", "Bash"], 3, "/work")))
        .delegate(hop("worker", &["Read", "Write"], 2, "/work/app"))
        .and_then(|worker| worker.delegate(hop("reader", &["Read"], 1, "/work/app/logs")));
    assert!(token.unwrap().expose().len() <= 375);
}
