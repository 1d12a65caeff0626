//! Tenuo's `check_chain` with its proof of possession. Its chain is already decoded, which spares
//! it work that Subgrant does.

use std::collections::HashMap;
use std::time::Duration;

use tenuo::{Authorizer, ConstraintSet, ConstraintValue, Range, SigningKey, Subpath, Warrant};

use crate::job::{HOPS, Request, Terms};
use crate::race::Race;

pub fn enter(race: &mut Race<'_>) {
    let [issuer, keys @ ..] = [(); 4].map(|()| SigningKey::generate());
    let root = HOPS[0].scopes.iter().fold(Warrant::builder(), |root, &tool| root.capability(tool, constraints(&HOPS[0])));
    let mut chain = vec![root.ttl(Duration::from_secs(HOPS[0].seconds)).holder(keys[0].public_key()).build(&issuer).unwrap()];
    for (depth, terms) in HOPS.iter().enumerate().skip(1) {
        let child = terms.scopes.iter().fold(chain[depth - 1].attenuate(), |child, &tool| child.capability(tool, constraints(terms)));
        let child = child.ttl(Duration::from_secs(terms.seconds)).holder(keys[depth].public_key());
        chain.push(child.build(&keys[depth - 1]).unwrap());
    }
    let (authorizer, leaf) = (Authorizer::new().with_trusted_root(issuer.public_key()), chain[2].clone());
    crate::enter_with(
        race,
        "tenuo, with proof",
        move |request| leaf.sign(&keys[2], request.scope, &arguments(request)).unwrap(),
        move |request, proof| authorizer.check_chain(&chain, request.scope, &arguments(request), Some(proof), &[]).is_ok(),
    );
}

fn constraints(terms: &Terms) -> ConstraintSet {
    let mut constraints = ConstraintSet::new();
    constraints.insert("path", Subpath::new(terms.workspace).unwrap());
    constraints.insert("tier", Range::max(terms.tier.into()).unwrap());
    constraints
}

fn arguments(request: Request) -> HashMap<String, ConstraintValue> {
    HashMap::from([
        ("path".into(), ConstraintValue::String(request.path.into())),
        ("tier".into(), ConstraintValue::Integer(request.tier.into())),
    ])
}
