//! Tenuo's `check_chain` with its proof of possession. It is timed from the token's text, as
//! Subgrant is, and also on a chain that is already decoded.

use std::collections::HashMap;
use std::time::Duration;

use tenuo::wire::{self, WarrantStack};
use tenuo::{
    Authorizer, ConstraintSet, ConstraintValue, Range, Signature, SigningKey, Subpath, Warrant,
};

use crate::job::{HOPS, Request, Terms};
use crate::race::Race;

pub fn enter(race: &mut Race<'_>) {
    let [issuer, keys @ ..] = [(); 4].map(|()| SigningKey::generate());
    let root = HOPS[0]
        .scopes
        .iter()
        .fold(Warrant::builder(), |root, &tool| root.capability(tool, constraints(&HOPS[0])));
    let mut chain = vec![
        root.ttl(Duration::from_secs(HOPS[0].seconds))
            .holder(keys[0].public_key())
            .build(&issuer)
            .unwrap(),
    ];
    for (depth, terms) in HOPS.iter().enumerate().skip(1) {
        let child = terms.scopes.iter().fold(chain[depth - 1].attenuate(), |child, &tool| {
            child.capability(tool, constraints(terms))
        });
        let child = child.ttl(Duration::from_secs(terms.seconds)).holder(keys[depth].public_key());
        chain.push(child.build(&keys[depth - 1]).unwrap());
    }
    let text = wire::encode_pem_stack(&WarrantStack(chain.clone())).unwrap();
    let (authorizer, leaf) =
        (Authorizer::new().with_trusted_root(issuer.public_key()), chain[2].clone());
    let prove =
        move |request: Request| leaf.sign(&keys[2], request.scope, &arguments(request)).unwrap();
    let allows = move |chain: &[Warrant], request: Request, proof: &Signature| {
        authorizer.check_chain(chain, request.scope, &arguments(request), Some(proof), &[]).is_ok()
    };
    let decoded = allows.clone();
    crate::enter_with(race, "tenuo, with proof", prove.clone(), move |request, proof| {
        wire::decode_pem_chain(&text).is_ok_and(|chain| allows(&chain.0, request, proof))
    });
    crate::enter_with(race, "tenuo, decoded", prove, move |request, proof| {
        decoded(&chain, request, proof)
    });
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
