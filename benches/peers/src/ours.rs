//! Subgrant.

use std::sync::Arc;

use subgrant::store::Quota;
use subgrant::{Holder, Keyring, MemoryStore, Verifier};

use crate::job::{HOPS, SUBJECT, chain};
use crate::race::Race;

pub fn enter(race: &mut Race<'_>) {
    let keyring = Keyring::generate().unwrap();
    let text = chain(&keyring, 3, |grant| grant).expose();
    println!("subgrant's token has {} characters", text.len());
    let verifier = Verifier::stateless(&keyring);
    let (verified, again) = (verifier.verify(&text).unwrap(), verifier.clone());
    crate::enter(race, "subgrant", move |request| {
        verifier.authorize(&text, &request.action()).is_ok()
    });
    crate::enter(race, "subgrant, verified", move |request| {
        again.check(&verified, &request.action()).is_ok()
    });

    let hold = |token: subgrant::Token| {
        Holder::with_keys(token.clone(), [keyring.agent_key(token.agent()).unwrap()]).unwrap()
    };
    let root = hold(keyring.mint(SUBJECT, HOPS[0].grant().bound()).unwrap());
    let holder =
        HOPS[1..].iter().fold(root, |parent, terms| hold(parent.delegate(terms.grant()).unwrap()));
    let bound = holder.token().expose();
    // One hop calls far faster here than the default quota on its nonces is meant for.
    let store = MemoryStore::with_quota(Quota { per_root: u64::MAX, per_subtree: u64::MAX });
    let verifier = Verifier::new(&keyring, Arc::new(store));
    crate::enter_with(
        race,
        "subgrant, with proof",
        move |request| holder.prove("", &request.action()).unwrap(),
        move |request, proof| verifier.authorize(&bound, &request.action().proof(proof)).is_ok(),
    );

    let parent = chain(&keyring, 2, |grant| grant);
    race.enter("subgrant, mint", move || keyring.mint(SUBJECT, HOPS[0].grant()).unwrap().expose());
    race.enter("subgrant, delegate", move || parent.delegate(HOPS[2].grant()).unwrap().expose());
}
