//! Any hops under a valid tag, and any action: no child may clear what its parent refuses.
//!
//! The input is a scope, a path, arguments and then each hop, with the byte 0xFE between them.

#![no_main]

use subgrant::{Action, Arguments, Keyring, Token, limits, path, scope};
use subgrant_fuzz::{AUDIENCE, VERIFIER, action, assert_harmless, by_hand, now, verifier};

const TIER: u8 = 1;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let fields: Vec<&[u8]> = input.split(|&byte| byte == 0xFE).collect();
    let [scope, path, arguments, root, below @ ..] = &fields[..] else { return };
    let [scope, path, arguments] =
        [scope, path, arguments].map(|text| String::from_utf8_lossy(text));
    let arguments: Arguments = arguments.parse().unwrap_or_default();
    let call = action(&scope).tier(TIER).path(&path).class("pii", 2).arguments(&arguments);
    let call = call.cost("1".parse().unwrap());

    let mut token = by_hand::mint(root);
    let mut parent_allows = allows(&token, &call, &path);
    for hop in below.iter().take(limits::DEPTH + 1) {
        token = by_hand::append(&token, hop);
        let child_allows = allows(&token, &call, &path);
        assert!(parent_allows || !child_allows, "a child is wider than its parent");
        parent_allows = child_allows;
    }
});

fn allows(text: &str, call: &Action<'_>, path: &str) -> bool {
    let decision = VERIFIER.authorize(text, call);
    assert_eq!(decision, VERIFIER.verify(text).and_then(|token| VERIFIER.check(&token, call)));
    let Ok(token) = Token::parse(text) else {
        assert!(decision.is_err(), "the verifier takes what the parser refuses");
        return false;
    };
    // Tagged again, so that a bound hop or another key id gets as far as the caveats.
    let Ok((keyring, holder)) = Keyring::rehearse(&token) else { return decision.is_ok() };
    let proof = holder.prove(AUDIENCE, call).unwrap();
    let rehearsed =
        verifier(&keyring).authorize(&holder.token().expose(), &call.clone().proof(&proof));
    match &rehearsed {
        Ok(_) => assert_within_effective_grant(&token, call.scope(), path),
        Err(denial) => {
            assert!(decision.is_err());
            assert_harmless(&denial.to_string());
        }
    }
    rehearsed.is_ok()
}

fn assert_within_effective_grant(token: &Token, scope: &str, path: &str) {
    let grant = token.effective();
    assert!(grant.scopes.unwrap().iter().any(|granted| scope::covers(granted, scope)));
    assert!(grant.tier.is_none_or(|limit| TIER <= limit));
    assert!(grant.not_before <= Some(now()) && Some(now()) < grant.expires);
    let holds_path = |directory: &String| path::contains(directory, &path::clean(path).unwrap());
    assert!(grant.workspace.is_none_or(|workspace| workspace.iter().any(holds_path)));
    assert!(!grant.exclude.iter().any(holds_path));
}
